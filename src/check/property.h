// What the checker decides about a function.
#ifndef HONE_CHECK_PROPERTY_H
#define HONE_CHECK_PROPERTY_H

#include "ir/ir.h"

typedef enum property {
  PROPERTY_BOUNDS,
  PROPERTY_RACE,
  PROPERTY_BARRIER,
  PROPERTY_INIT,
  PROPERTY_ASSERT,
  PROPERTY_DIVISION,
  PROPERTY_REQUIRES,
  PROPERTY_LIMITS,
  PROPERTY_OPERATOR, // those before it are the safety properties
  PROPERTY_EQUAL,
  PROPERTY_COUNT,
  // Not reported: a mismatched or negative size counts only against `equal`.
  PROPERTY_SIZE = PROPERTY_COUNT,
  // Not a fault: an input that fails the function's own `requires`, or an array too large for any machine.
  PROPERTY_NONE,
  // Nor this: arithmetic on sizes and indices wraps in a narrow type.
  PROPERTY_WRAP,
} property;

enum { MOST_BLOCK_THREADS = 1024 }; // no device has more

// A function, with the node of its body that ends its own `requires`, or NULL.
typedef struct checked_function {
  const ir_function *ir;
  const ir_node *admission;
  bool unchecked; // no CHECKs guard its accesses, as in the library's schedules
} checked_function;

// Of a CHECK, or of a LAUNCH whose block is too large.
property property_of_check(const checked_function *function, const ir_node *check);
// Whether a function's parameter is the size of another.
bool sizes_an_input(const ir_value *value);

// The front end marks the built-in reductions as commutative, and no others.
static inline bool has_own_operator(const ir_node *node) {
  return (node->op == IR_REDUCE || node->op == IR_SCAN) && !(node->attr.flags & IR_COMMUTES);
}
// Whether it adds up a wide integer in several words, the lowest first.
static inline bool adds_limbs(const ir_node *node) {
  if (node->op != IR_REDUCE || has_own_operator(node) || node->results.count < 2) return false;
  const ir_value *lowest = node->regions[1]->yields.items[0];
  return ir_is_integer(lowest->type) && ir_is(lowest, IR_ADD);
}
static inline bool is_launch_node(const ir_node *node) { return node->op == IR_LAUNCH; }
static inline bool is_barrier(const ir_node *node) { return node->op == IR_BARRIER; }
static inline bool is_wait(const ir_node *node) {
  return node->op == IR_BARRIER || node->op == IR_SHUFFLE || node->op == IR_BALLOT;
}

#endif
