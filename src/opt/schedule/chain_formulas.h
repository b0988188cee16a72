// Reads the formulas of chain.h off the IR. Private to the chain's files.
#ifndef HONE_OPT_SCHEDULE_CHAIN_FORMULAS_H
#define HONE_OPT_SCHEDULE_CHAIN_FORMULAS_H

#include "opt/schedule/chain.h"

// The body of a map or reduction, at some indices.
typedef struct scope {
  const ir_region *region;
  formulas indices;
  struct scope *outer;
  ir_values known; // and their formulas:
  formulas found;
} scope;

typedef struct reader {
  job *job;
  const ir_node *root;
  ir_value *keys;
  bool is_loose;  // it may keep more precision, and divide by multiplying
  bool is_factor; // inside a query, key or value, where the host's arrays are read as they are
  int steps;
  formulas all;
  LIST(scope *) scopes;
  chain_nodes inlined;
} reader;

const formula *make_formula(reader *r, formula wanted);
const formula *index_formula(reader *r, unsigned which);
const formula *scalar_formula(reader *r, ir_op op, ir_type type, const formula *a, const formula *b, const formula *c);
scope *scope_at(reader *r, const ir_region *region, formulas indices, scope *outer);
void know_formula(reader *r, scope *in, ir_value *value, const formula *found);
// NULL if the value has none. The second is for a query, key or value.
const formula *formula_of(reader *r, ir_value *value, scope *in);
const formula *factor_of(reader *r, ir_value *value, scope *in);
// Whether the node adds up products of floats from zero, along one axis whose length the host knows.
bool sums_products(const ir_node *node);

static inline bool is_operation(const formula *f, ir_op op) { return f->kind == FORMULA_SCALAR && f->op == op; }

#endif
