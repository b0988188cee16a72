// The synthesiser. Functions that share holes form a group, and each group has a search of its own:
//
//   propose   a solver picks values for the holes that nothing learned so far rules out        search.c
//   screen    the interpreter runs that candidate on many inputs, and then the checker has it   judge.c
//   learn     an input on which it fails is traced with the holes unknown, which gives          example.c
//             requirements on all candidates                                                    require.c
#ifndef HONE_SYNTH_SYNTH_H
#define HONE_SYNTH_SYNTH_H

#include <stdatomic.h>

#include "check/inquiry.h"
#include "lang/holes.h"
#include "store/holes.h"

// A search's terms have no places, so that flag marks those that depend on a hole.
enum { TERM_HAS_HOLE = TERM_HAS_PLACE };

// A run that takes so many times the spec's steps is taken not to end.
enum { ENDLESS_RATIO = 20 };

// A function that must be safe, and equal to its spec if it has one.
typedef struct goal {
  const lang_callee *callee;
  bool has_ranks;
  bool is_helper; // it has no spec, and another goal calls it
} goal;

typedef struct group {
  LIST(goal) goals;
  LIST(lang_hole *) holes;
} group;
typedef LIST(group) groups;

// What another thread may read while a search runs.
typedef struct progress {
  atomic_int candidates, examples;
  atomic_bool is_checking;
} progress;

typedef struct problem {
  const char *path;
  const lang_module *module;
  lang_sketch *sketch;
  solver *checker;
  int64_t deadline, check_time; // the latter is how long the checker may take for one function
  progress progress;
} problem;

// An input on which some candidate failed.
typedef struct example {
  int goal, ranks;
  int param_count; // of the IR, without the holes
  const interp_datum *inputs;
  const char *shown;
  bool sizes_count; // a mismatched size is a fault here, though there may be no spec
  bool is_special;  // it holds NaN or an infinity
  bool is_large;    // too large to trace
  bool is_endless;  // the candidate ran far longer than the spec
  term_list paths;  // the candidates for which it has been traced
  int give_ups;
} example;

// The goals' IR with a parameter for each hole, for one choice of the holes that must be constants.
typedef struct model {
  term *path;        // that choice
  term *cost;        // NULL if the program is refused with it
  subject *subjects; // by goal, then by ranks; built when needed
  bool has_no_remapping;
} model;

// Where the premise holds, `own` must equal `wanted`.
typedef struct requirement {
  term *premise, *own, *wanted;
  bool is_too_wide; // to enumerate
} requirement;

typedef struct solution {
  const int64_t *values; // by hole of the group
  hone_verdict verdict;
  const char *report;  // the verdicts, for people
  const char *bounded; // the goals of which something is only bounded, or ""
  const char *checked; // the sizes at which those were compared with their specs; see lang_restrict
} solution;

typedef struct search {
  arena memory;
  job *job; // the running one, in that memory
  problem *problem;
  group group;
  bool is_strict;  // functions without a spec must not have mismatched sizes either
  bool was_strict; // that has ruled out a candidate
  solver *solver;
  term_pool *pool;
  term **variables; // by hole
  bool *is_fixed;   // by hole: the front end needs it as a constant
  LIST(model *) models;
  LIST(example *) examples;
  example *newest; // not yet among them
  struct valuation *valuation;
  struct matcher *matcher;
  LIST(requirement) lazy; // the solver learns of each only when a candidate breaks it
  term *asserted;         // what it has learned, but for hints and lemmas
  term *hinted;           // an unknown bool; if it holds, floats must be computed just as the spec computes them
  int64_t floor;          // no candidate costs this little
  int rounds, patience;   // lemmas since the lazy requirements were last solved as reals, and how many it takes
  LIST(uint64_t) seen;    // the fingerprints of what the checker has had
  const char *refusal;    // what was last wrong with a candidate, where no input shows it
  const char *doubt;      // why the checker last left one undecided
  const char *special;    // an input with NaN or an infinity on which one has failed
  int doubts;
  int64_t evaluations; // of terms
  int lemmas;
  int enumerations; // that were too much
  int failed_lists; // of the values that meet a requirement on integers, less those that were made
} search;

