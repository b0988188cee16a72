// The schedule of a map around a reduction whose term combines two sides, each of which ignores some of the map's axes:
// products, convolutions and tables of distances. The axes fall into three groups, read off the accesses: those that
// only the left side follows (rows), those that only the right one does (columns), and the rest (batches). Each side is
// then computed once for a whole tile of results, and a thread keeps several totals in registers.
//
// Tiles compute terms that the program would not, so a read behind a condition first tests its own bounds.
#include "opt/schedule/task.h"

enum { MOST_SIDE_BYTES = 16, MOST_TOTAL_BYTES = 16, MOST_NODES = 400, DEEPEST = 64, MOST_CONDITIONS = 8 };

// What a value depends on: a bit for each of the map's axes, and these.
enum dependence {
  AXES = (1 << IR_MAX_RANK) - 1,
  KNOWN = AXES + 1,
  TURN = KNOWN << 1,
  READS = KNOWN << 2, // memory, at a place that follows the turn
  UNFIT = KNOWN << 3,
  SEEN = KNOWN << 4,
};

typedef struct condition {
  ir_value *value;
  bool truth;
} condition;

typedef struct conditions {
  condition all[MOST_CONDITIONS];
  int count;
} conditions;

typedef struct contraction {
  const task *t;
  const ir_node *reduce;
  unsigned *dependences; // by value
  ir_values reads;       // those that follow the turn
  ir_values checks;      // the conditions of the CHECKs among them
  unsigned groups[2];    // the axes of rows, and of columns
  ir_values sides[2];    // the largest parts of the term that are free of columns, and of rows
  conditions wanted;     // of the branches that the reduction is in
  // A masked product is that of a side which is zero there. That is wrong only if the other is no finite number, and
  // then the total is NaN, so its element is computed again as it was written.
  conditions masks;
  ir_value *product;
  const char *objection;
  // While an operand is being built:
  ir_value **values; // by value
  int *stamps, stamp;
} contraction;

static unsigned dependence_of(contraction *c, ir_value *value, int depth) {
  const task *t = c->t;
  if (is_outside(t, value)) return KNOWN;
  unsigned *found = &c->dependences[value->id], all = KNOWN;
  if (*found) return *found;
  const ir_node *node = value->node;
  if (!node) return value->region == t->node->regions[0] ? 1U << value->index : TURN;
  if (!depth || value->rank || (!ir_is_scalar_op(node->op) && node->op != IR_INDEX && node->op != IR_IF)) return UNFIT;
  for (int i = 0; i < node->args.count; i++) all |= dependence_of(c, ir_arg(node, i), depth - 1);
  for (int slot = 0; slot < 2 && node->op == IR_IF; slot++)
    all |= ir_contains(node->regions[slot], is_check)
               ? UNFIT
               : dependence_of(c, node->regions[slot]->yields.items[value->index], depth - 1);
  if (node->op == IR_INDEX) PUSH(t->r->b->job, c->reads, value);
  return *found = all | (node->op == IR_INDEX && all & TURN ? READS : 0);
}

static unsigned needs(contraction *c, ir_value *value) { return dependence_of(c, value, DEEPEST); }
static bool is_mixed(const contraction *c, unsigned found) { return found & c->groups[0] && found & c->groups[1]; }
static int side_of(contraction *c, ir_value *value) { return (needs(c, value) & c->groups[1]) != 0; }

// Whether no read follows both groups, and each group has one to share.
static bool groups_fit(contraction *c) {
  bool shares[2] = {false};
  for (int i = 0; i < c->reads.count + c->checks.count; i++) {
    unsigned found = needs(c, i < c->reads.count ? c->reads.items[i] : c->checks.items[i - c->reads.count]);
    if (is_mixed(c, found)) return false;
    for (int side = 0; side < 2; side++) shares[side] |= found & TURN && found & c->groups[side];
  }
  return shares[0] && shares[1];
}

