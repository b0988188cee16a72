// Finds the chains of chain.h.
#include <math.h>

#include "analysis/traits.h"
#include "ir/build.h"
#include "opt/schedule/chain_formulas.h"

// The scope of one element of the root, through the maps whose rows it is made of.
static scope *element_scope(reader *r, chain *c) {
  scope *in = NULL;
  for (const ir_node *map = c->root;; map = map->regions[0]->yields.items[0]->node) {
    if (!map || map->op != IR_TABULATE ||
        (in && (map->parent != in->region || !ir_same_values(in->region->yields, map->results))))
      return NULL;
    formulas indices = {0};
    for (int axis = 0; axis < map->attr.rank; axis++) {
      if (runs_on_device(ir_arg(map, axis)->region)) return NULL;
      PUSH(r->job, indices, index_formula(r, 1U << c->sizes.count));
      PUSH(r->job, c->sizes, ir_arg(map, axis));
    }
    in = scope_at(r, map->regions[0], indices, in);
    if (!yields_arrays(map)) return in;
  }
}

static bool is_number(const formula *f, double number) {
  while (is_operation(f, IR_CAST) && ir_is_half(f->operands[0]->type) && f->type == IR_F32) f = f->operands[0];
  return f->kind == FORMULA_HOST && ir_is_const(f->value) && ir_word_float(f->type, ir_const_word(f->value)) == number;
}

// The weight before it is divided by its row's sum.
static const formula *without_division(const formula *weight) {
  for (int side = 0; side < 2 && (is_operation(weight, IR_MUL) || (!side && is_operation(weight, IR_DIV))); side++) {
    const formula *part = weight->operands[side], *sum = weight->operands[!side];
    if (weight->op == IR_MUL)
      sum = is_operation(sum, IR_DIV) && is_number(sum->operands[0], 1) ? sum->operands[1] : part;
    if (sum->kind == FORMULA_SUM && sum->operands[0] == part) return part;
  }
  return weight;
}

static const formula *softmax_argument(const formula *weight) {
  const formula *gap = is_operation(weight, IR_EXP) ? weight->operands[0] : weight;
  bool fits = gap != weight && is_operation(gap, IR_SUB) && gap->operands[1]->kind == FORMULA_GREATEST &&
              gap->operands[1]->operands[0] == gap->operands[0];
  return fits ? gap->operands[0] : NULL;
}

typedef struct closure {
  bool *seen;
  const formula *x, *weight; // of which a row may have its greatest, and its sum
  const formula *score;
  ir_values arrays;
  job *job;
} closure;

// Whether it has at most one score, and needs nothing else of a row.
static bool is_within(closure *s, const formula *f) {
  if (s->seen[f->id]) return true;
  s->seen[f->id] = true;
  if (f->kind == FORMULA_GREATEST || f->kind == FORMULA_SUM)
    return f->operands[0] == (f->kind == FORMULA_SUM ? s->weight : s->x);
  if (f->kind == FORMULA_SCORE && s->score) return false;
  if (f->kind == FORMULA_SCORE) s->score = f;
  if (f->kind == FORMULA_READ) PUSH(s->job, s->arrays, f->value);
  for (int i = 0; i < f->count; i++)
    if (!is_within(s, f->operands[i])) return false;
  return true;
}

static bool is_linear(const formula *f, unsigned in, int depth) {
  if (!(f->follows & in) || f->kind == FORMULA_INDEX) return !(f->follows & BY_SCORE);
  if (f->kind != FORMULA_SCALAR || f->type != IR_I64 || !depth) return false;
  bool scales = f->op == IR_MUL && !(f->operands[0]->follows & in && f->operands[1]->follows & in);
  return (scales || f->op == IR_ADD || f->op == IR_SUB) && is_linear(f->operands[0], in, depth - 1) &&
         is_linear(f->operands[1], in, depth - 1);
}

// Adds to the masks the comparisons that hold if the condition is `truth`. Gives whether that is all that it says.
static bool add_masks(reader *r, chain *c, const formula *condition, bool truth) {
  enum { DEEPEST = 8, MOST_MASKS = 8 };
  if (c->masks.count == MOST_MASKS) return false;
  if (is_operation(condition, truth ? IR_AND : IR_OR)) {
    bool is_whole = add_masks(r, c, condition->operands[0], truth);
    return add_masks(r, c, condition->operands[1], truth) && is_whole;
  }
  if ((!is_operation(condition, IR_LT) && !is_operation(condition, IR_LE)) || condition->operands[0]->type != IR_I64)
    return false;
  for (int i = 0; i < 2; i++)
    if (!is_linear(condition->operands[i], c->row | BY_KEY, DEEPEST)) return false;
  PUSH(r->job, c->masks, truth ? condition : scalar_formula(r, IR_NOT, IR_BOOL, condition, NULL, NULL));
  return true;
}

