// Builds IR, simplifying as it goes: constants fold, equal pure nodes are shared, and a scalar operation that does not
// depend on a loop is placed before that loop. So a call may return an older value, or one of an enclosing region.
#ifndef HONE_IR_BUILD_H
#define HONE_IR_BUILD_H

#include "ir/ir.h"

typedef struct ir_builder {
  job *job;
  ir_function *function;
  ir_region *region;        // where nodes are added
  position at;              // given to new nodes
  struct ir_oracle *oracle; // see oracle.h; may be NULL
  ir_node **table;
  int table_size, table_count;
} ir_builder;

// Starts a function, with its body open.
ir_builder *ir_begin(job *j);
ir_function *ir_finish(ir_builder *b, ir_values results);

// A place to go back to. ir_rewind drops what has been built in the current region since, and closes what was opened.
typedef struct ir_mark {
  ir_region *region;
  ir_node *last;
  position at;
} ir_mark;
static inline ir_mark ir_set_mark(const ir_builder *b) { return (ir_mark){b->region, b->region->last, b->at}; }
void ir_rewind(ir_builder *b, ir_mark mark);

// Regions. One is opened inside the current one, closed, and then given to the node that owns it; nodes added between
// the closing and the owner come before the owner. Yields and parameters can be set until it has an owner.
ir_region *ir_open_branch(ir_builder *b); // runs at most once: IF, GUARD
ir_region *ir_open_body(ir_builder *b);   // may run many times
void ir_reopen(ir_builder *b, ir_region *region);
ir_region *ir_close(ir_builder *b, ir_values yields);
void ir_set_yields(ir_builder *b, ir_region *region, ir_values yields);
// A scalar if there are no sizes, else an array.
ir_value *ir_param(ir_builder *b, ir_region *region, ir_type type, ir_values sizes);
// Opens a body with `rank` i64 indices.
ir_region *ir_open_indexed(ir_builder *b, int rank);
// Opens an `op` region for scalars of the types of `samples`' elements.
ir_region *ir_open_operator(ir_builder *b, ir_values samples);

// Scalars.
ir_value *ir_const(ir_builder *b, ir_type type, ir_word word);
ir_value *ir_number(ir_builder *b, ir_type type, int64_t value); // converted to any type
ir_value *ir_int(ir_builder *b, int64_t value);                  // an i64
ir_value *ir_bool(ir_builder *b, bool value);
// A zero of each sample's scalar type.
ir_values ir_zeros_like(ir_builder *b, ir_values samples);
ir_value *ir_scalar(ir_builder *b, ir_op op, ir_type result, ir_values args);
ir_value *ir_unary(ir_builder *b, ir_op op, ir_value *x);
ir_value *ir_binary(ir_builder *b, ir_op op, ir_value *x, ir_value *y);
// A product of floats that fuses with any sum that it is later added to: a reduction's term.
ir_value *ir_term_product(ir_builder *b, ir_value *x, ir_value *y);
ir_value *ir_select(ir_builder *b, ir_value *condition, ir_value *yes, ir_value *no);
ir_value *ir_cast(ir_builder *b, ir_type type, ir_value *x);
ir_value *ir_bitcast(ir_builder *b, ir_type type, ir_value *x);
// The u64 that holds the scalar's ir_word.
ir_value *ir_word_bits(ir_builder *b, ir_value *x);
ir_value *ir_product(ir_builder *b, ir_values sizes);
// The row-major place of `indices`, and its inverse.
ir_value *ir_flatten(ir_builder *b, ir_values sizes, ir_values indices);
ir_values ir_unflatten(ir_builder *b, ir_values sizes, ir_value *place);
// The indices in the shape `to` of the element that has `indices` in the shape `from`. Axes that both have cost
// nothing.
ir_values ir_reindex(ir_builder *b, ir_values from, ir_values to, ir_values indices);

// Control. The branches are closed and yield values of equal types and ranks; sizes may differ.
ir_values ir_if(ir_builder *b, ir_value *condition, ir_region *yes, ir_region *no);
// Closes the open branch, which runs if the condition, defined outside it, holds.
void ir_end_when(ir_builder *b, ir_value *condition);

typedef struct ir_loop {
  ir_region *body;
  ir_values args;
  ir_value *index;    // NULL in a WHILE
  ir_values carried;  // what ir_carry returned, in order
  ir_region *combine; // see IR_LANES; closed, and built before the loop began
  unsigned flags;
} ir_loop;