// Takes the groups that leave the fewest batches. The last of their axes is a column, along which results are stored.
static bool choose_groups(contraction *c) {
  unsigned all = (1U << c->t->space.count) - 1, best[2] = {0};
  for (unsigned rows = 1; rows < all; rows++) {
    for (unsigned columns = rows + 1; columns < all; columns++) {
      c->groups[0] = rows;
      c->groups[1] = columns;
      if (rows & columns || __builtin_popcount(rows | columns) <= __builtin_popcount(best[0] | best[1]) ||
          !groups_fit(c))
        continue;
      best[0] = rows;
      best[1] = columns;
    }
  }
  c->groups[0] = best[0];
  c->groups[1] = best[1];
  return best[0] != 0;
}

static ir_values operands_of(job *j, const ir_value *value) {
  const ir_node *node = value->node;
  if (node->op != IR_IF) return node->args;
  return ir_join(j, node->args,
                 IR_VALUES(node->regions[0]->yields.items[value->index], node->regions[1]->yields.items[value->index]));
}

static void find_sides(contraction *c, ir_value *value) {
  job *j = c->t->r->b->job;
  if (is_outside(c->t, value)) return;
  ir_values *side = &c->sides[side_of(c, value)];
  bool mixes = is_mixed(c, needs(c, value));
  if (!mixes && ir_find(*side, value) < 0) PUSH(j, *side, value);
  if (!mixes || c->dependences[value->id] & SEEN) return;
  c->dependences[value->id] |= SEEN;
  ir_values operands = operands_of(j, value);
  for (int i = 0; i < operands.count; i++) find_sides(c, operands.items[i]);
}

// A negation is free in a term, where it would take room in a side beside its operand.
static ir_values without_negations(job *j, ir_values side) {
  ir_values kept = {0};
  for (int i = 0; i < side.count; i++)
    if (!ir_is(side.items[i], IR_NEG) || ir_find(side, ir_arg(side.items[i]->node, 0)) < 0)
      PUSH(j, kept, side.items[i]);
  return kept;
}

static bool add_mask(contraction *c, ir_value *value, bool truth) {
  if (!is_mixed(c, needs(c, value)) && c->masks.count < MOST_CONDITIONS) {
    c->masks.all[c->masks.count++] = (condition){value, truth};
    return true;
  }
  return ir_is(value, truth ? IR_AND : IR_OR) && add_mask(c, ir_arg(value->node, 0), truth) &&
         add_mask(c, ir_arg(value->node, 1), truth);
}

static bool is_zero(const ir_value *value) {
  return ir_is_const(value) &&
         (ir_is_float(value->type) ? ir_word_float(value->type, ir_const_word(value)) == 0 : ir_equals(value, 0));
}

static bool find_masked_product(contraction *c) {
  ir_value *term = c->reduce->regions[0]->yields.items[0];
  if (c->reduce->results.count != 1 || ir_plain_operator(c->reduce->regions[1], 0) != IR_ADD) return false;
  while (ir_is(term, IR_IF) || ir_is(term, IR_SELECT)) {
    ir_values operands = operands_of(c->t->r->b->job, term);
    bool truth = is_zero(operands.items[2]);
    if (!(truth || is_zero(operands.items[1])) || !add_mask(c, operands.items[0], truth)) return false;
    term = operands.items[truth ? 1 : 2];
  }
  if (!c->masks.count || !ir_is(term, IR_MUL)) return false;
  for (int i = 0; i < 2; i++)
    if (is_mixed(c, needs(c, ir_arg(term->node, i)))) return false;
  if (!is_mixed(c, needs(c, term))) return false;
  for (int i = 0; i < 2; i++) find_sides(c, ir_arg(term->node, i));
  c->product = term;
  return true;
}

static bool object(contraction *c, const char *reason) {
  c->objection = reason;
  return false;
}

