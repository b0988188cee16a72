// Reverse mode's two sweeps, and the rules of the nodes that have no regions. reverse.h tells the method.
#include "opt/derive/reverse.h"

#include "analysis/uses.h"

// In a replay nothing prints, and an assert is only a check, so that it may be left out with the rest.
static bool copy_quietly(ir_rewriter *r, const ir_node *node) {
  const reverser *d = r->data;
  if (node->op == IR_CALL && !rule_of(node) && !d->is_nested) {
    ir_bind(r, ir_result(node, 0), ir_get(r, ir_arg(node, 0)));
    return true;
  }
  if (!d->is_replay) return false;
  if (node->op == IR_CALL) {
    ir_copy_node(r, node);
    r->b->region->last->attr.kind = true;
    return true;
  }
  if (node->op != IR_CHECK || node->attr.kind != IR_CHECK_ASSERT) return node->op == IR_PRINT;
  ir_values args = ir_get_all(r, node->args);
  if (!ir_is(ir_arg(node, 0), IR_CALL))
    ir_check(r->b, IR_CHECK_REQUIRES, args.items[0], node->attr.text, ir_rest(args, 1));
  return true;
}

static void forward_node(reverser *d, const ir_node *node) {
  d->b->at = node->at;
  bool has_reverse = has_active(d->active, node->results);
  if (has_reverse && node->op == IR_IF)
    forward_if(d, node);
  else if (has_reverse && node->op == IR_TABULATE)
    forward_map(d, node);
  else if (has_reverse && (node->op == IR_FOR || node->op == IR_WHILE))
    forward_loop(d, node);
  else
    ir_visit(d->r, node);
}

ir_values results_and_residuals(reverser *d, const ir_node *node) {
  ir_values picked = {0};
  for (int i = 0; i < node->results.count; i++)
    if (!d->patched[ir_result(node, i)->id]) PUSH(d->job, picked, ir_result(node, i));
  for (int i = 0; i < d->residuals[node->id].count; i++) PUSH(d->job, picked, NULL);
  return picked;
}

// A saved array's sizes are equal to the old one's, but have lost their names, by which a loop sees that they stay.
static ir_value *with_own_sizes(reverser *d, const ir_value *old, ir_value *saved) {
  ir_values shape = shape_of(d, old);
  return ir_same_values(shape, ir_sizes(saved)) ? saved : block_of(d->b, saved, IR_NONE, shape);
}

static void take_saved(reverser *d, const ir_node *node, ir_values picked, ir_values saved) {
  ir_values *residuals = &d->residuals[node->id];
  for (int i = 0, next = 0; i < picked.count; i++)
    if (picked.items[i])
      ir_bind(d->r, picked.items[i], with_own_sizes(d, picked.items[i], saved.items[i]));
    else
      residuals->items[next++] = saved.items[i];
}

ir_values sweep_forward(reverser *d, const ir_region *region, saving saves, const ir_values *saved) {
  position outer = d->b->at;
  ir_values found = {0};
  IR_EACH_NODE(node, region) {
    forward_node(d, node);
    ir_values picked = saves && node->op != IR_CONST ? saves(d, node) : IR_NONE;
    int first = found.count;
    for (int i = 0, next = 0; i < picked.count; i++)
      PUSH(d->job, found, picked.items[i] ? ir_get(d->r, picked.items[i]) : d->residuals[node->id].items[next++]);
    if (saved) take_saved(d, node, picked, ir_rest(*saved, first));
  }
  d->b->at = outer;
  return found;
}

static ir_value *either(ir_builder *b, ir_value *x, ir_value *y) {
  if (!x || !y || x == ir_unary(b, IR_NOT, y)) return NULL;
  return ir_binary(b, IR_OR, x, y);
}

static gated gated_sum(ir_builder *b, gated x, gated y) {
  if (x.when == y.when) return (gated){ir_binary(b, IR_ADD, x.value, y.value), x.when};
  ir_value *sum = ir_binary(b, IR_ADD, ungated(b, x), ungated(b, y));
  return (gated){sum, either(b, x.when, y.when)};
}

