// Bounds a form by replacing its innermost index with that loop's first or last value, until none is left.
#include "analysis/bounds.h"

enum { MOST_STEPS = 48, SMALL_FACTOR = 256 };
#define LARGEST_TERM ((int64_t)1 << 56)

const ir_value *without_clamp(const ir_value *value) {
  return ir_is(value, IR_MAX) && ir_equals(ir_arg(value->node, 1), 0) ? ir_arg(value->node, 0) : value;
}

ir_value *affine_build(ir_builder *b, affine form, ir_rewriter *r) {
  ir_value *sum = ir_int(b, 0);
  // Those that are added come first, so that no negation is needed.
  for (int i = 0; i < 2 * form.count; i++) {
    int64_t factor = form.terms[i % form.count].factor;
    const ir_value *const *atoms = form.terms[i % form.count].of.atoms;
    if ((factor == -1) != (i >= form.count)) continue;
    ir_value *term = ir_int(b, factor == -1 ? 1 : factor);
    for (int k = 0; k < MONOMIAL_ATOMS && atoms[k]; k++)
      term = ir_binary(b, IR_MUL, r ? ir_get(r, atoms[k]) : (ir_value *)atoms[k], term);
    sum = ir_binary(b, factor == -1 ? IR_SUB : IR_ADD, sum, term);
  }
  return ir_binary(b, IR_ADD, sum, ir_int(b, form.constant));
}

bounder bounder_of(ir_rewriter *r, const dependences *d, const ir_node *nest) {
  return (bounder){r, d, nest, ir_bool(r->b, true)};
}

static void require(bounder *over, ir_value *low, ir_value *high) {
  over->valid = ir_binary(over->r->b, IR_AND, over->valid, ir_binary(over->r->b, IR_LE, low, high));
}

static void require_within(bounder *over, ir_value *value, ir_value *limit) {
  require(over, ir_unary(over->r->b, IR_NEG, limit), value);
  require(over, value, limit);
}

static ir_value *multiply(bounder *over, ir_value *x, ir_value *y) {
  ir_builder *b = over->r->b;
  require_within(
      over, x,
      ir_binary(b, IR_DIV, ir_int(b, LARGEST_TERM), ir_binary(b, IR_MAX, ir_unary(b, IR_ABS, y), ir_int(b, 1))));
  return ir_binary(b, IR_MUL, x, y);
}

// The value of a form whose atoms are all known before the nest.
static ir_value *evaluate(bounder *over, affine form) {
  ir_builder *b = over->r->b;
  require_within(over, ir_int(b, form.constant), ir_int(b, LARGEST_TERM));
  for (int i = 0; i < form.count; i++) {
    const ir_value *const *atoms = form.terms[i].of.atoms;
    int64_t factor = form.terms[i].factor;
    ir_value *term = ir_int(b, factor);
    for (int k = 0; k < MONOMIAL_ATOMS && atoms[k]; k++) {
      ir_value *atom = ir_get(over->r, atoms[k]);
      if (!is_size_at(over->dependences, atoms[k], over->nest)) require_within(over, atom, ir_int(b, IR_SIZE_LIMIT));
      if (atoms[1] || factor > SMALL_FACTOR || factor < -SMALL_FACTOR) term = multiply(over, term, atom);
    }
  }
  return affine_build(b, form, over->r);
}

static bool is_inside(const bounder *over, const ir_value *value) {
  return value->region->depth > over->nest->parent->depth;
}

// The term with the innermost atom of the nest, or -1.
static int innermost(const bounder *over, affine form, const ir_value **atom) {
  int found = -1;
  for (int i = 0; i < form.count; i++) {
    for (int k = 0; k < MONOMIAL_ATOMS && form.terms[i].of.atoms[k]; k++) {
      const ir_value *other = form.terms[i].of.atoms[k];
      if (!is_inside(over, other) ||
          (found >= 0 && (other->region->depth != (*atom)->region->depth ? other->region->depth < (*atom)->region->depth
                                                                         : other->id < (*atom)->id)))
        continue;
      *atom = other;
      found = i;
    }
  }
  return found;
}

static ir_value *bound_within(bounder *over, affine form, bool above, int *steps);

// Of an operation that never falls as its operands rise, or that has a range of its own.
static ir_value *bound_operation(bounder *over, const ir_node *node, bool above, int *steps) {
  ir_builder *b = over->r->b;
  const ir_value *last = ir_arg(node, node->args.count - 1);
  bool by_constant = ir_is_const(last) && ir_const_word(last).i > 0;
  bool chooses = node->op == IR_MIN || node->op == IR_MAX || node->op == IR_SELECT;
  if (!chooses && !(by_constant && (node->op == IR_DIV || node->op == IR_CDIV))) return NULL;
  // Its operands must not wrap at either end.
  ir_value *ends[2][2];
  for (int i = 0; i < 4; i++)
    ends[i / 2][i % 2] = bound_within(over, affine_of(ir_arg(node, node->args.count - 2 + i / 2)), i % 2, steps);
  bool is_whole[] = {ends[0][0] && ends[0][1], ends[1][0] && ends[1][1]};
  if (is_whole[0] && is_whole[1])
    return ir_binary(b, node->op != IR_SELECT ? node->op : above ? IR_MAX : IR_MIN, ends[0][above], ends[1][above]);
  return node->op == (above ? IR_MIN : IR_MAX) && (is_whole[0] || is_whole[1]) ? ends[is_whole[1]][above] : NULL;
}