// CHECKs are made with the side that they belong to, for every term; so none may be behind a condition.
static bool find_checks(contraction *c) {
  const ir_region *regions[] = {c->t->node->regions[0], c->reduce->regions[0]};
  for (int i = 0; i < 2; i++) {
    for (const ir_node *node = regions[i]->first; node && node->id < c->reduce->id; node = node->next) {
      if (!is_check(node)) continue;
      for (int k = 0; k < node->args.count; k++) PUSH(c->t->r->b->job, c->checks, ir_arg(node, k));
    }
  }
  for (const ir_region *region = c->reduce->parent; region != regions[0]; region = region->parent) {
    if (region->owner->op != IR_IF || c->wanted.count == MOST_CONDITIONS || ir_contains(region, is_check)) return false;
    c->wanted.all[c->wanted.count++] = (condition){ir_arg(region->owner, 0), region == region->owner->regions[0]};
  }
  return true;
}

static bool is_fit(contraction *c, ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (needs(c, values.items[i]) & UNFIT) return false;
  return true;
}

static bool operator_stands_alone(const contraction *c) {
  const ir_region *op = c->reduce->regions[1];
  IR_EACH_NODE(node, op) {
    if (!ir_is_scalar_op(node->op)) return false;
    for (int i = 0; i < node->args.count; i++)
      if (ir_arg(node, i)->region != op && !is_outside(c->t, ir_arg(node, i))) return false;
  }
  return are_outside(c->t, ir_rest(c->reduce->args, c->reduce->attr.rank));
}

static bool analyse(contraction *c) {
  const task *t = c->t;
  const ir_node *reduce = c->reduce;
  if (t->space.count < 2 || makes_array(reduce) || ir_contains(reduce->regions[0], is_loop) ||
      count_nodes(reduce->regions[0]) > MOST_NODES ||
      ir_live_members(t->r, reduce->results, reduce->results).count != reduce->results.count)
    return false;
  c->dependences = NEW_ARRAY(t->r->b->job, unsigned, t->r->from->value_count);
  ir_values terms = reduce->regions[0]->yields;
  if (!find_checks(c) || !is_fit(c, terms) || !is_fit(c, c->checks))
    return object(c, "its terms need a loop or a check behind a condition");
  if (!choose_groups(c)) return false;
  if (!are_outside(t, ir_space(reduce))) return object(c, "the number of terms differs from result to result");
  if (t->target->exact && has_float(reduce->results)) return object(c, "exact mode fixes the order of the terms");
  if (ir_contains(t->node->regions[0], is_pinned)) return object(c, "it prints or asserts");
  if (!operator_stands_alone(c)) return object(c, "its operator is more than arithmetic on its operands");
  for (int i = 0; i < c->wanted.count; i++)
    if (needs(c, c->wanted.all[i].value) & UNFIT) return object(c, "it is behind a condition that needs a loop");
  if (!find_masked_product(c)) {
    c->masks.count = 0;
    for (int i = 0; i < terms.count; i++) find_sides(c, terms.items[i]);
    for (int side = 0; side < 2; side++) c->sides[side] = without_negations(t->r->b->job, c->sides[side]);
  }
  if (!c->sides[0].count || !c->sides[1].count) return false;
  if (bytes_of(c->sides[0]) > MOST_SIDE_BYTES || bytes_of(c->sides[1]) > MOST_SIDE_BYTES ||
      bytes_of(terms) > MOST_TOTAL_BYTES)
    return object(c, "a term has more operands than a tile's registers hold");
  return true;
}

bool contracts(const task *t, const ir_node *reduce) { return analyse(&(contraction){.t = t, .reduce = reduce}); }

// The one loop in the region and its branches, if that is a REDUCE.
static const ir_node *sole_reduction(const task *t, const ir_region *region) {
  const ir_node *node = next_loop(t, region->first);
  if (!node || next_loop(t, node->next)) return NULL;
  if (node->op != IR_IF) return node->op == IR_REDUCE ? node : NULL;
  bool is_first = ir_contains(node->regions[0], is_loop);
  return is_first && ir_contains(node->regions[1], is_loop) ? NULL : sole_reduction(t, node->regions[!is_first]);
}

static bool recognise(contraction *c) {
  c->reduce = yields_arrays(c->t->node) ? NULL : sole_reduction(c->t, c->t->node->regions[0]);
  return c->reduce && analyse(c);
}

const ir_node *contraction_of(const task *t) {
  contraction c = {.t = t};
  return recognise(&c) ? c.reduce : NULL;
}

