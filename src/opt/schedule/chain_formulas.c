// Turns values into formulas, following reads into the maps that made their arrays for as long as that leads to a
// score.
#include "opt/schedule/chain_formulas.h"

#include <math.h>
#include <string.h>

#include "analysis/traits.h"
#include "ir/build.h"

enum { MOST_STEPS = 600 };

static bool is_same(const formula *a, const formula *b) {
  return a->kind == b->kind && a->op == b->op && a->type == b->type && a->follows == b->follows &&
         a->value == b->value && a->count == b->count && memcmp(a->operands, b->operands, sizeof a->operands) == 0;
}

const formula *make_formula(reader *r, formula wanted) {
  for (int i = 0; i < wanted.count; i++) {
    if (!wanted.operands[i]) return NULL;
    wanted.follows |= wanted.operands[i]->follows;
  }
  if (wanted.kind == FORMULA_SCORE) wanted.follows = (wanted.follows & ~(unsigned)BY_DEPTH) | BY_SCORE;
  if (wanted.kind == FORMULA_GREATEST || wanted.kind == FORMULA_SUM)
    wanted.follows = (wanted.follows & ALL_AXES) | BY_ROW;
  for (int i = 0; i < r->all.count; i++)
    if (is_same(r->all.items[i], &wanted)) return r->all.items[i];
  wanted.id = r->all.count;
  PUSH(r->job, r->all, job_copy(r->job, &wanted, 1, sizeof wanted));
  return r->all.items[wanted.id];
}

const formula *index_formula(reader *r, unsigned which) {
  return make_formula(r, (formula){FORMULA_INDEX, .type = IR_I64, .follows = which});
}

const formula *scalar_formula(reader *r, ir_op op, ir_type type, const formula *a, const formula *b, const formula *c) {
  return make_formula(r, (formula){FORMULA_SCALAR, op, type, .count = ir_ops[op].arity, .operands = {a, b, c}});
}

static bool is_on_the_way(const formula *f) { return f->follows & (BY_SCORE | BY_ROW) && !(f->follows & BY_TOTAL); }

// NOLINTBEGIN(clang-analyzer-core.NullDereference): an operation has as many operands as its arity
static const formula *as_type(reader *r, ir_type type, const formula *f) {
  return f->type == type ? f : scalar_formula(r, IR_CAST, type, f, NULL, NULL);
}

// One form for what may have been fused or not. What is on the way from a score and was a half float is an f32.
static const formula *operation(reader *r, ir_op op, ir_type type, const formula *const *x) {
  if (op == IR_CAST)
    return r->is_loose && ir_is_half(type) && x[0]->type == IR_F32 && is_on_the_way(x[0]) ? x[0]
                                                                                          : as_type(r, type, x[0]);
  if (op == IR_BITCAST && ir_type_size(type) != ir_type_size(x[0]->type)) return NULL;
  if (op == IR_SELECT && ir_is_half(type) && (x[1]->type != type || x[2]->type != type))
    return scalar_formula(r, op, IR_F32, x[0], as_type(r, IR_F32, x[1]), as_type(r, IR_F32, x[2]));
  if (r->is_loose && op == IR_FMA && x[2] && is_operation(x[2], IR_NEG) && x[2]->operands[0]->kind == FORMULA_GREATEST)
    return scalar_formula(r, IR_SUB, type, scalar_formula(r, IR_MUL, type, x[0], x[1], NULL), x[2]->operands[0], NULL);
  return scalar_formula(r, op, type, x[0], x[1], x[2]);
}
// NOLINTEND(clang-analyzer-core.NullDereference)

scope *scope_at(reader *r, const ir_region *region, formulas indices, scope *outer) {
  for (int i = 0; i < r->scopes.count; i++) {
    scope *old = r->scopes.items[i];
    if (old->region == region && old->outer == outer &&
        memcmp(old->indices.items, indices.items, (size_t)indices.count * sizeof(formula *)) == 0)
      return old;
  }
  indices.items = job_copy(r->job, indices.items, (size_t)indices.count, sizeof(formula *));
  PUSH(r->job, r->scopes, job_copy(r->job, &(scope){region, indices, .outer = outer}, 1, sizeof(scope)));
  return r->scopes.items[r->scopes.count - 1];
}

void know_formula(reader *r, scope *in, ir_value *value, const formula *found) {
  PUSH(r->job, in->known, value);
  PUSH(r->job, in->found, found);
}

// Both sides of a branch belong to the scope around it.
static scope *scope_of(const ir_value *value, scope *in) {
  const ir_region *region = value->region;
  while (region->owner && region->owner->op == IR_IF) region = region->parent;
  while (in && in->region != region) in = in->outer;
  return in;
}

static bool can_inline(const ir_value *array) {
  // A REDUCE may also store what it computes on its way.
  return (ir_is(array, IR_TABULATE) || (ir_is(array, IR_REDUCE) && runs_on_device(array->region))) &&
         !ir_node_contains(array->node, is_check) && !ir_node_contains(array->node, is_pinned);
}

static const formula *element_of(reader *r, ir_value *array, formulas indices, scope *in);

static const formula *inlined(reader *r, const ir_value *array, formulas indices, scope *outer) {
  const ir_region *body = array->node->regions[0];
  int rank = array->node->attr.rank;
  scope *inner = scope_at(r, body, (formulas){indices.items, rank, 0}, outer);
  ir_value *yield = body->yields.items[array->index];
  return yield->rank ? element_of(r, yield, (formulas){indices.items + rank, indices.count - rank, 0}, inner)
                     : formula_of(r, yield, inner);
}

