// An inquiry decides one function's properties. It proves what it can for all sizes (walk.h), traces the rest at fixed
// sizes (trace.h), and refutes nothing that the interpreter has not run.
#ifndef HONE_CHECK_INQUIRY_H
#define HONE_CHECK_INQUIRY_H

#include "base/clock.h"
#include "check/all_sizes/walk.h"
#include "check/bounded/trace.h"
#include "hone_check.h"
#include "interp/interp.h"
#include "lang/lang.h"

enum { MOST_RANKS = 4, ANY_RANKS = -1, ALL_PROPERTIES = (1 << PROPERTY_COUNT) - 1 };

// A function and the one that it implements (whose `ir` may be NULL), with the same parameters.
typedef struct subject {
  checked_function own, spec;
  const lang_callee *callee, *spec_callee; // NULL for IR that no user wrote
  const lang_value *params;
  const char *path;
  int ranks; // 0 unless they are simulated, or ANY_RANKS
  int lanes;
  const char *choices; // of its `tune`s and its subgroups' width, such as "TILE = 16"; NULL if it has none
  bool is_tuned;       // those are not the first choices
} subject;

// A value for each parameter of the IR, of which those in a `swept` list count.
typedef int64_t *point;
typedef LIST(point) points;

typedef struct finding {
  bool decided;
  hone_verdict verdict;
  const char *text; // the fault, why it is unknown, or which step of its proof failed
  bool is_doubted;  // its proof fails from a size on that no run has reached, so it cannot be bounded
  // Where it is bounded.
  const bool *swept;
  points covered;
  // Where it is refuted. Each may be NULL or 0.
  int line;
  const char *inputs, *inputs_json, *threads_json, *command;
  const interp_datum *input_data;
} finding;

typedef struct ranks_proof {
  unsigned proved;                     // a bit for each property that holds whatever the number of ranks
  const char *reasons[PROPERTY_COUNT]; // for the others, the step that failed, or NULL
} ranks_proof;

typedef struct inquiry {
  const subject *subject;
  solver *solver;
  arena *kept; // for what outlives an attempt
  int64_t deadline;
  unsigned wanted; // a bit for each property
  finding findings[PROPERTY_COUNT];
  ranks_proof any_ranks;
  bool has_admitted;          // some input is known to meet the `requires`
  bool admits_nothing;        // or none can
  const interp_datum *faulty; // the input of the first safety fault
  const char *caveat;         // of `equal`
  int sharers;                // so many inquiries divide the fixed amounts of work among them
  int64_t most_effort;        // of a run; 0 for what the size of its inputs explains
  int unfinished_runs;
} inquiry;
typedef LIST(inquiry *) inquiries;

// variants.c: holds an inquiry for each number of ranks and each combination of `tune`s' choices that counts.
typedef struct examinee {
  const char *path;
  const lang_module *module;
  const lang_callee *callee;
  unsigned wanted;
  bool only_first_choices;
  int64_t time, deadline; // for each combination, and for all
} examinee;
inquiries inquire_function(job *j, solver *s, const examinee *function);

// api.c
hone_status status_of_failure(const failure *why);

// watched.c: runs a job on a thread with a large stack. The caller's thread stops the solver at its deadline, and now
// and then calls `tick`, which may be NULL.
typedef struct watched_work {
  solver *solver;
  arena *memory;
  void (*run)(job *, void *);
  void *data;
  void (*tick)(void *);
  void *tick_data;
} watched_work;
bool run_watched(const watched_work *task, failure *why);
// The same in memory of its own, where a failure ends `j`.
void job_watched(job *j, solver *s, void (*task)(job *, void *), void *data);

// inquiry.c
extern const char *const property_names[PROPERTY_COUNT];
// Call it through inquire_watched.
void inquire(job *j, inquiry *q);
void inquire_watched(job *j, inquiry *q);
// Runs `work` in memory of its own. NULL if it ends; else why it gave up.
const char *inquiry_attempt(job *j, void (*work)(job *, void *), void *data);
void *inquiry_keep(job *j, inquiry *q, const void *items, size_t bytes);
const char *inquiry_keep_string(job *j, inquiry *q, const char *string);
static inline bool is_open(const inquiry *q, property which) { return !q->findings[which].decided; }
static inline bool is_proved(const inquiry *q, property which) {
  return q->findings[which].decided && q->findings[which].verdict == HONE_PROVED;
}
static inline bool is_wanted(const inquiry *q, property which) {
  return q->wanted >> which & 1 && (which != PROPERTY_EQUAL || q->subject->spec.ir);
}
// To `equal` if that is wanted, and else to anything that is.
bool has_counterexample(const inquiry *q);
static inline void decide(inquiry *q, property which, hone_verdict verdict) {
  q->findings[which] = (finding){true, .verdict = verdict};
}
static inline ir_values params_of(const inquiry *q) { return q->subject->own.ir->body->params; }