// The sizes of group 0 or 1, or for 2 of the batches.
static unsigned axes_of(const contraction *c, int group) {
  return group < 2 ? c->groups[group] : ~(c->groups[0] | c->groups[1]);
}

static ir_values members_of(const contraction *c, int group, ir_values by_axis) {
  ir_values chosen = {0};
  for (int axis = 0; axis < by_axis.count; axis++)
    if (axes_of(c, group) >> axis & 1) PUSH(c->t->r->b->job, chosen, by_axis.items[axis]);
  return chosen;
}

static ir_value *size_of_group(const contraction *c, int group) {
  return ir_product(c->t->r->b, members_of(c, group, c->t->space));
}

static void know(contraction *c, ir_values old, ir_values values) {
  for (int i = 0; i < old.count; i++) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no list of values holds a NULL
    c->values[old.items[i]->id] = values.items[i];
    c->stamps[old.items[i]->id] = c->stamp;
  }
}

static void know_group(contraction *c, int group, ir_value *place) {
  know(c, members_of(c, group, c->t->node->regions[0]->params),
       ir_unflatten(c->t->r->b, members_of(c, group, c->t->space), place));
}

// Whether the read is in bounds for all indices and turns, whatever the conditions around it.
static bool is_always_inside(const contraction *c, const ir_node *read) {
  if (!c->checks.count &&
      (read->parent == c->t->node->regions[0] || (read->parent == c->reduce->regions[0] && !c->wanted.count)))
    return true;
  access anywhere = access_of(read, ir_arg(read, 0));
  anywhere.region = c->reduce->regions[0];
  return !c->wanted.count && surely_in_bounds(c->t->s->dependences, anywhere);
}

// The value as straight code: both sides of every branch, and a choice.
static ir_value *evaluate(contraction *c, ir_value *value) {
  ir_builder *b = c->t->r->b;
  if (is_outside(c->t, value)) return ir_get(c->t->r, value);
  if (c->stamps[value->id] == c->stamp) return c->values[value->id];
  const ir_node *node = value->node;
  ir_values old = operands_of(b->job, value), args = ir_list(b->job, old.count);
  for (int i = 0; i < old.count; i++) PUSH(b->job, args, evaluate(c, old.items[i]));
  b->at = node->at;
  ir_value *made = NULL;
  if (node->op == IR_INDEX)
    made = is_always_inside(c, node) ? ir_index(b, args.items[0], ir_rest(args, 1))
                                     : ir_index_if_inside(b, args.items[0], ir_rest(args, 1));
  else if (ir_is_term_product(value))
    made = ir_term_product(b, args.items[0], args.items[1]);
  else
    made = ir_scalar(b, node->op == IR_IF ? IR_SELECT : node->op, value->type, args);
  b->at = c->t->node->at;
  know(c, IR_VALUES(value), IR_VALUES(made));
  return made;
}

static ir_values evaluate_all(contraction *c, ir_values values) {
  ir_values made = {0};
  for (int i = 0; i < values.count; i++) PUSH(c->t->r->b->job, made, evaluate(c, values.items[i]));
  return made;
}

// Whether those of one side hold; of both for -1.
static ir_value *all_hold(contraction *c, const conditions *list, int side) {
  ir_builder *b = c->t->r->b;
  ir_value *all = ir_bool(b, true);
  for (const condition *one = list->all; one < list->all + list->count; one++) {
    if (side >= 0 && side_of(c, one->value) != side) continue;
    ir_value *value = evaluate(c, one->value);
    all = ir_binary(b, IR_AND, all, one->truth ? value : ir_unary(b, IR_NOT, value));
  }
  return all;
}

