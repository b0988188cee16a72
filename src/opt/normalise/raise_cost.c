// Finds the loops that could be raised, but are faster as they are written.
#include "analysis/bounds.h"
#include "analysis/estimates.h"
#include "analysis/traits.h"
#include "opt/normalise/raise.h"

// A stretch of varying length is taken as its whole axis.
static bool has_idle_hull(const raising *p, const write *w) {
  enum { MOST_WASTE = 8, FREE_ELEMENTS = 256 };
  ir_builder *b = p->r->b;
  estimator about = estimator_of(p->r, p->all->dependences, outermost_loop(p->loop));
  ir_value *most = has_extent(w, EXTENT_HULL) ? estimate_turns(&about, w->at.node) : NULL;
  if (!most) return false;
  ir_value *whole = ir_number(b, IR_F64, 1);
  for (int axis = 0; axis < w->at.array->rank; axis++)
    if (w->lengths[axis])
      whole = ir_binary(
          b, IR_MUL, whole,
          ir_cast(b, IR_F64,
                  ir_get(p->r, w->extents[axis] == EXTENT_HULL ? w->at.array->sizes[axis] : w->lengths[axis])));
  most = ir_binary(b, IR_MUL, ir_binary(b, IR_ADD, most, ir_number(b, IR_F64, FREE_ELEMENTS)),
                   ir_number(b, IR_F64, MOST_WASTE));
  return surely(b, ir_binary(b, IR_LT, most, whole));
}

static bool does_math(const ir_node *node) {
  enum { MATH_COST = 12 };
  return ir_is_scalar_op(node->op) ? ir_ops[node->op].cost >= MATH_COST : node->op == IR_REDUCE;
}

// A CPU's scatter makes several passes, which pay for terms that gain from SIMD, or for an array that is far larger
// than the caches. Otherwise privatise.c deals out the loop as it stands.
static bool adds_as_fast(const raising *p) {
  enum { CACHED_ELEMENTS = 1 << 20, FEW_WORKERS = 4 };
  ir_builder *b = p->r->b;
  if (p->all->optimiser->target->gpu || !p->arrays.count || ir_contains(p->loop->regions[0], does_math)) return false;
  for (int i = 0; i < p->loop->results.count; i++)
    if (p->scalars[i].kind && p->scalars[i].kind != RECURRENCE_TOTAL) return false;
  ir_value *size = ir_int(b, 0);
  for (const carried_array *a = p->arrays.items; a != END_OF(p->arrays); a++) {
    if (a->kind != ARRAY_ACCUMULATES || (a->w.writes.count == 1 && a->writes->is_unique)) return false;
    size = ir_binary(b, IR_ADD, size, ir_product(b, ir_get_all(p->r, ir_sizes(a->w.versions.items[0]))));
  }
  for (const carried_array *a = p->arrays.items; a != END_OF(p->arrays); a++)
    for (const write *w = a->writes; w < a->writes + a->w.writes.count; w++)
      if (w->at.node->op == IR_SCATTER && !(w->at.node->attr.flags & IR_RAISED)) return false;
  return p->all->optimiser->target->workers < FEW_WORKERS ||
         surely(b, ir_binary(b, IR_LE, size, ir_int(b, CACHED_ELEMENTS)));
}

const char *raising_loses(const raising *p) {
  if (!p->r->b->oracle) return NULL;
  for (const carried_array *a = p->arrays.items; a != END_OF(p->arrays); a++)
    for (const write *w = a->writes; w < a->writes + a->w.writes.count; w++)
      if (has_idle_hull(p, w)) return "its turns assign to a small part of a large array";
  return adds_as_fast(p) ? "it adds too little for more threads to pay" : NULL;
}
