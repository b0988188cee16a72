// A running extreme that is spelt by when it stays, as C's MAX does, gets the form that recurrences.c knows.
//
//   m = m > x ? m : x          becomes     m = m <= x ? x : m
//
// For floats those differ where there is a NaN. So a NaN then counts as the last word, an infinity; and the loop runs
// again, as written, if that is what it ends on.
#include "analysis/traits.h"
#include "opt/normalise/loops.h"

typedef struct mirror {
  const ir_node *comparison;
  const ir_value *member; // of the loop that has the comparison
  const ir_value *result; // of the outermost loop that hands it on
} mirror;

static bool rises(const mirror *m) { return ir_arg(m->comparison, 1) == m->member; }
static const ir_value *key_of(const mirror *m) { return ir_arg(m->comparison, !rises(m)); }

// Whether the comparison only says which members stay, this one among them, and nothing else looks at those.
static bool only_keeps(const survey *all, const ir_node *loop, const mirror *m) {
  use_list list = all->uses->of[ir_result(m->comparison, 0)->id];
  for (const use *site = list.items; site != END_OF(list); site++) {
    const ir_node *select = site->node;
    int at = select && select->op == IR_SELECT ? ir_find(ir_nexts(loop), ir_result(select, 0)) : -1;
    if (at < 0 || ir_arg(select, 0)->node != m->comparison || ir_arg(select, 1) != ir_carried(loop).items[at] ||
        ir_arg(select, 2)->node == m->comparison || all->uses->of[ir_result(select, 0)->id].count != 1 ||
        all->uses->of[ir_arg(select, 1)->id].count != 1 + (ir_arg(select, 1) == m->member))
      return false;
  }
  return true;
}

static bool find_mirror(const survey *all, const ir_node *loop, int member, mirror *m) {
  const ir_value *next = ir_nexts(loop).items[member];
  *m = (mirror){ir_is(next, IR_SELECT) ? ir_arg(next->node, 0)->node : NULL, ir_carried(loop).items[member],
                ir_result(loop, member)};
  return m->comparison && (m->comparison->op == IR_LT || m->comparison->op == IR_LE) &&
         ir_find(m->comparison->args, m->member) >= 0 && key_of(m) == ir_arg(next->node, 2) && only_keeps(all, loop, m);
}

// Whether the loop around takes all that this one carries from it, and gives it back untouched.
static bool is_handed_on(const survey *all, const ir_node *loop) {
  const ir_node *outer = loop->parent->owner;
  if (!outer || outer->op != IR_FOR || !is_users_loop(outer) || !always_goes_on(outer) ||
      outer->results.count != loop->results.count)
    return false;
  for (int i = 0; i < loop->results.count; i++) {
    int at = ir_find(ir_nexts(outer), ir_result(loop, i));
    if (at < 0 || ir_starts(loop).items[i] != ir_carried(outer).items[at] ||
        all->uses->of[ir_starts(loop).items[i]->id].count != 1 || all->uses->of[ir_result(loop, i)->id].count != 1)
      return false;
  }
  return true;
}

// Goes out to the loop that may run twice, if that is worth it.
static bool find_nest(const survey *all, mirror *m) {
  enum { LEAST_TURNS = 1 << 11 };
  ir_builder *b = all->forecast->b;
  const ir_node *loop = m->result->node;
  estimator about = forecast_for(all, loop);
  ir_value *turns = b->oracle ? estimate_turns(&about, loop) : NULL;
  for (; turns && is_handed_on(all, loop); loop = loop->parent->owner) {
    ir_value *more = estimate_turns(&about, loop->parent->owner);
    turns = more ? ir_binary(b, IR_MUL, turns, more) : NULL;
    m->result = ir_result(loop->parent->owner, ir_find(ir_nexts(loop->parent->owner), m->result));
  }
  return turns && !all->plans[loop->id] && !makes_array(loop) && !ir_node_contains(loop, keeps_its_order) &&
         !runs_on_device(loop->parent) && surely(b, ir_binary(b, IR_LE, ir_number(b, IR_F64, LEAST_TURNS), turns)) &&
         (runs_seldom(&about, loop) || is_long(all, loop));
}

// The plans are those of comparisons, and of the outermost loop of a float's.
static bool plan(survey *all, const ir_region *region) {
  bool found = false;
  IR_EACH_NODE(node, region) {
    if (!node->regions[0] || node->attr.flags & IR_IN_ORDER || is_launch(node)) continue;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) found |= plan(all, node->regions[slot]);
    for (int i = 0; i < node->results.count && is_counted(node); i++) {
      mirror m;
      if (!find_mirror(all, node, i, &m) || (ir_is_float(m.member->type) && !find_nest(all, &m))) continue;
      all->plans[m.comparison->id] = KEEP(all, m);
      if (ir_is_float(m.member->type)) all->plans[m.result->node->id] = all->plans[m.comparison->id];
      found = true;
    }
  }
  return found;
}

static ir_value *last_word(ir_builder *b, const mirror *m) {
  return ir_identity(b, rises(m) ? IR_MIN : IR_MAX, m->member->type);
}

static ir_value *unless_nan(ir_builder *b, const mirror *m, ir_value *value) {
  return ir_is_float(value->type) ? ir_select(b, ir_binary(b, IR_EQ, value, value), value, last_word(b, m)) : value;
}

static void turn_round(ir_rewriter *r, const mirror *m, const ir_node *select) {
  ir_builder *b = r->b;
  ir_value *old = ir_get(r, m->member), *key = unless_nan(b, m, ir_get(r, key_of(m)));
  ir_value *takes =
      ir_binary(b, m->comparison->op == IR_LT ? IR_LE : IR_LT, rises(m) ? old : key, rises(m) ? key : old);
  ir_value *taken = ir_arg(select, 1) == m->member ? key : ir_get(r, ir_arg(select, 2));
  ir_bind(r, ir_result(select, 0), ir_select(b, takes, taken, ir_get(r, ir_arg(select, 1))));
}

static bool mirror_node(ir_rewriter *r, const ir_node *node) {
  const survey *all = r->data;
  ir_builder *b = r->b;
  const ir_node *test = node->op == IR_SELECT ? ir_arg(node, 0)->node : NULL;
  if (test && test->op != IR_FOR && all->plans[test->id]) {
    turn_round(r, all->plans[test->id], node);
    return true;
  }
  const mirror *m = node->op == IR_FOR ? all->plans[node->id] : NULL;
  if (!m) return false;
  ir_values starts = ir_get_all(r, ir_starts(node));
  starts.items[m->result->index] = unless_nan(b, m, starts.items[m->result->index]);
  ir_values results = ir_copy_loop(r, node, ir_get_all(r, ir_bounds(node)), starts);
  ir_value *is_in_doubt = ir_binary(b, IR_EQ, results.items[m->result->index], last_word(b, m));
  ir_open_branch(b);
  r->hook = NULL;
  copy_in_order(r, node);
  r->hook = mirror_node;
  ir_region *again = ir_close(b, ir_get_all(r, node->results));
  ir_open_branch(b);
  ir_bind_all(r, node->results, ir_if(b, is_in_doubt, again, ir_close(b, results)));
  return true;
}

const ir_function *mirror_extremes(survey *all) {
  return plan(all, all->function->body) ? carry_out(all, mirror_node, all) : NULL;
}