static void make_checks(contraction *c, int side) {
  const ir_region *regions[] = {c->t->node->regions[0], c->reduce->regions[0]};
  ir_builder *b = c->t->r->b;
  for (int i = 0; i < 2; i++) {
    for (const ir_node *node = regions[i]->first; node && node->id < c->reduce->id; node = node->next) {
      unsigned found = 0;
      for (int k = 0; is_check(node) && k < node->args.count; k++) found |= needs(c, ir_arg(node, k));
      if (!is_check(node) || ((found & c->groups[1]) != 0) != side || is_mixed(c, found)) continue;
      ir_values args = evaluate_all(c, node->args);
      ir_value *holds = args.items[0];
      b->at = node->at;
      ir_check(b, (ir_check_kind)node->attr.kind, holds, node->attr.text, ir_rest(args, 1));
    }
  }
  b->at = c->t->node->at;
}

// (batch, row or column, turn)
static ir_values side_at(contraction *c, int side, ir_values args) {
  ir_builder *b = c->t->r->b;
  c->stamp++;
  know_group(c, 2, args.items[0]);
  know_group(c, side, args.items[1]);
  know(c, c->reduce->regions[0]->params, ir_unflatten(b, ir_get_all(c->t->r, ir_space(c->reduce)), args.items[2]));
  begin_user_code(c->t);
  make_checks(c, side);
  ir_values values = evaluate_all(c, c->sides[side]);
  if (c->product)
    values.items[0] = ir_select(b, all_hold(c, &c->masks, side), values.items[0], ir_number(b, c->product->type, 0));
  return end_user_code(c->t, values);
}

static ir_values call_left(void *data, ir_builder *b, ir_values args) {
  (void)b;
  return side_at(data, 0, args);
}

static ir_values call_right(void *data, ir_builder *b, ir_values args) {
  (void)b;
  return side_at(data, 1, args);
}

// The total with each product of a fused term in turn, such as those of a complex product.
static ir_value *add_products(contraction *c, ir_value *total, ir_value *term) {
  ir_builder *b = c->t->r->b;
  bool is_fused = ir_is(term, IR_FMA);
  if (!(is_fused || ir_is(term, IR_MUL)) || !is_mixed(c, needs(c, term)))
    return ir_binary(b, IR_ADD, total, evaluate(c, term));
  ir_value *rest = is_fused ? add_products(c, total, ir_arg(term->node, 2)) : total;
  return ir_scalar(b, IR_FMA, term->type,
                   IR_VALUES(evaluate(c, ir_arg(term->node, 0)), evaluate(c, ir_arg(term->node, 1)), rest));
}

static bool sums_fused_terms(const contraction *c) {
  for (int i = 0; i < c->reduce->results.count; i++)
    if (!ir_is_float_sum(c->reduce->regions[1], i) || !ir_is(c->reduce->regions[0]->yields.items[i], IR_FMA))
      return false;
  return !c->product && c->t->target->fma;
}

// (totals, left, right) -> totals
static ir_values call_step(void *data, ir_builder *b, ir_values args) {
  contraction *c = data;
  int totals = c->reduce->results.count;
  c->stamp++;
  know(c, ir_join(b->job, c->sides[0], c->sides[1]), ir_rest(args, totals));
  ir_values sums = {0};
  for (int i = 0; i < totals && sums_fused_terms(c); i++)
    PUSH(b->job, sums, add_products(c, args.items[i], c->reduce->regions[0]->yields.items[i]));
  if (sums.count) return sums;
  ir_values terms = evaluate_all(c, c->product ? IR_VALUES(c->product) : c->reduce->regions[0]->yields);
  return ir_inline_operator(c->t->r, c->reduce, ir_join(b->job, ir_slice(args, 0, totals), terms));
}

static void know_element(contraction *c, ir_values place) {
  c->stamp++;
  for (int group = 0; group < 3; group++) know_group(c, group, place.items[(group + 1) % 3]);
}

// (batch, row, column) -> whether the element needs its total
static ir_values call_wanted(void *data, ir_builder *b, ir_values args) {
  contraction *c = data;
  know_element(c, args);
  return ir_join(b->job, IR_VALUES(all_hold(c, &c->wanted, -1)), IR_NONE);
}

// (references, batch, row, column): the element as it was written.
static ir_values call_plain(void *data, ir_builder *b, ir_values args) {
  contraction *c = data;
  int outputs = c->t->outputs.count;
  know_element(c, ir_rest(args, outputs));
  return call_body((void *)c->t, b,
                   ir_join(b->job, ir_slice(args, 0, outputs), evaluate_all(c, c->t->node->regions[0]->params)));
}

