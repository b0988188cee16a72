// Reads off what a turn does to a carried scalar, and builds the algebra of that. The terms are `b`; then the `a` of an
// integer or a bounded sum, or the number of turns of a decay; and last `keeps`.
#include "opt/normalise/prefixes.h"

#include <math.h>

#include "analysis/traits.h"

enum { MOST_STEPS = 128 };

// Follows a member back from its next value.
typedef struct reader {
  job *job;
  const ir_node *loop;
  const taint *taints;
  int member, steps;
  ir_values links; // the values on the way
  prefix found;
} reader;

static bool is_own(const reader *r, const ir_value *value) {
  return !is_before(value, r->loop) && r->taints[value->id] >> r->member & 1;
}

static bool is_carried(const reader *r, const ir_value *value) { return value == ir_carried(r->loop).items[r->member]; }

static bool is_free_choice(const reader *r, const ir_value *value) {
  return (ir_is(value, IR_IF) || ir_is(value, IR_SELECT)) && !is_own(r, ir_arg(value->node, 0));
}

// The one operand that depends on the member, or -1.
static int own_operand(const reader *r, const ir_node *node) {
  int found = -1;
  for (int i = 0; i < node->args.count; i++) {
    if (!is_own(r, ir_arg(node, i))) continue;
    if (found >= 0) return -1;
    found = i;
  }
  return found;
}

// A comparison of integers is as good as their `min` or `max`.
static bool uses_operator(reader *r, ir_op op, ir_op comparison) {
  prefix *x = &r->found;
  if (!ir_is_float(x->type)) comparison = IR_OP_COUNT;
  if (x->kind != PREFIX_LATEST && (x->op != op || x->comparison != comparison)) return false;
  x->kind = comparison == IR_OP_COUNT ? PREFIX_OPERATOR : PREFIX_CHOICE;
  x->op = op;
  x->comparison = comparison;
  return true;
}

// `select(old < key && others, key, old)`
static bool is_contest(reader *r, const ir_node *select) {
  const ir_value *key = ir_arg(select, 1), *old = ir_arg(select, 2);
  const ir_node *test = ir_arg(select, 0)->node;
  while (test && test->op == IR_AND && own_operand(r, test) >= 0) test = ir_arg(test, own_operand(r, test))->node;
  return test && (test->op == IR_LT || test->op == IR_LE) && !is_own(r, key) && ir_find(test->args, key) >= 0 &&
         ir_find(test->args, old) >= 0 && uses_operator(r, ir_arg(test, 0) == old ? IR_MAX : IR_MIN, test->op);
}

static bool read_operator(reader *r, ir_value *value) {
  r->found.restarts = r->found.restarts || !is_own(r, value);
  if (!is_own(r, value) || ir_find(r->links, value) >= 0) return true;
  PUSH(r->job, r->links, value);
  if (is_carried(r, value)) return true;
  const ir_node *node = value->node;
  if (!node || --r->steps < 0) return false;
  if (is_free_choice(r, value)) return read_operator(r, side_of(value, 0)) && read_operator(r, side_of(value, 1));
  if (node->op == IR_SELECT) return is_contest(r, node) && read_operator(r, ir_arg(node, 2));
  int own = own_operand(r, node);
  ir_op op = (node->op == IR_SUB && own == 0) || (node->op == IR_FMA && own == 2) ? IR_ADD : node->op;
  bool associates =
      op == IR_ADD || op == IR_MUL || op == IR_MIN || op == IR_MAX || op == IR_AND || op == IR_OR || op == IR_XOR;
  return associates && own >= 0 && uses_operator(r, op, IR_OP_COUNT) && read_operator(r, ir_arg(node, own));
}

// The signs by which a running sum keeps its order, as in recurrences.c: a fixed step, or a look at its rounding error.
static bool minds_rounding(const reader *r, const uses *u) {
  bool is_seen[2] = {false, false};
  for (int i = 0; i < r->links.count; i++) {
    const ir_value *link = r->links.items[i];
    if ((ir_is(link, IR_ADD) || ir_is(link, IR_SUB)) &&
        (is_before(ir_arg(link->node, 0), r->loop) || is_before(ir_arg(link->node, 1), r->loop)))
      return true;
    use_list list = u->of[link->id];
    for (const use *site = list.items; site != END_OF(list); site++)
      if (site->node && (!site->node->results.count || ir_find(r->links, ir_result(site->node, 0)) < 0))
        is_seen[is_carried(r, link)] = true;
  }
  return is_seen[false] && is_seen[true];
}