void add_term(reverser *d, const ir_value *old, term t, bool has_gaps) {
  if (!is_active(d, old)) return;
  if (!old->rank) {
    add_adjoint(d, old, (adjoint){.sum = {t.value, NULL}, .has_gaps = has_gaps});
    return;
  }
  adjoint *a = adjoint_of(d, old);
  PUSH(d->job, a->terms, t);
  a->has_gaps |= has_gaps;
}

void add_adjoint(reverser *d, const ir_value *old, adjoint more) {
  if (!is_active(d, old)) return;
  adjoint *a = adjoint_of(d, old);
  a->has_gaps |= more.has_gaps;
  for (int i = 0; i < more.terms.count; i++) PUSH(d->job, a->terms, more.terms.items[i]);
  if (!more.sum.value) return;
  if (!a->sum.value)
    a->sum = more.sum;
  else if (old->rank)
    PUSH(d->job, a->terms, term_of_array(d->b, more.sum.value));
  else
    a->sum = gated_sum(d->b, a->sum, more.sum);
}

adjoint take_adjoint(reverser *d, const ir_value *old) {
  adjoint a = *adjoint_of(d, old);
  *adjoint_of(d, old) = (adjoint){0};
  if (!a.terms.count) return a;
  bool has_gaps = a.has_gaps;
  ir_value *sum = add_up_terms(d, old->type, shape_of(d, old), &a, &has_gaps);
  return (adjoint){.sum = {sum, NULL}, .has_gaps = has_gaps};
}

ir_value *take_value(reverser *d, const ir_value *old) {
  gated sum = take_adjoint(d, old).sum;
  return sum.value ? ungated(d->b, sum) : derive_zeros(d->b, old->type, shape_of(d, old));
}

ir_values active_captures(reverser *d, const ir_node *node) {
  ir_values all = ir_captures(d->job, node), captured = {0};
  for (int i = 0; i < all.count; i++)
    if (is_active(d, all.items[i])) PUSH(d->job, captured, all.items[i]);
  return captured;
}

adjoint *set_aside(reverser *d, ir_values old) {
  adjoint *kept = NEW_ARRAY(d->job, adjoint, old.count);
  for (int i = 0; i < old.count; i++) {
    kept[i] = *adjoint_of(d, old.items[i]);
    *adjoint_of(d, old.items[i]) = (adjoint){0};
  }
  return kept;
}

void restore_adjoints(reverser *d, ir_values old, const adjoint *kept) {
  for (int i = 0; i < old.count; i++) *adjoint_of(d, old.items[i]) = kept[i];
}

bool is_at_home(const ir_value *old, const ir_node *node) {
  for (const ir_region *region = node->parent; region != old->region; region = region->parent)
    if (ir_is_parallel(region->owner->op)) return false;
  return true;
}

// Zero times infinity is zero where the zero is a gap. Only a NaN is replaced, so that higher derivatives stay right.
static ir_value *without_stray_nan(ir_builder *b, ir_value *is_gap, ir_value *product) {
  ir_value *is_stray = ir_binary(b, IR_AND, is_gap, ir_unary(b, IR_ISNAN, product));
  return ir_select(b, is_stray, ir_number(b, product->type, 0), product);
}

static ir_value *is_zero(ir_builder *b, ir_value *x) { return ir_binary(b, IR_EQ, x, ir_number(b, x->type, 0)); }

static void reverse_scalar(reverser *d, const ir_node *node) {
  ir_builder *b = d->b;
  adjoint seed = take_adjoint(d, ir_result(node, 0));
  ir_values args = ir_get_all(d->r, node->args);
  for (int i = 0; i < args.count; i++) {
    if (!is_active(d, ir_arg(node, i))) continue;
    gated part = times_partial(b, node->op, args, ir_get(d->r, ir_result(node, 0)), i, seed.sum.value);
    if (seed.has_gaps && is_singular(node, i))
      part.value = without_stray_nan(b, is_zero(b, seed.sum.value), part.value);
    part.value = ir_cast(b, args.items[i]->type, part.value);
    if (seed.sum.when) part.when = part.when ? ir_binary(b, IR_AND, seed.sum.when, part.when) : seed.sum.when;
    add_adjoint(d, ir_arg(node, i), (adjoint){.sum = part, .has_gaps = seed.has_gaps});
  }
}