typedef struct finished {
  const contraction *c;
  ir_values totals;
} finished;

static bool take_totals(void *data, const ir_node *node) {
  const finished *f = data;
  if (node == f->c->reduce) ir_bind_all(f->c->t->r, node->results, f->totals);
  return node == f->c->reduce;
}

// (references, batch, row, column, totals)
static ir_values call_finish(void *data, ir_builder *b, ir_values args) {
  contraction *c = data;
  override totals = {take_totals, &(finished){c, ir_rest(args, c->t->outputs.count + 3)}, NULL};
  push_override(c->t, &totals);
  call_plain(data, b, args);
  pop_override(c->t);
  return IR_NONE;
}

// Whether it steps over the other part of a complex number, which SIMD lanes do almost as fast.
static bool reads_every_other(const ir_node *read, const ir_value *turn) {
  affine slope, rest;
  return affine_split(affine_of(ir_arg(read, read->args.count - 1)), turn, &slope, &rest) && affine_is(slope, 2);
}

// Whether neighbouring turns of a side are neighbours in memory.
static bool runs_along_turns(contraction *c, int side) {
  const ir_value *turn = c->reduce->regions[0]->params.items[c->reduce->attr.rank - 1];
  for (int i = c->reads.count - 1; i >= 0; i--) {
    unsigned found = needs(c, c->reads.items[i]);
    const ir_node *read = c->reads.items[i]->node;
    if (found & TURN && found & c->groups[side])
      return read_stride(read, turn) == STRIDE_UNIT || (!c->t->target->gpu && reads_every_other(read, turn));
  }
  return false;
}

// Whether the left side is no more than reads at plain places, which a CPU's innermost loop can afford.
static bool is_left_plain(contraction *c) {
  if (c->reduce->attr.rank > 1 || __builtin_popcount(c->groups[0]) > 1 || c->masks.count || c->checks.count ||
      c->wanted.count)
    return false;
  for (int i = 0; i < c->sides[0].count; i++)
    if (!ir_is(c->sides[0].items[i], IR_INDEX) || !is_always_inside(c, c->sides[0].items[i]->node)) return false;
  return runs_along_turns(c, 0);
}

// Whether neighbours along each axis have neighbouring indices, and no mask comes between.
static bool has_plain_axes(const contraction *c) {
  return c->reduce->attr.rank == 1 && !c->masks.count && __builtin_popcount(c->groups[0] | c->groups[1]) == 2;
}

static const char *tiles_file(const task *t) { return t->target->gpu ? "tiles_gpu" : "tiles_cpu"; }
static ir_value *depth_of(const contraction *c) {
  return ir_product(c->t->r->b, ir_get_all(c->t->r, ir_space(c->reduce)));
}

// Ready to build its operands; NULL if the task is none.
static contraction *contraction_for(task *t) {
  job *j = t->r->b->job;
  contraction *c = NEW(j, contraction);
  c->t = t;
  if (!recognise(c)) return NULL;
  c->values = NEW_ARRAY(j, ir_value *, t->r->from->value_count);
  c->stamps = NEW_ARRAY(j, int, t->r->from->value_count);
  return c;
}

// The type in which matrix units can take the factor without changing it, or IR_BOOL.
static ir_type unit_type(const ir_value *factor) {
  if (factor->type == IR_F64 || ir_is(element_origin(factor), IR_TF32)) return factor->type;
  ir_type from = converted_from(factor);
  return (factor->type == IR_F32 && ir_is_half(from)) || (factor->type == IR_I32 && (from == IR_I8 || from == IR_U8))
             ? from
             : IR_BOOL;
}

static bool is_sum_of_products(const contraction *c) {
  const ir_value *term = c->product ? c->product : c->reduce->regions[0]->yields.items[0];
  if (c->reduce->results.count != 1 || ir_plain_operator(c->reduce->regions[1], 0) != IR_ADD || !ir_is(term, IR_MUL))
    return false;
  for (int side = 0; side < 2; side++)
    if (c->sides[side].count != 1 || ir_find(term->node->args, c->sides[side].items[0]) < 0) return false;
  return true;
}

