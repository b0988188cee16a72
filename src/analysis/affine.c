// Finds affine forms and strides.
#include "analysis/affine.h"

// How many nodes of an expression are followed.
enum { FORM_STEPS = 64, DEPENDENCE_STEPS = 400 };

static const affine too_large = {.count = -1};

bool monomial_same(monomial a, monomial b) {
  for (int i = 0; i < MONOMIAL_ATOMS; i++)
    if (a.atoms[i] != b.atoms[i]) return false;
  return true;
}

affine affine_atom(const ir_value *atom) { return (affine){.count = 1, .terms = {{{{atom}}, 1}}}; }

// A monomial without atoms is 1.
static void add_term(affine *sum, monomial of, int64_t factor) {
  if (sum->count < 0 || !factor) return;
  if (!of.atoms[0]) {
    if (__builtin_add_overflow(sum->constant, factor, &sum->constant)) *sum = too_large;
    return;
  }
  for (int i = 0; i < sum->count; i++) {
    if (!monomial_same(sum->terms[i].of, of)) continue;
    if (__builtin_add_overflow(sum->terms[i].factor, factor, &sum->terms[i].factor))
      *sum = too_large;
    else if (!sum->terms[i].factor)
      sum->terms[i] = sum->terms[--sum->count];
    return;
  }
  if (sum->count == AFFINE_TERMS) {
    *sum = too_large;
    return;
  }
  sum->terms[sum->count].of = of;
  sum->terms[sum->count++].factor = factor;
}

static bool multiply_monomials(monomial a, monomial b, monomial *product) {
  *product = (monomial){{0}};
  for (int i = 0, k = 0, at = 0;; at++) {
    const ir_value *left = i < MONOMIAL_ATOMS ? a.atoms[i] : NULL, *right = k < MONOMIAL_ATOMS ? b.atoms[k] : NULL;
    if (!left && !right) return true;
    if (at == MONOMIAL_ATOMS) return false;
    product->atoms[at] = !right || (left && left->id < right->id) ? a.atoms[i++] : b.atoms[k++];
  }
}

// sum + factor * of * form
static void add_multiple(affine *sum, affine form, monomial of, int64_t factor) {
  if (form.count < 0) *sum = too_large;
  for (int i = 0; i <= form.count; i++) {
    monomial product;
    int64_t scaled = 0;
    bool is_constant = i == form.count;
    if (__builtin_mul_overflow(is_constant ? form.constant : form.terms[i].factor, factor, &scaled) ||
        !multiply_monomials(is_constant ? (monomial){{0}} : form.terms[i].of, of, &product))
      *sum = too_large;
    else
      add_term(sum, product, scaled);
  }
}

affine affine_add(affine a, affine b, int64_t factor) {
  add_multiple(&a, b, (monomial){{0}}, factor);
  return a;
}

affine affine_multiply(affine a, affine b) {
  if (b.count < 0) return too_large;
  affine product = affine_add((affine){0}, a, b.constant);
  for (int i = 0; i < b.count; i++) add_multiple(&product, a, b.terms[i].of, b.terms[i].factor);
  return product;
}

static affine form_within(const ir_value *value, int *steps) {
  if (ir_is_const(value)) return (affine){.constant = ir_const_word(value).i};
  const ir_node *node = value->node;
  bool is_ring = node && (node->op == IR_ADD || node->op == IR_SUB || node->op == IR_MUL || node->op == IR_NEG);
  if (!is_ring || --*steps < 0) return affine_atom(value);
  affine first = form_within(ir_arg(node, 0), steps), form;
  if (node->op == IR_NEG)
    form = affine_add((affine){0}, first, -1);
  else if (node->op == IR_MUL)
    form = affine_multiply(first, form_within(ir_arg(node, 1), steps));
  else
    form = affine_add(first, form_within(ir_arg(node, 1), steps), node->op == IR_ADD ? 1 : -1);
  return form.count < 0 ? affine_atom(value) : form;
}