static bool is_linear(reader *r, const ir_value *value) {
  if (!is_own(r, value) || is_carried(r, value)) return true;
  const ir_node *node = value->node;
  if (!node || --r->steps < 0) return false;
  if (is_free_choice(r, value)) return is_linear(r, side_of(value, 0)) && is_linear(r, side_of(value, 1));
  if (node->op == IR_ADD || node->op == IR_SUB) return is_linear(r, ir_arg(node, 0)) && is_linear(r, ir_arg(node, 1));
  int own = own_operand(r, node);
  return own >= 0 && (node->op == IR_MUL || node->op == IR_NEG || (node->op == IR_SHL && !own)) &&
         is_linear(r, ir_arg(node, own));
}

// Whether a turn does no harm with the value that a flag does not have.
static bool may_try_both(const reader *r) {
  IR_EACH_NODE(node, r->loop->regions[0]) {
    if (is_check(node) ? is_own(r, ir_arg(node, 0))
                       : ir_node_contains(node, is_check) || ir_node_contains(node, is_loop))
      return false;
  }
  return true;
}

static bool read_decay(reader *r, const ir_value *value) {
  prefix *x = &r->found;
  if (is_carried(r, value)) return x->factor || x->divisor;
  const ir_node *node = value->node;
  if (!node || --r->steps < 0) return false;
  if (is_free_choice(r, value)) {
    int side = is_own(r, side_of(value, 1));
    x->restarts = true;
    return !x->adds_itself && !is_own(r, side_of(value, !side)) && read_decay(r, side_of(value, side));
  }
  int own = own_operand(r, node);
  bool adds = node->op == IR_ADD || node->op == IR_SUB;
  if (adds && own < 0 && !x->adds_itself && !x->factor && !x->divisor && !x->is_negated) {
    own = is_carried(r, ir_arg(node, 0));
    x->adds_itself = true;
    if (!own && !(node->op == IR_ADD && is_carried(r, ir_arg(node, 1)))) return false;
  }
  if (own < 0) return false;
  x->is_negated ^= node->op == IR_NEG || (node->op == IR_SUB && own);
  if (node->op == IR_MUL || (node->op == IR_DIV && !own)) {
    const ir_value **scale = node->op == IR_MUL ? &x->factor : &x->divisor;
    if (*scale || !is_before(ir_arg(node, !own), r->loop)) return false;
    *scale = ir_arg(node, !own);
  } else if (!adds && node->op != IR_NEG) {
    return false;
  }
  return read_decay(r, ir_arg(node, own));
}

static bool add_step(reader *r, ir_op op, const ir_value *operand) {
  prefix *x = &r->found;
  bool bounds = op == IR_MIN || op == IR_MAX;
  if (bounds && x->op != IR_OP_COUNT && x->op != op) return false;
  if (bounds) x->op = op;
  PUSH(r->job, x->steps, ((prefix_step){op, operand}));
  return true;
}

// `s < key ? key : s` in any order, or `s < 0 ? x : s + x`. Gives `s`, or NULL.
static const ir_value *read_bound(reader *r, const ir_node *select) {
  const ir_node *test = ir_arg(select, 0)->node;
  int own = test && (test->op == IR_LT || test->op == IR_LE) ? own_operand(r, test) : -1;
  if (own < 0) return NULL;
  int kept = is_own(r, ir_arg(select, 2));
  const ir_value *old = ir_arg(test, own), *key = ir_arg(test, !own), *stays = ir_arg(select, 1 + kept),
                 *fresh = ir_arg(select, 2 - kept);
  bool restarts = ir_is_const(key) && !ir_const_word(key).u && ir_is(stays, IR_ADD) && !is_own(r, fresh) &&
                  ir_find(stays->node->args, old) >= 0 && ir_find(stays->node->args, fresh) >= 0;
  if (restarts) add_step(r, IR_ADD, fresh);
  return (restarts || (stays == old && fresh == key)) && add_step(r, own != kept ? IR_MAX : IR_MIN, key) ? old : NULL;
}