static bool fits_units(const contraction *c) {
  return is_sum_of_products(c) && unit_type(c->sides[0].items[0]) != IR_BOOL &&
         unit_type(c->sides[0].items[0]) == unit_type(c->sides[1].items[0]);
}

static ir_value *factor_sample(const contraction *c) {
  return ir_number(c->t->r->b, unit_type(c->sides[0].items[0]), 0);
}

// The read that gives the side's factors, if its place is linear in the indices; or NULL.
static const ir_node *regular_read(contraction *c, int side) {
  const ir_value *factor = c->sides[side].items[0];
  if (ir_is(factor, IR_CAST) && factor->type != factor_sample(c)->type) factor = ir_arg(factor->node, 0);
  if (factor->type != factor_sample(c)->type) return NULL;
  if (!ir_is(factor, IR_INDEX) || c->checks.count || c->masks.count || !is_outside(c->t, ir_arg(factor->node, 0)) ||
      !is_always_inside(c, factor->node))
    return NULL;
  const ir_region *body = c->t->node->regions[0];
  ir_values indices = ir_join(c->t->r->b->job, body->params, c->reduce->regions[0]->params);
  for (int axis = 1; axis < factor->node->args.count; axis++) {
    affine rest = affine_of(ir_arg(factor->node, axis)), slope;
    for (int i = 0; i < indices.count; i++)
      if (!affine_split(rest, indices.items[i], &slope, &rest) || !affine_is_outside(slope, body)) return NULL;
    if (!affine_is_outside(rest, body)) return NULL;
  }
  return factor->node;
}

// Where the read is in its flat array, when `index` is 1 and all others are 0.
static ir_value *place_at(contraction *c, const ir_node *read, const ir_value *index) {
  ir_builder *b = c->t->r->b;
  ir_values indices = ir_join(b->job, c->t->node->regions[0]->params, c->reduce->regions[0]->params);
  c->stamp++;
  for (int i = 0; i < indices.count; i++)
    know(c, ir_slice(indices, i, i + 1), IR_VALUES(ir_int(b, indices.items[i] == index)));
  return ir_flatten(b, ir_sizes(ir_get(c->t->r, ir_arg(read, 0))), evaluate_all(c, ir_rest(read->args, 1)));
}

// The stride of some axes that are taken as one. Adds to `is_regular` that they have one.
static ir_value *stride_along(contraction *c, const ir_node *read, ir_values indices, ir_values sizes,
                              ir_value **is_regular) {
  ir_builder *b = c->t->r->b;
  ir_value *stride = ir_int(b, 0);
  for (int i = 0; i < indices.count; i++) {
    ir_value *inner = ir_binary(b, IR_SUB, place_at(c, read, indices.items[i]), place_at(c, read, NULL));
    if (i && i < sizes.count)
      *is_regular =
          ir_binary(b, IR_AND, *is_regular, ir_binary(b, IR_EQ, stride, ir_binary(b, IR_MUL, inner, sizes.items[i])));
    stride = inner;
  }
  return stride;
}

// A flat array and the members of a View of the side in it, as std/internal/copies.hone has them; or neither.
typedef struct view {
  ir_values array, members;
} view;

static view view_of(contraction *c, int side) {
  ir_builder *b = c->t->r->b;
  const ir_node *read = regular_read(c, side);
  if (!read) return (view){0};
  ir_values indices = c->t->node->regions[0]->params;
  ir_value *is_regular = ir_bool(b, true), *array = ir_get(c->t->r, ir_arg(read, 0));
  ir_value *apart = stride_along(c, read, members_of(c, 2, indices), members_of(c, 2, c->t->space), &is_regular);
  ir_value *strides[] = {
      stride_along(c, read, members_of(c, side, indices), members_of(c, side, c->t->space), &is_regular),
      stride_along(c, read, c->reduce->regions[0]->params, ir_get_all(c->t->r, ir_space(c->reduce)), &is_regular)};
  bool along_k = runs_along_turns(c, side);
  is_regular = ir_binary(b, IR_AND, is_regular, ir_binary(b, IR_EQ, strides[along_k], ir_int(b, 1)));
  return (view){ir_join(b->job, IR_VALUES(ir_ravel(b, array)), IR_NONE),
                ir_join(b->job, IR_VALUES(place_at(c, read, NULL), apart, strides[!along_k], is_regular), IR_NONE)};
}

