/* Hone's checker: proves functions safe, and equal to the ones that they implement. Link with -lhone_check, which
 * needs Z3 but not libhone. docs/checking.md says what each verdict guarantees. Any thread may call it. */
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
  const char *property; /* bounds, race, barrier, init, assert, division, requires, operator or equal; more may come */
  hone_verdict verdict;
  const char *text; /* the sizes, the counterexample or the reason, for people; it may be empty or have several lines */
  const char *json; /* the whole finding as one line of JSON */
} hone_finding;

/* Zero it, and set what you need. */
typedef struct hone_check_request {
  const char *path;
  const char *source;   /* the file's text; NULL reads it from `path` */
  const char *entry;    /* NULL for every function of the file that can be checked without a caller */
  const char *property; /* NULL for all */
  double seconds;       /* the time limit for each function; 0 for the default of 30 */
  /* Called on the caller's thread, as each function is finished. The finding lasts until it returns. */
  void (*found)(void *data, const hone_finding *finding);
  void *data;
  uint64_t reserved[8];
} hone_check_request;

/* HONE_OK if it has checked the file, whatever the verdicts. Otherwise it writes a message of up to `capacity` bytes
 * to `error`. */
HONE_API hone_status hone_check(const hone_check_request *request, char *error, size_t capacity);

/* "proved", "bounded", "refuted" or "unknown". */
HONE_API const char *hone_verdict_name(hone_verdict verdict);

#ifdef __cplusplus
}
#endif

#endif