// Whether it has a bound, and adds something that varies. A float's fixed step keeps its rounding.
static bool read_bounded(reader *r, const ir_value *value) {
  bool varies = !ir_is_float(value->type);
  while (value && !is_carried(r, value) && value->node && --r->steps >= 0) {
    const ir_node *node = value->node;
    int own = own_operand(r, node);
    bool adds = node->op == IR_ADD || (node->op == IR_SUB && !own);
    bool is_step = own >= 0 && (adds || node->op == IR_MIN || node->op == IR_MAX);
    value = node->op == IR_SELECT                                  ? read_bound(r, node)
            : is_step && add_step(r, node->op, ir_arg(node, !own)) ? ir_arg(node, own)
                                                                   : NULL;
  }
  for (const prefix_step *step = r->found.steps.items; step != END_OF(r->found.steps); step++)
    varies = varies || (step->op != r->found.op && !is_before(step->operand, r->loop));
  return value && is_carried(r, value) && r->found.op != IR_OP_COUNT && varies;
}

static prefix read_prefix(reader fresh, const uses *u, bool is_known_total, bool regroups_floats) {
  ir_value *next = ir_nexts(fresh.loop).items[fresh.member];
  bool is_float = ir_is_float(next->type), may_round = regroups_floats && !ir_is_half(next->type);
  if (!is_own(&fresh, next)) return (prefix){.kind = PREFIX_PREVIOUS, .type = next->type, .op = IR_OP_COUNT};
  reader r = fresh;
  r.found = (prefix){.kind = PREFIX_LATEST, .type = next->type, .op = IR_OP_COUNT};
  if (read_operator(&r, next)) {
    bool rounds = is_float && (r.found.op == IR_ADD || r.found.op == IR_MUL) && !is_known_total;
    return !rounds || (r.found.op == IR_ADD && may_round && !minds_rounding(&r, u)) ? r.found : (prefix){0};
  }
  r = fresh;
  r.found = (prefix){.kind = PREFIX_BOUNDED, .type = next->type, .op = IR_OP_COUNT};
  if ((is_float ? may_round : ir_is_signed(next->type)) && read_bounded(&r, next)) return r.found;
  r = fresh;
  r.found = (prefix){.kind = is_float ? PREFIX_DECAY : PREFIX_LINEAR, .type = next->type, .op = IR_ADD};
  bool fits = is_float                ? may_round && read_decay(&r, next)
              : next->type == IR_BOOL ? may_try_both(&r)
                                      : is_linear(&r, next);
  return fits ? r.found : (prefix){0};
}

// False if two need each other.
static bool find_levels(const ir_node *loop, const taint *taints, prefix *all, taint left) {
  for (int level = 0; left; level++) {
    taint ready = 0;
    for (int i = 0; i < loop->results.count; i++) {
      const ir_value *next = ir_nexts(loop).items[i];
      taint own = (taint)1 << i;
      if (!(left & own) || (!is_before(next, loop) && taints[next->id] & left & ~own)) continue;
      ready |= own;
      all[i].level = level;
    }
    if (!ready) return false;
    left &= ~ready;
  }
  return true;
}

prefix *find_prefixes(const survey *known, const ir_node *loop, recurrence *scalars) {
  prefix *all = NEW_ARRAY(known->job, prefix, loop->results.count);
  taint members = 0;
  for (int i = 0; i < loop->results.count; i++) {
    bool is_total = scalars[i].kind == RECURRENCE_PREFIX;
    if (!is_total && !(scalars[i].objection && scalars[i].op == IR_OP_COUNT)) continue;
    all[i] = read_prefix((reader){known->job, loop, known->taints, i, MOST_STEPS, .links = IR_NONE}, known->uses,
                         is_total, !known->optimiser->target->exact);
    if (!all[i].kind) return NULL;
    scalars[i] = (recurrence){.kind = RECURRENCE_PREFIX, .op = all[i].op, .leader = -1};
    members |= (taint)1 << i;
  }
  return find_levels(loop, known->taints, all, members) ? all : NULL;
}

// The sum and product of flags are those of bits.
static ir_value *in_ring(ir_builder *b, ir_op op, ir_value *x, ir_value *y) {
  return ir_binary(b, x->type != IR_BOOL ? op : op == IR_MUL ? IR_AND : IR_XOR, x, y);
}