// What the schedules of sums of products are all given.
#define SIZES                                                                                                          \
  AS(batches, VALUE(size_of_group(c, 2))), AS(n, VALUE(size_of_group(c, 0))), AS(m, VALUE(size_of_group(c, 1))),       \
      AS(depth, VALUE(depth_of(c))), AS(left_along_k, TRUTH(runs_along_turns(c, 0))),                                  \
      AS(right_along_k, TRUTH(runs_along_turns(c, 1)))
#define WORK                                                                                                           \
  AS(start, ELEMENTS(t->outputs)),                                                                                     \
      AS(neutral, ELEMENTS(ir_get_all(t->r, ir_rest(c->reduce->args, c->reduce->attr.rank)))),                         \
      AS(left, FUNCTION_OF(c, call_left)), AS(right, FUNCTION_OF(c, call_right)),                                      \
      AS(finish, FUNCTION_OF(c, call_finish)), AS(skips, TRUTH(c->wanted.count > 0)),                                  \
      AS(wanted, function_operand(c, call_wanted, true)),                                                              \
      AS(mends, TRUTH(c->product &&ir_is_float(c->product->type))), AS(plain, FUNCTION_OF(c, call_plain))
#define VIEWS                                                                                                          \
  AS(sample, VALUE(factor_sample(c))), AS(left_array, ELEMENTS(left.array)), AS(left_view, ELEMENTS(left.members)),    \
      AS(right_array, ELEMENTS(right.array)), AS(right_view, ELEMENTS(right.members))

static ir_value *suits(task *t, bool on_units) {
  contraction c = {.t = t};
  if (!recognise(&c)) return c.objection && !on_units ? decline(t, c.objection) : NULL;
  if (on_units != (t->target->matrix_units && fits_units(&c))) return NULL;
  return CALL(tiles_file(t), "tiles_pay", VALUE(size_of_group(&c, 0)), VALUE(size_of_group(&c, 1)), VALUE(depth_of(&c)))
      .items[0];
}

ir_value *suits_tiles(task *t) { return suits(t, false); }
ir_value *suits_units(task *t) { return t->target->matrix_units ? suits(t, true) : NULL; }

ir_value *suits_stages(task *t) {
  enum { HOPPER = 90 };
  contraction *c = t->target->matrix_units == HOPPER ? contraction_for(t) : NULL;
  if (!c || !fits_units(c)) return NULL;
  view left = view_of(c, 0), right = view_of(c, 1);
  return CALL("tiles_stages", "stages_pay", SIZES, VIEWS).items[0];
}

ir_values build_stages(task *t) {
  contraction *c = contraction_for(t);
  view left = view_of(c, 0), right = view_of(c, 1);
  task_allocate(t);
  return CALL("tiles_stages", "contract_in_stages", SIZES, VIEWS, WORK);
}

ir_values build_units(task *t) {
  contraction *c = contraction_for(t);
  task_allocate(t);
  return CALL("tiles_units", "contract_on_units", SIZES, AS(sample, VALUE(factor_sample(c))), WORK);
}

ir_values build_tiles(task *t) {
  ir_builder *b = t->r->b;
  contraction *c = contraction_for(t);
  task_allocate(t);
  return CALL(tiles_file(t), "contract", SIZES, WORK, AS(left_sample, ELEMENTS(ir_zeros_like(b, c->sides[0]))),
              AS(right_sample, ELEMENTS(ir_zeros_like(b, c->sides[1]))), AS(left_is_plain, TRUTH(is_left_plain(c))),
              AS(has_plain_axes, TRUTH(has_plain_axes(c))), AS(step, FUNCTION_OF(c, call_step)));
}