static void reverse_call(reverser *d, const ir_node *node) {
  ir_builder *b = d->b;
  const derive_rule *rule = rule_of(node);
  if (!rule) {
    add_adjoint(d, ir_arg(node, 1), *adjoint_of(d, ir_result(node, 0)));
    *adjoint_of(d, ir_result(node, 0)) = (adjoint){0};
    return;
  }
  ir_values args = ir_get_all(d->r, node->args), cotangents = {0}, wanted = {0};
  ir_value *is_gap = ir_bool(b, true);
  bool has_gaps = false;
  for (int i = 0; i < node->results.count; i++) {
    adjoint seed = take_adjoint(d, ir_result(node, i));
    ir_value *cotangent = seed.sum.value ? ungated(b, seed.sum) : NULL;
    PUSH(d->job, cotangents, cotangent);
    has_gaps |= seed.has_gaps || seed.sum.when;
    if (cotangent) is_gap = ir_binary(b, IR_AND, is_gap, cotangent->rank ? ir_bool(b, false) : is_zero(b, cotangent));
  }
  for (int i = 0; i < args.count; i++) PUSH(d->job, wanted, is_active(d, ir_arg(node, i)) ? args.items[i] : NULL);
  ir_values parts = rule->reverse(rule, b, args, ir_get_all(d->r, node->results), cotangents, wanted);
  b->at = node->at;
  for (int i = 0; i < args.count; i++) {
    ir_value *part = wanted.items[i] ? parts.items[i] : NULL;
    if (part && has_gaps && !part->rank) part = without_stray_nan(b, is_gap, part);
    add_adjoint(d, ir_arg(node, i), (adjoint){.sum = {part, NULL}, .has_gaps = has_gaps});
  }
}

static ir_value *reverse_reshape(reverser *d, const ir_node *node, ir_value *cotangent) {
  ir_builder *b = d->b;
  ir_values shape = shape_of(d, ir_arg(node, 0));
  ir_value *used = ir_product(b, ir_sizes(cotangent));
  if (used == ir_product(b, shape)) return ir_reshape(b, cotangent, shape);
  // It may have taken only the first elements.
  ir_value *flat = ir_reshape(b, cotangent, IR_VALUES(used));
  ir_value *place = ir_flatten(b, shape, ir_open_indexed(b, shape.count)->params);
  return close_map(b, shape, ir_index_if(b, ir_binary(b, IR_LT, place, used), flat, IR_VALUES(place)));
}

// What an UPDATE adds to the element that was there, or NULL.
static const ir_value *increment_of(const ir_node *update) {
  const ir_value *element = ir_arg(update, update->args.count - 1);
  for (int side = 0; side < 2 && ir_is(element, IR_ADD); side++) {
    const ir_value *old = ir_arg(element->node, side);
    if (ir_is(old, IR_INDEX) && ir_same_values(old->node->args, ir_slice(update->args, 0, update->args.count - 1)))
      return ir_arg(element->node, !side);
  }
  return NULL;
}

static void reverse_update(reverser *d, const ir_node *node, adjoint seed) {
  ir_values at = ir_get_all(d->r, ir_slice(node->args, 1, node->args.count - 1));
  ir_value *whole = seed.sum.value;
  const ir_value *increment = increment_of(node);
  seed.sum.value = ir_index(d->b, whole, at);
  add_adjoint(d, increment ? increment : ir_arg(node, node->args.count - 1), seed);
  if (!increment && !is_output_write(d, node)) whole = ir_update(d->b, whole, at, ir_number(d->b, whole->type, 0));
  add_adjoint(d, ir_arg(node, 0), (adjoint){.sum = {whole, NULL}, .has_gaps = seed.has_gaps || !increment});
}