// subject.c. `ranks` is 0 for a function that does not speak of them; see subject_has_ranks.
subject subject_build(job *j, const char *path, const lang_callee *callee, int ranks);
// The same with subgroups of another width than the usual.
subject subject_build_for_lanes(job *j, const char *path, const lang_callee *callee, int ranks, int lanes);
bool subject_has_subgroups(job *j, const lang_callee *callee);
// The same function with COLLECTIVE nodes, and two more parameters: the number of ranks, and the rank. It has no spec
// if that speaks of ranks.
subject subject_build_for_any_ranks(job *j, const subject *simulated);
// The same with further parameters, which `declare` adds after the function's own.
typedef struct more_params {
  void (*declare)(ir_builder *b, void *data);
  void *data;
} more_params;
subject subject_build_with(job *j, const char *path, const lang_callee *callee, int ranks, const more_params *more);
bool subject_has_ranks(job *j, const lang_callee *callee);
// A rewriter that copies every node, used or not.
struct ir_rewriter *subject_copier(ir_builder *into, const ir_function *from);

// ranks.c: one function that runs all ranks, from one whose last parameter is the rank. It yields each rank's results.
ir_function *simulate_ranks(job *j, const ir_function *one, int count);

// any_ranks.c
ranks_proof prove_for_any_ranks(job *j, inquiry *q, bool runs_samples);

// plan.c: the sizes to try, which cross the program's own constants.
typedef struct plan {
  const bool *swept; // by parameter
  points all;        // without those that a `requires` is known to refuse
  int essential;     // the first so many must be covered
  int64_t uncrossed; // a constant that a size is compared with, but that is too large to cross; or 0
} plan;
plan plan_points(job *j, inquiry *q, const bool *swept, bool with_spec);
// How large an input must be to pass what the program's constants may hide.
typedef struct extent {
  const int64_t *tiles;       // by parameter: the largest constant that cuts it into parts
  int64_t reach, short_reach; // the second is for a size that is not the only large one
  int64_t turns;              // the reach of a parameter that is no size, beside those that are
  bool has_narrow_counts;     // which only equal values may overflow
} extent;
extent plan_extent(job *j, inquiry *q, const bool *swept);
// By parameter: whether it is a size; and whether it is that or any other i64, which may be a number of turns.
bool *plan_sizes(job *j, const inquiry *q);
bool *plan_counts(job *j, const inquiry *q);
// The number of the inputs' elements, or INT64_MAX.
int64_t point_weight(const inquiry *q, const int64_t *at);
int64_t point_elements(const ir_value *param, const int64_t *at);
// Such as "n = 3, m = 4".
const char *name_point(job *j, const inquiry *q, const bool *swept, const int64_t *at);

// summary_proof.c: true if the function equals its spec for all sizes; else it gives up, with the step that failed. Its
// kernels must have no race, divergent barrier or read of unwritten memory.
bool summaries_agree(term_pool *p, inquiry *q, term *const *inputs);

// Whether what earlier kernels and scans have counted keeps these CHECKs from failing and these STOREs from racing. The
// function must have no other such fault, divergent barrier or read of unwritten memory. It may give up.
bool summary_settles(job *j, inquiry *q, const ir_node *const *doubts, int count);

// threshold.c
typedef struct threshold {
  const char *sizes;          // the least at which a formula may hold; NULL if it may at small ones, or at none
  const interp_datum *inputs; // NULL if they are too large to make
} threshold;
threshold find_threshold(const walker *w, inquiry *q, term *const *inputs, term *formula);
// Runs its inputs for as long as the deadline allows. False if that was not enough.
bool threshold_is_crossed(job *j, inquiry *q, threshold found);
// Says that `what` happens there. The second also keeps the property from being bounded.
const char *describe_doubt(job *j, const char *what, threshold found);
void doubt_from(job *j, inquiry *q, property which, const char *what, threshold found);
// Says where the function's index arithmetic wraps, unlike its spec's, at sizes that no run reaches; else NULL.
const char *distant_wrap(job *j, inquiry *q);

// replay.c
typedef enum filling { FILL_COUNTING, FILL_SMALL, FILL_ZERO, FILL_FEW, FILL_WIDE, FILL_SPECIAL, FILL_KINDS } filling;
enum { MOST_REPLAYED_ELEMENTS = (1 << 24) + (1 << 20) };
interp_datum *replay_inputs(job *j, const inquiry *q, const bool *swept, const int64_t *at, filling how, unsigned seed);