static const formula *element_of(reader *r, ir_value *array, formulas indices, scope *in) {
  if (runs_on_device(array->region)) return can_inline(array) ? inlined(r, array, indices, scope_of(array, in)) : NULL;
  if (!r->is_factor && array->region == r->root->parent && can_inline(array)) {
    const formula *made = inlined(r, array, indices, NULL);
    if (made && made->follows & (BY_SCORE | BY_ROW)) {
      PUSH(r->job, r->inlined, array->node);
      return made;
    }
  }
  formula read = {FORMULA_READ, .type = array->type, .value = array, .count = indices.count};
  memcpy(read.operands, indices.items, (size_t)indices.count * sizeof(formula *));
  return make_formula(r, read);
}

// The one scalar operation of a REDUCE over one axis that starts from `start`, or IR_OP_COUNT. MAX may go through f32.
static ir_op combination(const ir_node *node, double start) {
  if (node->op != IR_REDUCE || node->attr.rank != 1 || node->args.count != 2 || runs_on_device(ir_arg(node, 0)->region))
    return IR_OP_COUNT;
  const ir_value *neutral = ir_arg(node, 1), *made = node->regions[1]->yields.items[0];
  if (!ir_is_const(neutral) || !ir_is_float(neutral->type) ||
      ir_word_float(neutral->type, ir_const_word(neutral)) != start)
    return IR_OP_COUNT;
  if (!ir_is(made, IR_CAST) || !ir_is(ir_arg(made->node, 0), IR_MAX)) return ir_plain_operator(node->regions[1], 0);
  ir_values both = ir_arg(made->node, 0)->node->args;
  for (int i = 0; i < 2; i++)
    if (!ir_is(both.items[i], IR_CAST) || ir_arg(both.items[i]->node, 0) != node->regions[1]->params.items[i])
      return IR_OP_COUNT;
  return IR_MAX;
}

bool sums_products(const ir_node *node) {
  return combination(node, 0) == IR_ADD && ir_is(node->regions[0]->yields.items[0], IR_MUL);
}

const formula *factor_of(reader *r, ir_value *value, scope *in) {
  bool was_factor = r->is_factor;
  r->is_factor = true;
  const formula *found = formula_of(r, value, in);
  r->is_factor = was_factor;
  return found && !(found->follows & (BY_SCORE | BY_ROW | BY_TOTAL)) ? found : NULL;
}

static const formula *score_of(reader *r, const ir_node *node, scope *in) {
  if (!sums_products(node)) return NULL;
  scope *turn = scope_at(r, node->regions[0], (formulas){(const formula *[]){index_formula(r, BY_DEPTH)}, 1, 0}, in);
  const ir_node *product = node->regions[0]->yields.items[0]->node;
  const formula *a = factor_of(r, ir_arg(product, 0), turn), *b = factor_of(r, ir_arg(product, 1), turn);
  if (!a || !b || !((a->follows ^ b->follows) & BY_KEY)) return NULL;
  return make_formula(r, (formula){FORMULA_SCORE, .type = a->type, .value = ir_arg(node, 0), .count = 2,
                                   .operands = {a->follows & BY_KEY ? b : a, a->follows & BY_KEY ? a : b}});
}

// One that is made for each j must be a score, and any other goes over j.
static const formula *reduction_of(reader *r, const ir_node *node, scope *in) {
  if (r->is_factor) return NULL;
  for (const scope *around = in; around; around = around->outer)
    for (int i = 0; i < around->indices.count; i++)
      if (around->indices.items[i]->follows & BY_KEY) return score_of(r, node, in);
  bool is_greatest = combination(node, -INFINITY) == IR_MAX;
  if ((!is_greatest && combination(node, 0) != IR_ADD) || ir_arg(node, 0) != r->keys) return NULL;
  scope *turn = scope_at(r, node->regions[0], (formulas){(const formula *[]){index_formula(r, BY_KEY)}, 1, 0}, in);
  const formula *term = formula_of(r, node->regions[0]->yields.items[0], turn);
  if (!term || !(term->follows & BY_SCORE)) return NULL;
  return make_formula(
      r, (formula){is_greatest ? FORMULA_GREATEST : FORMULA_SUM, .type = term->type, .count = 1, .operands = {term}});
}

static const formula *result_of(reader *r, ir_value *value, scope *in) {
  const ir_node *node = value->node;
  if (node->op == IR_REDUCE) return reduction_of(r, node, in);
  if (node->op != IR_IF && node->op != IR_INDEX && !ir_is_scalar_op(node->op)) return NULL;
  ir_values given = ir_rest(node->args, node->op == IR_INDEX);
  if (node->op == IR_IF)
    given =
        ir_join(r->job, given,
                IR_VALUES(node->regions[0]->yields.items[value->index], node->regions[1]->yields.items[value->index]));
  const formula *operands[IR_MAX_RANK] = {0};
  for (int i = 0; i < given.count; i++)
    if (!(operands[i] = formula_of(r, given.items[i], in))) return NULL;
  if (node->op == IR_INDEX) return element_of(r, ir_arg(node, 0), (formulas){operands, given.count, 0}, in);
  return operation(r, node->op == IR_IF ? IR_SELECT : node->op, value->type, operands);
}

const formula *formula_of(reader *r, ir_value *value, scope *in) {
  if (!runs_on_device(value->region))
    return make_formula(r, (formula){FORMULA_HOST, .type = value->type, .value = value});
  in = scope_of(value, in);
  if (!in) return NULL;
  if (!value->node) return in->indices.items[value->index];
  int at = ir_find(in->known, value);
  if (at >= 0) return in->found.items[at];
  const formula *found = r->steps++ < MOST_STEPS ? result_of(r, value, in) : NULL;
  if (found) know_formula(r, in, value, found);
  return found;
}