static void find_masks(reader *r, chain *c) {
  double none = c->rescales ? -INFINITY : 0;
  while (is_operation(c->x, IR_SELECT)) {
    bool truth = is_number(c->x->operands[2], none);
    if (!(truth || is_number(c->x->operands[1], none)) || !add_masks(r, c, c->x->operands[0], truth)) return;
    c->x = c->x->operands[truth ? 1 : 2];
  }
}

static bool choose_groups(chain *c) {
  const formula *query = c->score->operands[0], *key = c->score->operands[1];
  unsigned rows = query->follows & ALL_AXES & ~(key->follows | c->value->follows);
  c->row = rows ? 1U << (31 - __builtin_clz(rows)) : 0;
  c->columns = c->value->follows & ALL_AXES & ~c->x->follows;
  return c->row && c->columns;
}

static bool is_among(chain_nodes nodes, const ir_node *node) {
  for (int i = 0; i < nodes.count; i++)
    if (nodes.items[i] == node) return true;
  return false;
}

// The inlined maps that the root needs, directly or not, but the formulas do not read.
static void find_sunk(reader *r, const ir_node *node, ir_values read, chain_nodes *found) {
  ir_values captured = ir_captures(r->job, node);
  for (int i = 0; i < captured.count; i++) {
    const ir_node *maker = captured.items[i]->node;
    if (!is_among(r->inlined, maker) || is_among(*found, maker) || ir_find(read, captured.items[i]) >= 0) continue;
    PUSH(r->job, *found, maker);
    find_sunk(r, maker, read, found);
  }
}

// Whether nothing else needs those maps, so that leaving them out is a gain.
static bool sink_maps(reader *r, const uses *u, chain *c, ir_values read) {
  chain_nodes found = {0};
  find_sunk(r, c->root, read, &found);
  IR_EACH_NODE(node, c->root->parent) {
    if (!is_among(found, node)) continue;
    PUSH(r->job, c->sunk, node);
    for (int i = 0; i < node->results.count; i++) {
      use_list list = u->of[ir_result(node, i)->id];
      if (ir_find(read, ir_result(node, i)) >= 0) return false;
      for (const use *site = list.items; site != END_OF(list); site++) {
        const ir_node *user = site->node ? site->node : site->region->owner;
        while (user && user->parent != node->parent) user = user->parent->owner;
        if (user != c->root && !is_among(found, user)) return false;
      }
    }
  }
  return true;
}

// With the sum's factor number `side` as its weight.
static bool describe(reader *r, const uses *u, chain *c, const ir_node *sum, int side, scope *element) {
  const ir_node *product = sum->regions[0]->yields.items[0]->node;
  ir_type type = ir_result(sum, 0)->type;
  scope *turn = scope_at(r, sum->regions[0], (formulas){(const formula *[]){index_formula(r, BY_KEY)}, 1, 0}, element);
  const formula *divided = formula_of(r, ir_arg(product, side), turn),
                *weight = divided ? without_division(divided) : NULL;
  c->x = weight && c->rescales ? softmax_argument(weight) : weight;
  if (!c->x || (c->x->follows & (BY_SCORE | BY_ROW)) != BY_SCORE ||
      !(c->value = factor_of(r, ir_arg(product, !side), turn)))
    return false;
  c->normalises = weight != divided;
  c->rounded = converted_from(ir_arg(product, side));
  know_formula(r, element, ir_result(sum, 0),
               make_formula(r, (formula){FORMULA_TOTAL, .type = type, .follows = BY_TOTAL}));
  for (int i = 0; i < element->region->yields.count; i++)
    PUSH(r->job, c->results, formula_of(r, element->region->yields.items[i], element));
  closure s = {NEW_ARRAY(r->job, bool, r->all.count), c->rescales ? c->x : NULL, weight, .job = r->job};
  for (int i = 0; i < c->results.count; i++)
    if (!c->results.items[i] || !is_within(&s, c->results.items[i])) return false;
  if (!is_within(&s, c->x) || !is_within(&s, c->value) || !(c->score = s.score) || c->score->type != type ||
      c->x->type != type)
    return false;
  if (!choose_groups(c)) return false;
  find_masks(r, c);
  c->formula_count = r->all.count;
  return sink_maps(r, u, c, s.arrays);
}

const chain *chain_ending_in(job *j, const uses *u, const ir_node *root, bool rescales) {
  if (root->op != IR_TABULATE || !root->results.count || !ir_node_contains(root, sums_products) ||
      ir_node_contains(root, is_check) || ir_node_contains(root, is_pinned))
    return NULL;
  for (int side = 0; side < 2; side++) {
    reader r = {j, root, .is_loose = rescales};
    chain c = {root, .rescales = rescales};
    scope *element = element_scope(&r, &c);
    const ir_node *sum = NULL;
    for (const ir_node *node = element ? element->region->first : NULL; node; node = node->next)
      if (sums_products(node)) sum = node;
    if (!sum) return NULL;
    r.keys = c.keys = ir_arg(sum, 0);
    if (describe(&r, u, &c, sum, side, element)) return job_copy(j, &c, 1, sizeof c);
  }
  return NULL;
}