// Of `rest + factor * choice`, a MIN or a MAX, by its operands, with which the rest may cancel: `min(j + h, n) - j`.
static ir_value *bound_by_cases(bounder *over, affine rest, int64_t factor, const ir_node *choice, bool above,
                                int *steps) {
  // That needs both operands, and makes sure that neither wraps.
  if (!bound_operation(over, choice, choice->op == IR_MAX, steps)) return NULL;
  ir_value *cases[2];
  for (int i = 0; i < 2; i++) {
    cases[i] = bound_within(over, affine_add(rest, affine_of(ir_arg(choice, i)), factor), above, steps);
    if (!cases[i]) return NULL;
  }
  return ir_binary(over->r->b, (choice->op == IR_MAX) == (factor > 0) ? IR_MAX : IR_MIN, cases[0], cases[1]);
}

// The first or last value of an index.
static bool end_of_index(const ir_value *index, bool last, affine *end) {
  const ir_node *loop = index->region->owner;
  bool counts = loop->op == IR_FOR && index->index == 0;
  if (index->region != loop->regions[0] || !(counts || ir_is_parallel(loop->op)) || index->type != IR_I64) return false;
  *end = !last ? (counts ? affine_of(ir_arg(loop, 0)) : (affine){0})
               : affine_of(counts ? ir_arg(loop, 1) : without_clamp(ir_arg(loop, index->index)));
  if (last) *end = affine_add(*end, (affine){.constant = 1}, -1);
  return true;
}

// The last index of a loop with a step, whose bounds are known before the nest; or NULL.
static ir_value *last_of_strides(bounder *over, const ir_value *index) {
  const ir_node *loop = index->region->owner;
  if (loop->op != IR_FOR || ir_equals(ir_arg(loop, 2), 1)) return NULL;
  for (int i = 0; i < 3; i++)
    if (is_inside(over, ir_arg(loop, i))) return NULL;
  ir_builder *b = over->r->b;
  ir_value *from = evaluate(over, affine_of(ir_arg(loop, 0))),
           *last = ir_binary(b, IR_SUB, evaluate(over, affine_of(ir_arg(loop, 1))), ir_int(b, 1));
  return ir_binary(b, IR_SUB, last,
                   ir_binary(b, IR_REM, ir_binary(b, IR_SUB, last, from), ir_get(over->r, ir_arg(loop, 2))));
}

static ir_value *bound_within(bounder *over, affine form, bool above, int *steps) {
  ir_builder *b = over->r->b;
  const ir_value *atom = NULL;
  if (form.count < 0 || --*steps < 0) return NULL;
  int at = innermost(over, form, &atom);
  if (at < 0) return evaluate(over, form);
  affine slope = {.constant = form.terms[at].factor}, rest = affine_add(form, affine_atom(atom), -slope.constant), end;
  if (atom->node ? form.terms[at].of.atoms[1] != NULL : !affine_split(form, atom, &slope, &rest)) return NULL;
  // The sign of a slope that is no constant is taken from its first term, and checked.
  bool rises = (slope.count ? slope.terms[0].factor : slope.constant) > 0;
  ir_value *least =
      slope.count ? bound_within(over, affine_add((affine){0}, slope, rises ? 1 : -1), false, steps) : ir_int(b, 0);
  if (!least) return NULL;
  require(over, ir_int(b, 0), least);
  bool may_cancel =
      (ir_is(atom, IR_MIN) || ir_is(atom, IR_MAX)) && innermost(over, rest, &(const ir_value *){NULL}) >= 0;
  ir_value *extreme =
      may_cancel ? bound_by_cases(over, rest, slope.constant, atom->node, above, &(int){*steps / 2}) : NULL;
  if (extreme) return extreme;
  if (atom->node) {
    extreme = ir_is_scalar_op(atom->node->op) && atom->type == IR_I64
                  ? bound_operation(over, atom->node, above == rises, steps)
                  : NULL;
  } else {
    if (!end_of_index(atom, above == rises, &end)) return NULL;
    extreme = above == rises && affine_is_outside(slope, over->nest->regions[0]) ? last_of_strides(over, atom) : NULL;
    if (!extreme) return bound_within(over, affine_add(rest, affine_multiply(slope, end), 1), above, steps);
  }
  ir_value *others = extreme ? bound_within(over, rest, above, steps) : NULL;
  return others ? ir_binary(b, IR_ADD, others, multiply(over, extreme, evaluate(over, slope))) : NULL;
}

ir_value *bound_below(bounder *over, affine form) { return bound_within(over, form, false, &(int){MOST_STEPS}); }
ir_value *bound_above(bounder *over, affine form) { return bound_within(over, form, true, &(int){MOST_STEPS}); }