affine affine_of(const ir_value *value) {
  return value->type == IR_I64 ? form_within(value, &(int){FORM_STEPS}) : affine_atom(value);
}

static bool depends_within(const ir_value *value, const ir_value *index, int *steps) {
  if (value == index) return true;
  if (value->region->depth < index->region->depth) return false;
  const ir_node *node = value->node, *owner = value->region->owner;
  if (--*steps < 0) return true;
  // An inner FOR's index counts from its start, and what a loop carries may come from anywhere.
  if (!node && owner && owner->op == IR_FOR && value->index == 0) return depends_within(ir_arg(owner, 0), index, steps);
  if (!node) return owner && !ir_is_parallel(owner->op) && owner->op != IR_LAUNCH;
  for (int i = 0; i < node->args.count; i++)
    if (depends_within(ir_arg(node, i), index, steps)) return true;
  for (int slot = 0; slot < 2 && node->regions[slot]; slot++)
    for (int i = 0; i < node->regions[slot]->yields.count; i++)
      if (depends_within(node->regions[slot]->yields.items[i], index, steps)) return true;
  return false;
}

bool depends_on(const ir_value *value, const ir_value *index) {
  return depends_within(value, index, &(int){DEPENDENCE_STEPS});
}

bool affine_split(affine form, const ir_value *index, affine *slope, affine *rest) {
  *slope = (affine){0};
  *rest = (affine){.constant = form.constant};
  for (int i = 0; i < form.count; i++) {
    monomial others = {{0}};
    int powers = 0;
    for (int k = 0; k < MONOMIAL_ATOMS && form.terms[i].of.atoms[k]; k++) {
      const ir_value *atom = form.terms[i].of.atoms[k];
      if (atom != index && atom->node && depends_on(atom, index)) return false;
      if (atom == index)
        powers++;
      else
        others.atoms[k - powers] = atom;
    }
    if (powers > 1) return false;
    add_term(powers ? slope : rest, others, form.terms[i].factor);
  }
  return form.count >= 0;
}

bool affine_is_outside(affine form, const ir_region *region) {
  for (int i = 0; i < form.count; i++)
    for (int k = 0; k < MONOMIAL_ATOMS && form.terms[i].of.atoms[k]; k++)
      if (ir_within(form.terms[i].of.atoms[k]->region, region)) return false;
  return form.count >= 0;
}

bool mentions(const ir_value *value, const ir_value *index) {
  affine slope, rest;
  return !affine_split(affine_of(value), index, &slope, &rest) || !affine_is(slope, 0);
}

stride stride_of(const ir_value *value, const ir_value *index) {
  affine slope, rest;
  if (!affine_split(affine_of(value), index, &slope, &rest)) return STRIDE_IRREGULAR;
  if (affine_is(slope, 0)) return depends_on(value, index) ? STRIDE_IRREGULAR : STRIDE_NONE;
  return affine_is(slope, 1) || affine_is(slope, -1) ? STRIDE_UNIT : STRIDE_REGULAR;
}

stride read_stride(const ir_node *read, const ir_value *index) {
  stride most = STRIDE_NONE;
  for (int i = 1; i < read->args.count; i++) {
    stride found = stride_of(ir_arg(read, i), index);
    if (found == STRIDE_UNIT && i < read->args.count - 1) found = STRIDE_REGULAR;
    if (found > most) most = found;
  }
  return most;
}

bool reads_down_columns(const ir_node *map, const ir_node *reduction) {
  const ir_value *column = map->regions[0]->params.items[map->attr.rank - 1];
  const ir_value *turn = reduction->regions[0]->params.items[0];
  bool found = false;
  IR_EACH_NODE(node, reduction->regions[0]) {
    if (node->op != IR_INDEX || read_stride(node, column) == STRIDE_NONE) continue;
    if (read_stride(node, turn) == STRIDE_UNIT) return false;
    found = found ||
            (is_linear_in(ir_arg(node, node->args.count - 1), column) && read_stride(node, turn) == STRIDE_REGULAR);
  }
  return found;
}
