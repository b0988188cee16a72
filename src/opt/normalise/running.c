// A reduction that takes one more of the same terms in each turn, or one fewer, is read from a scan before the loop.
//
//   tabulate(n, i => maximum(x[..i + 1]))     becomes     scan(x, -inf, max)
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/loops.h"

typedef struct running {
  const ir_node *loop, *reduction; // the loop may be a parallel node
  int slope;                       // of the number of terms
  bool is_suffix;                  // a turn's first term is the second of the turn before
} running;

// Whether what the terms take from the turn moves with it only as they do.
static bool follow_terms(const running *s, ir_values values) {
  for (int i = 0; i < values.count; i++) {
    const ir_value *value = values.items[i];
    if (is_before(value, s->loop)) continue;
    if (value->type != IR_I64 || value->rank) {
      if (is_before(value, s->reduction)) return false;
      continue;
    }
    affine form = affine_of(value);
    int64_t by_turn = 0, by_term = 0;
    for (int k = 0; k < form.count; k++)
      for (const ir_value *const *atom = form.terms[k].of.atoms;
           atom < form.terms[k].of.atoms + MONOMIAL_ATOMS && *atom; atom++) {
        bool is_turn = *atom == index_of(s->loop);
        if (is_turn || *atom == index_of(s->reduction)) {
          if (form.terms[k].of.atoms[1]) return false;
          *(is_turn ? &by_turn : &by_term) = form.terms[k].factor;
        } else if (!is_before(*atom, s->loop) && (is_before(*atom, s->reduction) || is_ring((*atom)->node))) {
          return false;
        }
      }
    if (by_turn != (s->is_suffix ? by_term : 0)) return false;
  }
  return true;
}

static bool has_fixed_terms(const running *s, const ir_region *region) {
  if (!region) return true;
  IR_EACH_NODE(node, region) {
    if (!is_ring(node) &&
        !(follow_terms(s, node->args) && has_fixed_terms(s, node->regions[0]) && has_fixed_terms(s, node->regions[1])))
      return false;
  }
  return follow_terms(s, region->yields);
}

static bool is_running(const survey *all, running *s) {
  const ir_node *node = s->reduction;
  affine slope, rest;
  if (node->op != IR_REDUCE || node->attr.rank != 1 || makes_array(node) ||
      (all->optimiser->target->exact && has_float(node->results)) ||
      !affine_split(affine_of(without_clamp(ir_arg(node, 0))), index_of(s->loop), &slope, &rest) ||
      !(affine_is(slope, 1) || affine_is(slope, -1)) || !affine_is_outside(rest, s->loop->regions[0]) ||
      !cannot_wrap(all->dependences, affine_of(without_clamp(ir_arg(node, 0))), node))
    return false;
  ir_values needs = ir_captures(all->job, node);
  for (int i = 0; i < needs.count; i++)
    if (!is_before(needs.items[i], s->loop) && !is_index_arithmetic(needs.items[i], s->loop)) return false;
  s->slope = (int)slope.constant;
  if (!has_fixed_terms(s, node->regions[1])) return false;
  if (has_fixed_terms(s, node->regions[0])) return true;
  s->is_suffix = true;
  return s->slope < 0 && commutes(node) && has_fixed_terms(s, node->regions[0]);
}

// Every turn runs, and none relies on a CHECK, so the longest one's terms may be computed beforehand.
static bool runs_whole(const ir_node *node) {
  bool counts = node->op == IR_FOR ? is_counted(node) && ir_equals(ir_arg(node, 2), 1)
                                   : is_parallel(node) && node->attr.rank == 1;
  return counts && !runs_on_device(node->parent) && !ir_node_contains(node, is_check) &&
         !ir_node_contains(node, keeps_its_order);
}

static bool plan(survey *all, const ir_region *region) {
  bool found = false, may_be = region->owner && region == region->owner->regions[0] && runs_whole(region->owner);
  IR_EACH_NODE(node, region) {
    running s = {.loop = region->owner, .reduction = node};
    if (may_be && is_running(all, &s)) all->plans[node->id] = KEEP(all, s);
    found = found || all->plans[node->id];
    for (int slot = 0; slot < 2 && node->regions[slot] && !is_launch(node); slot++)
      found |= plan(all, node->regions[slot]);
  }
  return found;
}

static ir_values scan_longest_turn(ir_rewriter *r, const running *s) {
  ir_builder *b = r->b;
  const ir_node *loop = s->loop, *node = s->reduction;
  ir_value *zero = ir_int(b, 0), *one = ir_int(b, 1), *from = loop->op == IR_FOR ? ir_get(r, ir_arg(loop, 0)) : zero,
           *to = ir_get(r, ir_arg(loop, loop->op == IR_FOR));
  ir_bind(r, index_of(loop), s->slope < 0 ? from : ir_binary(b, IR_SUB, to, one));
  ir_values needs = ir_captures(b->job, node), neutrals = ir_get_all(r, ir_rest(node->args, 1));
  for (int i = 0; i < needs.count; i++) ir_bind(r, needs.items[i], rebuild_arithmetic(r, needs.items[i], loop));
  ir_value *length = ir_binary(b, IR_MAX, affine_build(b, affine_of(without_clamp(ir_arg(node, 0))), r), zero);
  length = ir_select(b, ir_binary(b, IR_LT, from, to), length, zero);
  ir_region *body = ir_open_indexed(b, 1);
  ir_value *term = body->params.items[0];
  if (s->is_suffix) term = ir_binary(b, IR_SUB, ir_binary(b, IR_SUB, length, one), term);
  ir_close(b, ir_inline(r, node->regions[0], IR_VALUES(term)));
  ir_region *op = ir_copy_operator(r, node);
  b->at = node->at;
  return ir_parallel(b, IR_SCAN, IR_VALUES(length), neutrals, body, op, node->attr.flags & IR_RAISED);
}

// A reduction's results stand for their scans until the turn comes to it.
static bool scan_node(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  if (!plan_of(r, node)) {
    for (const ir_node *inner = node->regions[0] ? node->regions[0]->first : NULL; inner; inner = inner->next)
      if (plan_of(r, inner)) ir_bind_all(r, inner->results, scan_longest_turn(r, plan_of(r, inner)));
    return false;
  }
  ir_value *last = ir_binary(b, IR_SUB, ir_get(r, ir_arg(node, 0)), ir_int(b, 1)),
           *has_terms = ir_binary(b, IR_LE, ir_int(b, 0), last);
  ir_open_branch(b);
  ir_values totals = ir_index_each(b, ir_get_all(r, node->results), IR_VALUES(last));
  ir_bind_all(r, node->results, end_branch(b, has_terms, totals, ir_get_all(r, ir_rest(node->args, 1))));
  return true;
}

static bool grows_with_turns(const ir_node *node) {
  return node->op == IR_REDUCE && node->attr.rank == 1 && node->parent->repeats &&
         ir_arg(node, 0)->region == node->parent;
}

const ir_function *scan_running_totals(const optimiser *o, const ir_function *function) {
  if (!ir_contains(function->body, grows_with_turns)) return function;
  survey *all = survey_of(o, function);
  return plan(all, all->function->body) ? tidy(o, carry_out(all, scan_node, all)) : function;
}