static ir_value *real(ir_builder *b, ir_type type, double value) {
  return ir_const(b, type, ir_word_of_float(type, value));
}

// The powers of `a` come from its logarithm, since repeated products would all err the same way. That is taken of
// `1 + d`, and made good for what the sum rounds away.
ir_value *begin_decay(ir_rewriter *r, prefix *x) {
  ir_builder *b = r->b;
  ir_value *one = real(b, x->type, 1), *zero = real(b, x->type, 0);
  ir_value *factor = x->factor ? ir_get(r, x->factor) : one, *divisor = x->divisor ? ir_get(r, x->divisor) : one;
  if (x->is_negated) factor = ir_unary(b, IR_NEG, factor);
  ir_value *d = ir_binary(b, IR_DIV, x->adds_itself ? factor : ir_binary(b, IR_SUB, factor, divisor), divisor);
  ir_value *a = ir_binary(b, IR_ADD, one, d), *kept = ir_binary(b, IR_SUB, a, one);
  x->logarithm = ir_select(b, ir_binary(b, IR_EQ, kept, zero), d,
                           ir_binary(b, IR_MUL, ir_unary(b, IR_LOG, a), ir_binary(b, IR_DIV, d, kept)));
  // Below that, `d` has lost too many of the digits of `a`.
  return ir_binary(b, IR_AND, ir_binary(b, IR_LE, real(b, x->type, 1.0 / 16), a), ir_binary(b, IR_LE, d, zero));
}

// Sums of up to a few times this do not overflow.
static ir_value *tame_limit(ir_builder *b, ir_type type) {
  return real(b, IR_F32, ir_is_float(type) ? 1e37 : ldexp(1, 8 * ir_type_size(type) - 4));
}

static ir_value *magnitude_of(ir_builder *b, ir_value *value) { return ir_unary(b, IR_ABS, ir_cast(b, IR_F32, value)); }

ir_value *travel_of_turn(ir_rewriter *r, const prefix *x) {
  ir_builder *b = r->b;
  ir_value *travel = real(b, IR_F32, 0);
  for (const prefix_step *step = x->steps.items; step != END_OF(x->steps); step++) {
    ir_value *size = magnitude_of(b, ir_get(r, step->operand));
    if (step->op == x->op)
      size = ir_select(b, ir_binary(b, IR_LE, size, tame_limit(b, x->type)), real(b, IR_F32, 0),
                       real(b, IR_F32, INFINITY));
    travel = ir_binary(b, IR_ADD, travel, size);
  }
  return travel;
}

// A float may start from an infinity.
ir_value *is_tame_travel(ir_builder *b, ir_value *start, ir_value *travel) {
  ir_value *limit = tame_limit(b, start->type);
  return ir_binary(
      b, IR_AND, ir_binary(b, IR_LE, travel, limit),
      ir_binary(b, IR_LE, magnitude_of(b, start), ir_is_float(start->type) ? real(b, IR_F32, INFINITY) : limit));
}

// The `b` of turns that have not met their bound: beyond all others, with room to add to it.
static ir_value *no_bound(ir_builder *b, const prefix *x) {
  if (ir_is_float(x->type)) return ir_identity(b, x->op, x->type);
  int64_t far = (int64_t)1 << (8 * ir_type_size(x->type) - 2);
  return ir_number(b, x->type, x->op == IR_MAX ? -far : far);
}

// A float that is kept stays a NaN. An integer that is kept, and combined with anything, tells the identity from its
// complement, or else has been forgotten.
ir_value *prefix_probe(ir_builder *b, const prefix *x, bool is_second) {
  ir_value *identity = ir_identity(b, x->op, x->type);
  if (!is_second) return identity;
  if (x->kind == PREFIX_LINEAR) return ir_number(b, x->type, 1);
  if (ir_is_float(x->type)) return real(b, x->type, NAN);
  return x->op == IR_MUL ? ir_number(b, x->type, 0) : ir_unary(b, IR_NOT, identity);
}

static bool has_scale(const prefix *x) { return x->kind >= PREFIX_LINEAR; }

