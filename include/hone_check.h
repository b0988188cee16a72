/* Hone's checker: proves functions safe and equal to the ones that they implement, and fills holes so that they are.
 * Link with -lhone_check, which needs Z3 but not libhone. docs/checking.md says what each verdict guarantees. Any
 * thread may call it. */
#ifndef HONE_CHECK_H
#define HONE_CHECK_H

#include "hone.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum hone_verdict {
  HONE_PROVED,  /* for all sizes and values */
  HONE_BOUNDED, /* for all values, at the sizes in the finding's text */
  HONE_REFUTED, /* by an input that the interpreter has run */
  HONE_UNKNOWN,
} hone_verdict;

/* Later versions may add members at the end. */
typedef struct hone_finding {
  const char *entry;
  /* bounds, race, barrier, init, assert, division, requires, limits, operator, equal, jvp, vjp, or a later one */
  const char *property;
  hone_verdict verdict;
  const char *text; /* the sizes, the counterexample or the reason, for people; it may be empty or have several lines */
  const char *json; /* the whole finding as one line of JSON */
  /* Set where a whole file is checked, for a run-time error that a helper has by itself: a function without `requires`
   * that one with `implements` calls. That caller's own findings say whether its calls can fail. */
  bool is_of_helper;
} hone_finding;

/* Zero it, and set what you need. */
typedef struct hone_check_request {
  const char *path;
  const char *source;   /* the file's text; NULL reads it from `path` */
  const char *entry;    /* NULL for every function of the file that can be checked without a caller */
  const char *property; /* NULL for all */
  double seconds;       /* the time limit for each function and choice of its `tune`s; 0 for 30 */
  /* Called on the caller's thread, as each function is finished. The finding lasts until it returns. */
  void (*found)(void *data, const hone_finding *finding);
  void *data;
  uint64_t only_first_choices; /* if not 0, each `tune` has its first choice alone */
  uint64_t reserved[7];
} hone_check_request;

/* HONE_OK if it has checked the file, whatever the verdicts. Otherwise it writes a message of up to `capacity` bytes
 * to `error`. */
HONE_API hone_status hone_check(const hone_check_request *request, char *error, size_t capacity);

/* One way to fill a file's holes. Later versions may add members at the end. */
typedef struct hone_filling {
  const char *source;   /* the whole file, without holes; its imports are still relative to the request's path */
  const char *choices;  /* one line, such as "12:15 = 1, 17:60 = -1": each hole's line and column, and what fills it */
  const char *report;   /* for people: a line for each hole, and each function's verdicts */
  hone_verdict verdict; /* HONE_PROVED, or HONE_BOUNDED if any property of any function is only that */
  const char *checked;  /* one line, for a tuning file: the sizes at which it is bounded */
} hone_filling;

/* Zero it, and set what you need. Both functions are called on the caller's thread, and may be NULL. */
typedef struct hone_synth_request {
  const char *path;
  const char *source; /* the file's text; NULL reads it from `path` */
  int most;           /* how many different fillings are wanted; 0 for one */
  double seconds;     /* the time limit for all of them; 0 for the default of 60 */
  /* The first filling is the one that hone_load uses. It lasts until this returns. */
  void (*found)(void *data, const hone_filling *filling);
  void (*progress)(void *data, const char *line);
  void *data;
  uint64_t reserved[8];
} hone_synth_request;

/* Fills a file's holes; a file without any has itself as its one filling. HONE_OK if it has searched, and then
 * `*verdict` is the first filling's; or HONE_REFUTED if there is none, or HONE_UNKNOWN if the time ran out or the
 * checker could not decide. In those two cases, and after any other status, `message` says why, in up to `capacity`
 * bytes. */
HONE_API hone_status hone_synth(const hone_synth_request *request, hone_verdict *verdict, char *message,
                                size_t capacity);

/* "proved", "bounded", "refuted" or "unknown". */
HONE_API const char *hone_verdict_name(hone_verdict verdict);

#ifdef __cplusplus
}
#endif

#endif