// groups.c: also gives every hole its range.
groups find_groups(job *j, const problem *p);

// search.c. The next solution, or NULL if there is none; it gives up at the deadline.
const solution *search_next(search *s);
// Holds for the candidate, in the holes that the front end has read; or in those of them that matter.
term *search_candidate(search *s, bool only_mattering);
term *hole_has_value(search *s, int index);
void adopt_values(search *s, const int64_t *values);

// model.c
void find_fixed_holes(search *s);
// Both are for the candidate that the holes hold. The subject is NULL if the front end refuses it.
model *current_model(search *s);
const subject *model_subject(search *s, model *m, int goal_index, int ranks);
void forget_reads(const group *g);

// judge.c
typedef enum judgement { JUDGED_WRONG, JUDGED_UNDECIDED, JUDGED_RIGHT } judgement;
// Each rules out a candidate that it finds wrong. The first asks the front end, and notes which holes matter.
bool is_accepted(search *s);
bool screen_candidate(search *s);
judgement check_candidate(search *s, solution *verdicts);

// remapping.c: true if the candidate reads at a wrong index, at whatever size; then so has the solver learned.
bool breaks_remapping(search *s, model *m);

// checked.c: for a function whose `equal` is bounded.
void describe_checked_sizes(text *out, inquiries all);

// example.c
// A hole may decide the sizes of the parameters. Those of holes may follow the others.
bool inputs_fit(ir_values params, const example *e);
// Traces the example for the candidate, unless an earlier trace covers that. True if it breaks a new requirement.
bool trace_example(search *s, example *e);

// The steps that the candidate takes on the examples of goals with `for` loops.
int64_t work_of_examples(search *s);

// require.c
void assert_term(search *s, term *fact);
// By more than rounding explains, for the candidate.
bool differ(search *s, term *own, term *wanted);
// True if the candidate breaks it.
bool require(search *s, requirement r);
bool is_broken(search *s, const requirement *r);
// Rules out the candidate, and others that are wrong in the same way, if it breaks a lazy requirement. Gives the lemmas
// or NULL.
term *refine(search *s);
// The lazy requirements over the reals, with the examples' numbers for their inputs; NULL if they are not linear.
term *exact_requirements(search *s);

// hint.c. The first comes before each example's hints. `wanted` has no holes.
void begin_hints(search *s);
term *hint(search *s, term *own, term *wanted);

// enumerate.c: tells the solver all about one requirement that the candidate breaks, if one has few enough cases.
bool enumerate_requirement(search *s);
// The values of the holes that meet it, or NULL if they are too many to find in so many evaluations, or to say.
term *survivors(search *s, const requirement *r, int64_t evaluations);

// valuation.c: the values of terms for the candidate and the examples' inputs.
typedef struct valued {
  bool is_known;
  ir_word word; // a float is a double
  double error; // a bound on its distance from the real number
} valued;
void valuation_begin(search *s);
void valuation_set(search *s, term *variable, ir_word word);
// Takes the candidate from the holes. The list grows with the holes that evaluation reads, in that order.
typedef LIST(int) hole_order;
const hole_order *valuation_update(search *s);
// The hole at this place in the list has changed. Those after it leave the list, and may have changed too.
void valuation_change(search *s, int place);
valued value_of(search *s, term *t);
bool holds_now(search *s, term *t);
// The same integer or bool with the inputs' values put in, and in narrow types; NULL if a hole reaches it through
// floats.
term *without_floats(search *s, term *t);
// A condition on the holes that holds now, and under which the terms keep their values.
term *explain(search *s, term_list terms);

// fingerprint.c: a hash of what a function computes. Each kind overlooks more than the one before.
typedef enum likeness {
  LIKE_EXACTLY,
  LIKE_BY_ALGEBRA, // the laws of + - *, and checks
  LIKE_ELEMENTS,   // sizes, for which the front end may have several names
} likeness;
uint64_t fingerprint(job *j, const char *path, const lang_callee *callee, likeness kind);

// write.c: the source of the module with the values that its holes hold.
typedef struct written {
  const char *source, *choices, *report;
} written;
written write_filled(job *j, const problem *p);
void refuse_foreign_holes(job *j, const problem *p);

#endif
