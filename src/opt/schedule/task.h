// A node on its way to a schedule in std/internal. Private to schedule.c and the special schedules.
#ifndef HONE_OPT_TASK_H
#define HONE_OPT_TASK_H

#include "analysis/affine.h"
#include "analysis/traits.h"
#include "analysis/uses.h"
#include "opt/passes.h"

typedef struct scheduler {
  const opt_target *target;
  ir_library *library;
  const uses *uses;
} scheduler;

// The node being scheduled.
typedef struct task {
  ir_rewriter *r;
  const scheduler *s;
  const ir_node *node;
  ir_values space;
  ir_values neutrals; // of the live totals
  ir_values outputs;  // the arrays that the body writes
  void *detail;       // of a special schedule
  ir_values stored;   // if not empty, the body's yields, already computed
} task;

static inline ir_operand value_operand(job *j, ir_value *value) {
  return (ir_operand){.kind = IR_OPERAND_VALUE, .values = ir_join(j, IR_VALUES(value), IR_NONE)};
}

static inline ir_operand elements_operand(ir_values values) {
  return (ir_operand){.kind = IR_OPERAND_ELEMENTS, .values = values};
}

static inline ir_operand function_operand(void *t, ir_values (*call)(void *, ir_builder *, ir_values), bool bare) {
  return (ir_operand){.kind = IR_OPERAND_FUNCTION, .call = call, .data = t, .bare = bare};
}

// These expect the task as `t`.
#define VALUE(value) value_operand(t->r->b->job, value)
#define ELEMENTS(values) elements_operand(values)
#define FUNCTION(call) function_operand(t, call, false)
#define CALL(file, function, ...)                                                                                      \
  t->s->library->call(t->s->library, t->r->b, file, function, (ir_operand[]){__VA_ARGS__},                             \
                      (int)(sizeof((ir_operand[]){__VA_ARGS__}) / sizeof(ir_operand)))

// schedule.c
task task_of(ir_rewriter *r, const ir_node *node);
// The first live node from this one on that is or holds a loop, or NULL.
const ir_node *next_loop(const task *t, const ir_node *node);
// The body's first loop, if that is a reduction of one length for all rows with no loop inside; else NULL.
const ir_node *first_reduction(const task *t);
// Gives the task new outputs.
void task_allocate(task *t);
ir_values zeros_like(ir_builder *b, ir_values samples);
// Function operands: (references of the outputs, indices) -> terms, and (left, right) -> combined.
ir_values call_body(void *data, ir_builder *b, ir_values args);
ir_values call_operator(void *data, ir_builder *b, ir_values args);
// One thread for each element of a TABULATE or PUT.
ir_values schedule_map(task *t);
// Flags what has been added to the builder's region after `last`, which may be NULL, as IR_VARIANT.
void mark_variants(ir_builder *b, const ir_node *last);
// Chooses on the host between two schedules.
ir_values schedule_either(task *t, ir_value *condition, ir_values (*yes)(task *), ir_values (*no)(task *));

// The schedules of a TABULATE with parallel nodes inside. Each falls back on the next, and the last on schedule_map.
ir_values schedule_contraction(task *t);                                             // contraction.c
ir_values schedule_chunks(task *t, bool is_product, ir_values (*otherwise)(task *)); // chunks.c
ir_values schedule_table(task *t);                                                   // table.c
ir_values schedule_pairs(task *t);                                                   // pairs.c
ir_values schedule_rows(task *t);                                                    // rows.c
// Whether every row of the TABULATE reduces over the same elements.
bool reduces_pairs(const task *t);
// Whether the node's body reduces along a row of memory, which one thread for each row would do badly.
bool reduces_along_rows(const ir_node *node);

// tallies.c
ir_values schedule_tallies(task *t, ir_values (*otherwise)(task *));
// A function operand for a SCATTER whose operator is a sum, least or greatest: (references, place, members).
ir_values call_atomic_operator(void *data, ir_builder *b, ir_values args);

#endif
