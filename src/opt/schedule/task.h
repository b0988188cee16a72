// A node on its way to a schedule in std/internal, and the schedules that may take it. Private to this folder.
#ifndef HONE_OPT_SCHEDULE_TASK_H
#define HONE_OPT_SCHEDULE_TASK_H

#include "analysis/dependence.h"
#include "analysis/traits.h"
#include "analysis/uses.h"
#include "opt/passes.h"

// While a schedule copies the user's code, it may build some nodes in its own way.
typedef struct override {
  bool (*build)(void *data, const ir_node *node); // true if it has bound the node's results
  void *data;
  struct override *outer;
} override;

typedef struct scheduler {
  const optimiser *optimiser;
  const uses *uses;
  dependences *dependences;
  override *overrides; // the innermost first
} scheduler;

// The node being scheduled.
typedef struct task {
  ir_rewriter *r;
  scheduler *s;
  const opt_target *target;
  const ir_node *node;
  ir_values space;
  ir_values neutrals; // of the live totals; of a SCATTER, its live arrays
  ir_values outputs;  // the arrays that the body writes
  ir_values stored;   // if not empty, the body's yields, already computed
  const struct schedule_row *row;
} task;

// These expect the task as `t`.
#define VALUE(value) value_operand(t->r->b->job, value)
#define NUMBER(number) VALUE(ir_int(t->r->b, number))
#define TRUTH(truth) VALUE(ir_bool(t->r->b, truth))
#define ELEMENTS(values) elements_operand(values)
#define FUNCTION_OF(data, call) function_operand(data, call, false)
#define FUNCTION(call) FUNCTION_OF(t, call)
#define AS(name, operand) named_operand(#name, operand)
#define CALL(file, function, ...)                                                                                      \
  t->s->optimiser->library->call(t->s->optimiser->library, t->r->b, file, function, (ir_operand[]){__VA_ARGS__},       \
                                 (int)(sizeof((ir_operand[]){__VA_ARGS__}) / sizeof(ir_operand)))

// task.c
task task_of(ir_rewriter *r, const ir_node *node);
static inline const char *device_file(const task *t) { return t->target->gpu ? "gpu" : "cpu"; }
static inline bool is_inner(const task *t) { return runs_on_device(t->node->parent); }
static inline ir_value *element_count(const task *t) { return ir_product(t->r->b, t->space); }
// About how many simple operations an element takes.
int64_t task_cost(const task *t);
// Gives the task new outputs.
void task_allocate(task *t);
// The live yields at some indices, of which the first stands for as many leading axes as are needed.
ir_values yields_at(const task *t, ir_values *indices);
// The two halves of call_body.
ir_values yields_for(const task *t, ir_values args, ir_values *indices);
void store_outputs(const task *t, ir_values references, ir_values indices, ir_values elements);
// The body's live yields as arrays.
ir_values store_yields(const task *t);
// Binds the task's indices, and copies its body up to a node.
void copy_body_before(const task *t, const ir_node *end, ir_values indices);
// On a GPU the user's code runs in a GUARD, so that a schedule's threads always reach its barriers.
void begin_user_code(const task *t);
ir_values end_user_code(const task *t, ir_values results);
void push_override(const task *t, override *added);
void pop_override(const task *t);
// Whether the value is defined before the task's node.
bool is_outside(const task *t, const ir_value *value);
bool are_outside(const task *t, ir_values values);
// The first live node from this one on that is or holds a loop, or NULL.
const ir_node *next_loop(const task *t, const ir_node *node);
// The body's first loop, if that is a reduction of one length for all rows with no loop inside; else NULL.
const ir_node *first_reduction(const task *t);
int64_t bytes_of(ir_values scalars);
// Function operands: (references of the outputs, indices) -> terms, and (left, right) -> combined.
operand_call call_body, call_operator;

// schedule.c
// Says why the task's present row does not suit it, though it comes close. Gives NULL.
ir_value *decline(const task *t, const char *reason);
// Takes the task through the rows after its present one.
ir_values schedule_by_later_rows(task *t);
// Marks the launches and parallel nodes after `last` in the builder's region, which may be NULL.
void mark_variants(ir_builder *b, const ir_node *last);
void name_launches(const task *t, const ir_node *last, const char *name, const char *work);
// Such as "n x (m - 2)", if the run explains itself; else NULL.
const char *describe_sizes(const task *t, ir_values sizes);

// A schedule is a pair. The first gives NULL if the node lacks its form, and else the host's bool for whether it pays
// at these sizes. The second builds it, and gives the live results.
#define SCHEDULE(name)                                                                                                 \
  ir_value *suits_##name(task *t);                                                                                     \
  ir_values build_##name(task *t)
SCHEDULE(batches); // fission.c
SCHEDULE(fission);
SCHEDULE(stored_terms);
SCHEDULE(rectangle); // rectangle.c
SCHEDULE(chunks);    // chunks.c
SCHEDULE(tiles);     // contraction.c
SCHEDULE(stages);
SCHEDULE(units);
SCHEDULE(packing);      // packing.c
SCHEDULE(jam);          // jam.c
SCHEDULE(scans);        // scans.c
SCHEDULE(sorts);        // sorts.c
SCHEDULE(rows_in_turn); // rows.c
SCHEDULE(ragged_rows);
SCHEDULE(rows);
SCHEDULE(transposition); // maps.c
SCHEDULE(unrolled);
SCHEDULE(cells);
SCHEDULE(squeezed);
SCHEDULE(unique); // scatter.c
SCHEDULE(privatised);
SCHEDULE(digits);
SCHEDULE(atomics);
#undef SCHEDULE
ir_value *suits_short_rows(task *t);
// These suit every node of their kind.
ir_values build_map(task *t), build_scatter(task *t);
ir_values build_reduce(task *t), build_scan(task *t), build_filter(task *t), build_histogram(task *t),
    build_sort(task *t);

// What schedules ask of one another.
// Whether the REDUCE in the task's body is a contraction: see contraction.c.
bool contracts(const task *t, const ir_node *reduce);
// The REDUCE for which `tiles` would take the task, or NULL.
const ir_node *contraction_of(const task *t);
// Whether every row of the TABULATE reduces over the same elements.
bool reduces_pairs(const task *t);
// The length of each row, or NULL if they differ.
ir_value *row_length(const task *t);
// Whether the node's body reduces along a row of memory, which one thread for each row would do badly.
bool reduces_along_rows(const ir_node *node);
// Whether the TABULATE does nothing but scan each row.
bool only_scans(const task *t);
// The SORT or ARGSORT, if the TABULATE does nothing but that to each row; else NULL.
const ir_node *sole_sort(const task *t);
// Whether `sorts` would do better with this inner sort than one thread.
bool suits_many_threads(const task *t, const ir_node *sort);

#endif
