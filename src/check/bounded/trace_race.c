// Finds the conditions under which a traced kernel races or reads shared memory that nothing has written.
#include "check/bounded/trace.h"

typedef struct touch {
  const struct touch *earlier;
  ir_op op;
  term *condition;
  tracer_place by;
} touch;

static bool conflict(const touch *a, const touch *b) {
  if (a->op == b->op && a->op != IR_STORE) return false;
  return a->by.block != b->by.block || (a->by.thread != b->by.thread && a->by.barriers == b->by.barriers);
}

static void note_touch(tracer *t, const ir_node *node, version *target, reached at) {
  term_pool *p = t->pool;
  touch *now = NEW(p->job, touch);
  *now = (touch){target->touches[at.place], node->op, at.condition, t->place};
  term *rivals = p->no, *written = p->no;
  for (const touch *old = now->earlier; old; old = old->earlier) {
    if (conflict(old, now)) rivals = term_or(p, rivals, old->condition);
    bool precedes = old->by.thread == now->by.thread || old->by.barriers != now->by.barriers;
    if (old->op != IR_LOAD && precedes && written != p->yes) written = term_or(p, written, old->condition);
    trace_spend(t, 1);
  }
  target->touches[at.place] = now;
  t->faults[PROPERTY_RACE] = term_or(p, t->faults[PROPERTY_RACE], term_and(p, at.condition, rivals));
  if (node->op != IR_STORE && ir_is(ir_arg(node, 0), IR_SHARED))
    t->faults[PROPERTY_INIT] = term_or(p, t->faults[PROPERTY_INIT], term_and(p, at.condition, term_not(p, written)));
}

void trace_touch(tracer *t, const ir_node *node) {
  version *target = trace_get(t, ir_arg(node, 0)).array;
  if (!target->touches) target->touches = NEW_ARRAY(t->pool->job, const touch *, target->count);
  reached_list all = trace_reach(t, node, t->guard);
  for (int i = 0; i < all.count; i++)
    if (all.items[i].condition != t->pool->no) note_touch(t, node, target, all.items[i]);
}