typedef struct run {
  bool succeeded, admitted;
  bool was_stopped;   // it took too many turns
  bool exact, finite; // no float was rounded; none was divided by zero or became NaN
  bool overflowed, underflowed;
  property broken; // PROPERTY_NONE if it failed through no fault of the function's
  interp_fault fault;
  failure why;
  interp_datum *results;
  int64_t effort; // about the number of turns that it took
} run;
run *replay_run(job *j, inquiry *q, const checked_function *function, const interp_datum *inputs);
// A copy in the memory that the inquiry keeps.
const interp_datum *keep_inputs(job *j, inquiry *q, const interp_datum *inputs);
// Runs the function, and records any safety fault that it shows.
run *replay_for_faults(job *j, inquiry *q, const interp_datum *inputs);
// Calls `try_inputs` with small inputs for which the formula may hold, until that returns true.
bool replay_models(term_pool *p, inquiry *q, term *const *inputs, term *formula,
                   bool (*try_inputs)(job *, inquiry *, const interp_datum *, void *), void *data);
// Inputs at the point, with the values that the formula asks for, if the solver finds some.
interp_datum *replay_model_at(term_pool *p, inquiry *q, term *const *inputs, term *formula, const bool *swept,
                              const int64_t *at);

// report.c
void report_fault(job *j, inquiry *q, property which, const interp_datum *inputs, const run *failed);
hone_finding report_finding(job *j, inquiries all, const char *entry, property which);
// Under another name than the property's.
hone_finding report_finding_as(job *j, inquiries all, const char *entry, property which, const char *name);
// `limits` is left out where each step and block is a constant that fits.
bool is_worth_reporting(inquiries all, property which);

// sweep.c: traces the function, and its spec if asked, at each point of a plan.
typedef struct traced_point {
  term_pool *pool;
  const bool *swept;
  const int64_t *at;
  cell *inputs;
  tracer own, spec;
  int64_t *work;
} traced_point;

typedef struct sweep {
  bool with_spec;
  // False if no input at this point counts. It may give up.
  bool (*judge)(inquiry *q, traced_point *t, void *data);
  void *data;
  unsigned properties; // the sweep ends early once these are decided
  plan plan;
  points covered;
  bool is_whole; // nothing was swept, so the one point stands for all
} sweep;
// NULL if it has covered the essential points; else why not.
const char *sweep_run(job *j, inquiry *q, sweep *s);
void sweep_decide(job *j, inquiry *q, const sweep *s, property which);
// Asks for values of a point's unknowns; NULL with `*found` set if there are none to be had.
interp_datum *point_model(inquiry *q, traced_point *t, term *formula, encoding how, answer *found);
// The terms' values for these inputs, with floats in double precision. False if they depend on anything else.
bool point_evaluate(const inquiry *q, traced_point *t, const interp_datum *inputs, term_list terms, ir_word *results);

// compare.c. Two runs that rounded nothing must agree, and NaN or an infinity must not stand for the spec's number,
// unless it comes of an overflow. What else counts:
typedef enum evidence {
  EVIDENCE_NONE,
  EVIDENCE_OF_TERMS,    // any difference, since the terms differ too
  EVIDENCE_OF_ROUNDING, // one that is far more than either run's rounding error
  EVIDENCE_OF_OVERFLOW, // an overflow, if all of the spec's result is finite
  EVIDENCE_FOR_A_NOTE,  // nothing does; NaN for a number becomes the inquiry's caveat
} evidence;
typedef struct comparison {
  bool counts; // the spec succeeded, and the function's `requires` held
  bool refutes;
  int64_t effort;
} comparison;
bool has_undefined_input(const inquiry *q, const interp_datum *inputs); // NaN or an infinity
comparison compare_runs(job *j, inquiry *q, const interp_datum *inputs, evidence given);

// safety.c, operator.c, equal.c
// The properties that some node could break.
unsigned at_stake(const checked_function *function, const ir_region *region);
// The threads that a LAUNCH has in a block at least; any number past the limit stands for all.
int64_t least_block(const ir_node *launch);
// The first of a property's obligations, from `start` on, that the solver does not exclude.
int first_doubt(const walker *w, property which, int start, bool is_patient);
const char *describe_unshown(job *j, const obligation *o);
// With running sums, and what kernels store.
walker walk_thoroughly(term_pool *p, const inquiry *q);
bool is_excluded_in_outline(outliner *outlines, const obligation *o);
bool is_thoroughly_excluded(const walker *w, const obligation *o);
void decide_safety(job *j, inquiry *q);
void decide_operators(job *j, inquiry *q);
bool operators_hold(job *j, inquiry *q, const checked_function *function);
// The terms in which a function is compared with its spec.
term_pool *equality_pool(job *j, const inquiry *q);
// Walks both for one unknown element of each result. Gives a formula for a difference that was not excluded, or NULL.
term *first_difference(term_pool *p, const inquiry *q, term **inputs, walker *own);
// The same with running sums and what kernels store, which must have no race.
bool running_sums_agree(term_pool *p, const inquiry *q, term **inputs);
const char *describe_difference(job *j, const walker *own);
// Compares both on small inputs; its data is the inquiry.
void search_small(job *j, void *data);
// By runs of small inputs and by proof; and then at the sizes of a plan.
void attempt_equality(job *j, inquiry *q);
void bound_equality(job *j, inquiry *q);

#endif