// These open the loop's body. `from`, `to` and `step` have one integer type, and step > 0.
ir_loop *ir_begin_for(ir_builder *b, ir_value *from, ir_value *to, ir_value *step);
ir_loop *ir_begin_while(ir_builder *b);
// A FOR with those three bounds, or a WHILE with none.
ir_loop *ir_begin_loop(ir_builder *b, ir_values bounds, unsigned flags);
// Adds a carried value, at any time before the end; `start` is defined outside the body. An array's sizes may change.
ir_value *ir_carry(ir_builder *b, ir_loop *loop, ir_value *start);
// The same for an array whose sizes are outer values or scalars that the loop already carries.
ir_value *ir_carry_sized(ir_builder *b, ir_loop *loop, ir_value *start, ir_values sizes);
// Closes the body and gives the last value of each carried one.
ir_values ir_end_loop(ir_builder *b, ir_loop *loop, ir_value *go_on, ir_values nexts);
// For each carried value of a finished loop: whether it always equals its start.
bool *ir_invariants(job *j, const ir_node *loop);

void ir_check(ir_builder *b, ir_check_kind kind, ir_value *condition, const char *message, ir_values values);

// Arrays and references. Indices are i64.
ir_value *ir_empty(ir_builder *b, ir_type type, ir_values sizes);
ir_value *ir_literal(ir_builder *b, ir_type type, ir_values elements);
ir_value *ir_reshape(ir_builder *b, ir_value *array, ir_values sizes);
ir_value *ir_ravel(ir_builder *b, ir_value *array);
ir_value *ir_index(ir_builder *b, ir_value *array, ir_values indices);
ir_values ir_index_each(ir_builder *b, ir_values arrays, ir_values indices);
// The element if the bool holds, or if its indices are in bounds; else zero.
ir_value *ir_index_if(ir_builder *b, ir_value *condition, ir_value *array, ir_values indices);
ir_value *ir_index_if_inside(ir_builder *b, ir_value *array, ir_values indices);
ir_value *ir_update(ir_builder *b, ir_value *array, ir_values indices, ir_value *element);
ir_value *ir_reference(ir_builder *b, ir_op op, ir_type type, ir_values sizes); // SHARED or LOCAL
ir_value *ir_load(ir_builder *b, ir_value *reference, ir_values indices, unsigned flags);
void ir_store(ir_builder *b, ir_value *reference, ir_values indices, ir_value *element, unsigned flags);

// A parallel node over `space`, with the operands that follow its sizes, and its closed regions. Gives its results.
ir_values ir_parallel(ir_builder *b, ir_op op, ir_values space, ir_values operands, ir_region *body, ir_region *combine,
                      unsigned flags);

// A PUT of a whole array into a part of another. Missing starts, on the last axes, are 0; and a block with fewer axes
// lies along the last ones.
ir_value *ir_put_block(ir_builder *b, ir_value *array, ir_values starts, ir_value *block);
// The operand that leaves the other as it is, for ADD, MUL, MIN, MAX, AND, OR or XOR. Of a sum of floats, it is -0.
ir_value *ir_identity(ir_builder *b, ir_op op, ir_type type);

ir_value *ir_subgroup_size(ir_builder *b);
ir_value *ir_ballot(ir_builder *b, ir_value *holds);

// Opens a LAUNCH's region, with the ids and a reference for each array.
ir_region *ir_open_kernel(ir_builder *b, ir_values arrays);
// `shape` is grid xyz and block xyz; the region is closed.
ir_values ir_launch(ir_builder *b, ir_values shape, ir_values arrays, ir_region *body, ir_attr attr);
// A ROUTINE around a closed branch, whose yields' sizes follow from outer values by scalar operations.
ir_values ir_routine(ir_builder *b, ir_values operands, ir_region *body, ir_attr attr);
// A GUARD around a closed branch.
ir_values ir_guard(ir_builder *b, ir_region *body);

// Any other node, as it stands: add it, then add its results. The attribute's strings are copied.
ir_node *ir_add(ir_builder *b, ir_op op, ir_values args, ir_attr attr);
ir_value *ir_add_result(ir_builder *b, ir_node *node, ir_type type, ir_values sizes);

// `first` followed by `second`, in a new list.
ir_values ir_join(job *j, ir_values first, ir_values second);
ir_values ir_without(job *j, ir_values values, int place);

#endif
