// Floating-point contraction: `a * b + c` becomes `fma(a, b, c)`. Hone decides this itself, once, and the devices'
// compilers are told not to. If they did, a value that fusion computes in two kernels could be rounded in only one.
//
// A product is fused only if nothing can see it rounded. Its one use must be a sum, and so must that of every other
// product with the same formula, as in `sqrt(x * c - minimum(x * c))`.
#include "analysis/traits.h"
#include "analysis/uses.h"
#include "base/hash.h"
#include "opt/passes.h"

typedef struct contractor {
  job *job;
  const uses *uses;
  uint64_t *formulas; // by value
  uint64_t *rounded;  // an open-addressed set of formulas; no formula is 0
  uint64_t mask;
} contractor;

static bool is_product(const ir_value *value) { return ir_is(value, IR_MUL) && ir_is_float(value->type); }
static bool is_sum(const ir_node *node) { return node->op == IR_ADD || node->op == IR_SUB; }

static uint64_t formula_of(const contractor *c, const ir_value *value) {
  return c->formulas[value->id] ? c->formulas[value->id] : hash_mix(1, (uint64_t)value->id) | 1;
}

// How a value is computed, whatever the indices: all elements of an array have one formula.
static uint64_t find_formula(const contractor *c, const ir_node *node, int result) {
  if (node->op == IR_INDEX || node->op == IR_RESHAPE) return formula_of(c, ir_arg(node, 0));
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a TABULATE has a body
  if (node->op == IR_TABULATE) return formula_of(c, node->regions[0]->yields.items[result]);
  if (!ir_is_scalar_op(node->op)) return 0;
  uint64_t operands = 0;
  for (int i = 0; i < node->args.count; i++)
    if (ir_is_float(ir_arg(node, i)->type)) operands += hash_mix(0, formula_of(c, ir_arg(node, i)));
  return hash_mix(operands, node->op) | 1;
}

static uint64_t *slot_of(const contractor *c, uint64_t formula) {
  uint64_t at = formula >> 1 & c->mask;
  while (c->rounded[at] && c->rounded[at] != formula) at = (at + 1) & c->mask;
  return &c->rounded[at];
}

static const use *sole_use(const contractor *c, const ir_value *value) {
  return c->uses->of[value->id].count == 1 ? c->uses->of[value->id].items : NULL;
}

// Whether the value is only a term of a reduction's plain sum, perhaps behind a condition.
static bool is_term(const contractor *c, const ir_value *value) {
  const use *site = sole_use(c, value);
  if (!site) return false;
  if (site->node) return site->node->op == IR_SELECT && is_term(c, ir_result(site->node, 0));
  const ir_node *owner = site->region->owner;
  int index = ir_find(site->region->yields, value);
  if (owner && owner->op == IR_IF) return is_term(c, ir_result(owner, index));
  return owner && owner->op == IR_REDUCE && site->region == owner->regions[0] &&
         index < owner->regions[1]->yields.count && ir_plain_operator(owner->regions[1], index) == IR_ADD;
}

static bool is_only_added(const contractor *c, const ir_value *product) {
  const use *site = sole_use(c, product);
  if (!site || !site->node || !is_sum(site->node)) return is_term(c, product);
  // `x[i] * c - x[j] * c` must be 0 where the elements are equal.
  return site->node->op == IR_ADD || formula_of(c, ir_arg(site->node, 0)) != formula_of(c, ir_arg(site->node, 1));
}

static void find_formulas(contractor *c, const ir_region *region, ir_values *products) {
  IR_EACH_NODE(node, region) {
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) find_formulas(c, node->regions[slot], products);
    for (int i = 0; i < node->results.count; i++) c->formulas[ir_result(node, i)->id] = find_formula(c, node, i);
    if (node->op == IR_MUL && is_product(ir_result(node, 0))) PUSH(c->job, *products, ir_result(node, 0));
  }
}

// One that does not change with the loop around its sum is cheaper to compute once.
static bool fuses(const contractor *c, const ir_value *value) {
  if (!is_product(value) || !sole_use(c, value) || *slot_of(c, formula_of(c, value))) return false;
  for (const ir_region *region = sole_use(c, value)->region; region != value->region; region = region->parent)
    if (region->repeats) return false;
  return true;
}

static bool fuse_product(ir_rewriter *r, const ir_node *node) {
  const contractor *c = r->data;
  ir_builder *b = r->b;
  if (node->op == IR_MUL && fuses(c, ir_result(node, 0)) && is_term(c, ir_result(node, 0))) {
    ir_bind(r, ir_result(node, 0), ir_term_product(b, ir_get(r, ir_arg(node, 0)), ir_get(r, ir_arg(node, 1))));
    return true;
  }
  for (int side = 1; side >= 0 && is_sum(node); side--) {
    if (!fuses(c, ir_arg(node, side))) continue;
    ir_values factors = ir_get_all(r, ir_arg(node, side)->node->args);
    ir_value *first = factors.items[0], *addend = ir_get(r, ir_arg(node, !side));
    if (node->op == IR_SUB && side) first = ir_unary(b, IR_NEG, first);
    if (node->op == IR_SUB && !side) addend = ir_unary(b, IR_NEG, addend);
    ir_bind(r, ir_result(node, 0), ir_scalar(b, IR_FMA, first->type, IR_VALUES(first, factors.items[1], addend)));
    return true;
  }
  return false;
}

const ir_function *fuse_products(const optimiser *o, const ir_function *function) {
  job *j = o->job;
  contractor c = {j, find_uses(j, function), NEW_ARRAY(j, uint64_t, function->value_count), NULL, 1};
  ir_values products = {0};
  find_formulas(&c, function->body, &products);
  if (!products.count) return function;
  while (c.mask < 2 * (uint64_t)products.count) c.mask = 2 * c.mask + 1;
  c.rounded = NEW_ARRAY(j, uint64_t, c.mask + 1);
  for (int i = 0; i < products.count; i++) {
    uint64_t formula = formula_of(&c, products.items[i]);
    if (c.uses->of[products.items[i]->id].count && !is_only_added(&c, products.items[i]))
      *slot_of(&c, formula) = formula;
  }
  return ir_transform(j, ir_transform(j, function, fuse_product, &c), NULL, NULL);
}