static void reverse_access(reverser *d, const ir_node *node) {
  ir_builder *b = d->b;
  ir_values args = ir_get_all(d->r, node->args);
  adjoint seed = take_adjoint(d, ir_result(node, 0));
  ir_value *cotangent = ungated(b, seed.sum);
  int last = args.count - 1;
  if (node->op == IR_INDEX) {
    add_term(d, ir_arg(node, 0), (term){.indices = ir_rest(args, 1), .value = cotangent},
             seed.has_gaps || seed.sum.when);
  } else if (node->op == IR_LITERAL) {
    for (int i = 0; i <= last; i++) {
      seed.sum.value = ir_index(b, cotangent, IR_VALUES(ir_int(b, i)));
      add_adjoint(d, ir_arg(node, i), seed);
    }
  } else if (node->op == IR_RESHAPE) {
    seed.sum.value = reverse_reshape(d, node, cotangent);
    add_adjoint(d, ir_arg(node, 0), seed);
  } else {
    reverse_update(d, node, seed);
  }
}

static bool has_adjoint(reverser *d, ir_values old) {
  for (int i = 0; i < old.count; i++)
    if (adjoint_of(d, old.items[i])->sum.value || adjoint_of(d, old.items[i])->terms.count) return true;
  return false;
}

void sweep_back(reverser *d, const ir_region *region) {
  LIST(const ir_node *) nodes = {0};
  IR_EACH_NODE(node, region) PUSH(d->job, nodes, node);
  position outer = d->b->at;
  bool was_replay = d->is_replay;
  d->is_replay = true;
  while (nodes.count) {
    const ir_node *node = nodes.items[--nodes.count];
    if (!has_adjoint(d, node->results)) continue;
    d->b->at = node->at;
    if (ir_is_scalar_op(node->op))
      reverse_scalar(d, node);
    else if (ir_is_parallel(node->op))
      reverse_parallel(d, node);
    else if (node->op == IR_IF)
      reverse_if(d, node);
    else if (node->op == IR_FOR || node->op == IR_WHILE)
      reverse_loop(d, node);
    else
      (node->op == IR_CALL ? reverse_call : reverse_access)(d, node);
  }
  d->is_replay = was_replay;
  d->b->at = outer;
}

const ir_function *reverse_mode(job *j, const problem *given) {
  problem p = *given;
  const ir_function *function = p.function = isolate_reads(j, given->function);
  ir_values variables = variables_of(&p), seeds = ir_rest(function->body->yields, p.result_count);
  reverser *d = NEW(j, reverser);
  *d = (reverser){.job = j,
                  .b = ir_begin(j),
                  .active = find_activity(j, function, function->body, variables, results_of(&p)),
                  .uses = find_uses(j, function),
                  .patched = find_patched(j, function),
                  .adjoints = NEW_ARRAY(j, adjoint, function->value_count),
                  .residuals = NEW_ARRAY(j, ir_values, function->node_count),
                  .plans = NEW_ARRAY(j, struct tape_plan *, function->node_count),
                  .is_nested = p.is_nested};
  d->r = faithful_rewriter(d->b, function);
  d->r->hook = copy_quietly;
  d->r->data = d;
  ir_copy_params(d->r);
  sweep_forward(d, function->body, NULL, NULL);
  ir_values results = ir_get_all(d->r, results_of(&p));
  if (function->body->last) d->b->at = function->body->last->at;
  for (int i = 0; i < p.result_count; i++)
    add_adjoint(d, results_of(&p).items[i], (adjoint){.sum = {ir_get(d->r, seeds.items[i]), NULL}});
  sweep_back(d, function->body);
  for (int i = 0; i < variables.count; i++) PUSH(j, results, take_value(d, variables.items[i]));
  return ir_finish(d->b, results);
}