static ir_values terms_of(ir_builder *b, const prefix *x, ir_value *offset, ir_value *scale, ir_value *keeps) {
  ir_values terms = {0};
  PUSH(b->job, terms, offset);
  if (has_scale(x)) PUSH(b->job, terms, scale);
  if (x->restarts) PUSH(b->job, terms, keeps);
  return terms;
}

static ir_values bounded_terms(ir_rewriter *r, const prefix *x) {
  ir_values terms = prefix_neutrals(r->b, x);
  for (int i = x->steps.count - 1; i >= 0; i--) {
    prefix_step step = x->steps.items[i];
    for (int k = 0; k < (step.op == x->op ? 1 : 2); k++)
      terms.items[k] = ir_binary(r->b, step.op, terms.items[k], ir_get(r, step.operand));
  }
  return terms;
}

ir_values prefix_terms(ir_rewriter *r, const prefix *x, ir_value *first, ir_value *second) {
  if (x->kind == PREFIX_BOUNDED) return bounded_terms(r, x);
  ir_builder *b = r->b;
  ir_value *keeps = !x->restarts ? NULL
                    : ir_is_float(x->type)
                        ? ir_binary(b, IR_AND, ir_binary(b, IR_NE, second, second), ir_binary(b, IR_EQ, first, first))
                        : ir_binary(b, IR_NE, first, second);
  return terms_of(b, x, first, x->kind == PREFIX_LINEAR ? in_ring(b, IR_SUB, second, first) : ir_int(b, 1), keeps);
}

ir_values prefix_neutrals(ir_builder *b, const prefix *x) {
  if (x->kind == PREFIX_BOUNDED) return terms_of(b, x, no_bound(b, x), ir_identity(b, IR_ADD, x->type), NULL);
  return terms_of(b, x, ir_identity(b, x->op, x->type),
                  x->kind == PREFIX_LINEAR ? ir_number(b, x->type, 1) : ir_int(b, 0), ir_bool(b, true));
}

// An infinity outlasts a power that has underflowed, but `s + factor * (x - s)` makes a NaN of it.
static ir_value *decayed(ir_builder *b, const prefix *x, ir_value *value, ir_value *turns) {
  ir_value *power = ir_unary(b, IR_EXP, ir_binary(b, IR_MUL, ir_cast(b, x->type, turns), x->logarithm));
  ir_value *is_finite = ir_binary(b, IR_LT, ir_unary(b, IR_ABS, value), real(b, x->type, INFINITY));
  ir_value *later =
      ir_select(b, is_finite, ir_binary(b, IR_MUL, power, value), x->adds_itself ? real(b, x->type, NAN) : value);
  return ir_select(b, ir_binary(b, IR_EQ, turns, ir_int(b, 0)), value, later);
}

ir_value *prefix_apply(ir_builder *b, const prefix *x, ir_value *value, ir_values terms) {
  ir_value *offset = terms.items[0];
  switch (x->kind) {
  case PREFIX_OPERATOR: value = ir_binary(b, x->op, value, offset); break;
  case PREFIX_CHOICE: {
    bool rises = x->op == IR_MAX;
    value = ir_select(b, ir_binary(b, x->comparison, rises ? value : offset, rises ? offset : value), offset, value);
    break;
  }
  case PREFIX_LINEAR: value = in_ring(b, IR_ADD, in_ring(b, IR_MUL, terms.items[1], value), offset); break;
  case PREFIX_DECAY: value = ir_binary(b, IR_ADD, decayed(b, x, value, terms.items[1]), offset); break;
  case PREFIX_BOUNDED: value = ir_binary(b, x->op, ir_binary(b, IR_ADD, value, terms.items[1]), offset); break;
  case PREFIX_PREVIOUS: value = offset; break;
  default: break;
  }
  return x->restarts ? ir_select(b, terms.items[terms.count - 1], value, offset) : value;
}

ir_values prefix_compose(ir_builder *b, const prefix *x, ir_values left, ir_values right) {
  ir_value *scale =
      has_scale(x) ? in_ring(b, x->kind == PREFIX_LINEAR ? IR_MUL : IR_ADD, left.items[1], right.items[1]) : NULL;
  ir_value *keeps = x->restarts ? ir_binary(b, IR_AND, left.items[left.count - 1], right.items[right.count - 1]) : NULL;
  return terms_of(b, x, prefix_apply(b, x, left.items[0], right), scale, keeps);
}
