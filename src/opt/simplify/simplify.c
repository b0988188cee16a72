// Clears the way for fusion: one name for equal sizes, short loops unrolled, nested maps made one.
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "analysis/uses.h"
#include "opt/passes.h"
#include "opt/simplify/nests.h"

enum {
  MOST_ROUNDS = 8,
  MOST_UNROLLED_TURNS = 32,
  MOST_TAPS = 9,
  MOST_WRITTEN_OUT = MOST_TAPS * MOST_TAPS,
  MOST_UNROLLED_NODES = 600,
  TINY_ARRAY = 32,  // inside a kernel, a map or a reduction this short is written out, and its array needs no memory
  TINY_WORK = 1000, // if that costs no more than this
  FEW_SUMS = 4,     // a map of so few reductions is written out too, so that they merge
};

typedef struct simplifier {
  const uses *uses;
  bool unrolls, regroups_floats;
  const ir_node *joined; // a branch that has been built with the one before it
} simplifier;

static bool is_parameter(const ir_value *value) { return !value->node && !value->region->parent; }

// A CHECK of the function's body that a parameter equals another, or a constant, may as well come first. After that
// the two are one value everywhere, in the parameters' sizes too.
static void unify_sizes(ir_rewriter *r) {
  ir_values old = r->from->body->params, params = r->b->function->body->params;
  IR_EACH_NODE(node, r->from->body) {
    if (node->op == IR_PRINT || ir_contains(node->regions[0], ir_has_effect)) break;
    ir_check_kind kind = (ir_check_kind)node->attr.kind;
    if (node->op != IR_CHECK || (kind != IR_CHECK_SIZE && kind != IR_CHECK_REQUIRES) || !ir_is(ir_arg(node, 0), IR_EQ))
      continue;
    bool known = true;
    ir_values sides = ir_arg(node, 0)->node->args, needs = ir_join(r->b->job, sides, ir_rest(node->args, 1));
    for (int i = 0; i < needs.count; i++)
      known = known && (is_parameter(needs.items[i]) || ir_is_const(needs.items[i]));
    if (!known || sides.items[0]->type != IR_I64) continue;
    ir_value *kept = ir_get(r, sides.items[0]), *lost = ir_get(r, sides.items[1]);
    r->b->at = node->at;
    ir_check(r->b, kind, ir_binary(r->b, IR_EQ, kept, lost), node->attr.text, ir_get_all(r, ir_rest(needs, 2)));
    if (ir_is_const(lost) || (!ir_is_const(kept) && lost->index < kept->index)) {
      ir_value *other = kept;
      kept = lost;
      lost = other;
    }
    for (int i = 0; i < old.count; i++) {
      if (r->map[old.items[i]->id] == lost) ir_bind(r, old.items[i], kept);
      for (int axis = 0; axis < params.items[i]->rank; axis++)
        if (params.items[i]->sizes[axis] == lost) params.items[i]->sizes[axis] = kept;
    }
  }
}

// Whether it is anything but a map that reads arrays at its own indices, or the scalar work around one.
static bool stops_unrolling(const ir_node *node) {
  if (node->op == IR_INDEX)
    for (int i = 1; i < node->args.count; i++) {
      const ir_value *index = ir_arg(node, i);
      if (index->node || index->region->owner == NULL || index->region->owner->op != IR_TABULATE) return true;
    }
  return node->op != IR_TABULATE && (is_loop(node) || is_launch(node) || is_pinned(node) || node->op == IR_UPDATE);
}

static bool is_tabulate(const ir_node *node) { return node->op == IR_TABULATE; }

// The turns of a short loop of element-wise steps fuse once they are written out, and those of a very short one in
// a map read at constant offsets.
static bool unroll_steps(ir_rewriter *r, const ir_node *loop) {
  const ir_region *body = loop->regions[0];
  int64_t turns = ir_trip_count(ir_get_all(r, ir_slice(loop->args, 0, 3)));
  if (turns < 0 || turns > MOST_UNROLLED_TURNS || !ir_equals(body->yields.items[0], 1) ||
      turns * count_nodes(body) > MOST_UNROLLED_NODES)
    return false;
  bool steps = makes_array(loop) && ir_contains(body, is_tabulate) && !ir_contains(body, stops_unrolling);
  bool taps = turns <= MOST_TAPS && !loop->attr.flags && runs_on_device(loop->parent) && !ir_contains(body, is_loop) &&
              !ir_contains(body, is_pinned);
  if (!steps && !taps) return false;
  ir_unroll(r, loop, turns);
  return true;
}

// Whether it is a map inside a kernel whose rows are short lists, such as points in space, and are only read.
static bool makes_short_lists(const uses *u, const ir_node *node) {
  if (node->op != IR_TABULATE || node->results.count != 1 || !runs_on_device(node->parent)) return false;
  const ir_value *row = node->regions[0]->yields.items[0];
  use_list list = u->of[ir_result(node, 0)->id];
  for (int i = 0; i < list.count; i++)
    if (!list.items[i].node || list.items[i].node->op != IR_INDEX) return false;
  return ir_is(row, IR_LITERAL) && row->node->args.count > 0 && row->node->args.count <= FEW_SUMS;
}

// Makes an array of each place in the lists, which can be fused, and a view that chooses among them.
static void split_lists(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  ir_region *body = ir_open_indexed(b, node->attr.rank);
  ir_inline(r, node->regions[0], body->params);
  ir_close(b, ir_get_all(r, node->regions[0]->yields.items[0]->node->args));
  b->at = node->at;
  ir_values columns = ir_parallel(b, IR_TABULATE, ir_get_all(r, ir_space(node)), IR_NONE, body, NULL, 0);
  body = ir_open_indexed(b, node->attr.rank + 1);
  ir_value *chosen = NULL, *place = body->params.items[node->attr.rank];
  for (int k = 0; k < columns.count; k++) {
    ir_value *element = ir_index(b, columns.items[k], ir_slice(body->params, 0, node->attr.rank));
    chosen = k ? ir_select(b, ir_binary(b, IR_EQ, place, ir_int(b, k)), element, chosen) : element;
  }
  ir_close(b, IR_VALUES(chosen));
  ir_values sizes = ir_get_all(r, ir_sizes(ir_result(node, 0)));
  ir_bind_all(r, node->results, ir_parallel(b, IR_TABULATE, sizes, IR_NONE, body, NULL, 0));
}

static bool is_short_loop_result(const ir_value *row) {
  int64_t count = constant_count(ir_sizes(row));
  return row->rank == 1 && ir_is(row, IR_FOR) && count > 0 && count <= FEW_SUMS;
}

// A short row that a loop adds up, such as a force, is yielded as a list of its elements. The loop can then carry
// those.
static bool list_rows(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  const ir_region *old = node->regions[0];
  if (node->op != IR_TABULATE || old->yields.count != 1 || !is_short_loop_result(old->yields.items[0]) ||
      !r->live_value[ir_result(node, 0)->id])
    return false;
  ir_value *row = ir_inline(r, old, ir_open_indexed(b, node->attr.rank)->params).items[0];
  ir_values elements = {0};
  while (elements.count < constant_count(ir_sizes(old->yields.items[0])))
    PUSH(b->job, elements, ir_index(b, row, IR_VALUES(ir_int(b, elements.count))));
  ir_region *body = ir_close(b, IR_VALUES(ir_literal(b, row->type, elements)));
  ir_bind_all(r, node->results,
              ir_parallel(b, IR_TABULATE, ir_get_all(r, ir_space(node)), IR_NONE, body, NULL, node->attr.flags));
  return true;
}

static bool all_results_live(const ir_rewriter *r, const ir_node *node) {
  for (int i = 0; i < node->results.count; i++)
    if (!r->live_value[ir_result(node, i)->id]) return false;
  return true;
}

// A matrix that is made in the kernel is fused first, which several readers would prevent.
static bool is_few_sums(job *j, const ir_node *node, int64_t count) {
  if (node->op != IR_TABULATE || count > FEW_SUMS || count * count_nodes(node->regions[0]) > MOST_UNROLLED_NODES ||
      ir_contains(node->regions[0], is_pinned))
    return false;
  IR_EACH_NODE(inner, node->regions[0]) {
    if (ir_node_contains(inner, is_loop) && (inner->op != IR_REDUCE || ir_contains(inner->regions[0], is_loop)))
      return false;
  }
  ir_values captured = ir_captures(j, node);
  for (int i = 0; i < captured.count; i++)
    if (captured.items[i]->rank > 1 && runs_on_device(captured.items[i]->region)) return false;
  return true;
}

// Whether the reduction goes over a small window, as nested loops of taps do.
static bool are_taps(const ir_node *node) {
  int64_t count = constant_count(ir_space(node));
  for (int axis = 0; axis < node->attr.rank; axis++)
    if (ir_const_word(ir_arg(node, axis)).i > MOST_TAPS) return false;
  return count <= MOST_WRITTEN_OUT && count * count_nodes(node->regions[0]) <= MOST_UNROLLED_NODES &&
         !ir_contains(node->regions[0], is_loop);
}

static bool is_tiny(ir_rewriter *r, const ir_node *node) {
  int64_t count = constant_count(ir_space(node));
  if (count > 0 && node->op == IR_REDUCE && !makes_array(node) && runs_on_device(node->parent) &&
      all_results_live(r, node) && are_taps(node))
    return true;
  return count > 0 && count <= TINY_ARRAY && !yields_arrays(node) && runs_on_device(node->parent) &&
         all_results_live(r, node) &&
         (count * region_cost(node->regions[0]) <= TINY_WORK || is_few_sums(r->b->job, node, count));
}

// Combines the terms by the reference's tree of neighbours.
static void write_out(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  int count = (int)constant_count(ir_space(node)), totals = node->args.count - node->attr.rank;
  ir_values space = ir_get_all(r, ir_space(node)), turns[MOST_WRITTEN_OUT] = {{0}};
  for (int i = 0; i < count; i++) turns[i] = ir_inline(r, node->regions[0], ir_unflatten(b, space, ir_int(b, i)));
  for (int member = totals; member < node->results.count; member++) {
    ir_values elements = {0};
    for (int i = 0; i < count; i++) PUSH(b->job, elements, turns[i].items[member]);
    ir_bind(r, ir_result(node, member), ir_reshape(b, ir_literal(b, ir_result(node, member)->type, elements), space));
  }
  if (!totals) return;
  for (int step = 1; step < count; step *= 2)
    for (int i = 0; i + step < count; i += 2 * step) {
      ir_values pair = ir_join(b->job, ir_slice(turns[i], 0, totals), ir_slice(turns[i + step], 0, totals));
      turns[i] = ir_inline_operator(r, node, pair);
    }
  ir_bind_all(r, ir_slice(node->results, 0, totals), turns[0]);
}

// Reading through a RESHAPE leaves it unused, unless the array is changed later.
static bool index_through(ir_rewriter *r, const ir_node *node) {
  const ir_value *array = ir_arg(node, 0);
  if (!ir_is(array, IR_RESHAPE)) return false;
  use_list list = ((const simplifier *)r->data)->uses->of[array->id];
  for (int i = 0; i < list.count; i++)
    if (is_consuming(&list.items[i], array)) return false;
  const ir_value *source = ir_arg(array->node, 0);
  if (!is_parameter(source) && !ir_is(source, IR_TABULATE) && !ir_is(source, IR_LITERAL)) return false;
  ir_values indices = ir_reindex(r->b, ir_get_all(r, ir_sizes(array)), ir_get_all(r, ir_sizes(source)),
                                 ir_get_all(r, ir_rest(node->args, 1)));
  ir_bind(r, ir_result(node, 0), ir_index(r->b, ir_get(r, source), indices));
  return true;
}

static bool may_fail(const ir_node *node) { return is_check(node) || makes_array(node); }

static bool does_more_than_read(const ir_node *node) { return !ir_is_scalar_op(node->op) && node->op != IR_INDEX; }

static bool only_reads(const ir_rewriter *r, const ir_node *node) {
  return node && node->op == IR_IF && r->live_node[node->id] && !makes_array(node) &&
         !ir_contains(node->regions[0], does_more_than_read) && !ir_contains(node->regions[1], does_more_than_read);
}

// Neighbours with one condition become one branch, so that a tuple's members are read at one place.
static bool join_branches(ir_rewriter *r, simplifier *s, const ir_node *node) {
  const ir_node *next = node->next;
  if (node == s->joined) {
    s->joined = NULL;
    return true;
  }
  if (!only_reads(r, node) || !only_reads(r, next) || ir_arg(node, 0) != ir_arg(next, 0)) return false;
  for (int i = 0; i < node->results.count; i++)
    if (used_inside(s->uses, ir_result(node, i), next)) return false;
  job *j = r->b->job;
  ir_region *sides[2];
  for (int slot = 0; slot < 2; slot++) {
    ir_open_branch(r->b);
    ir_values first = ir_compact(j, ir_inline(r, node->regions[slot], IR_NONE));
    sides[slot] = ir_close(r->b, ir_join(j, first, ir_compact(j, ir_inline(r, next->regions[slot], IR_NONE))));
  }
  ir_bind_live(r, ir_join(j, node->results, next->results),
               ir_if(r->b, ir_get(r, ir_arg(node, 0)), sides[0], sides[1]));
  s->joined = next;
  return true;
}

static bool says_divisible(const ir_value *condition, ir_values operands) {
  const ir_node *node = condition->node;
  if (ir_is(condition, IR_AND))
    return says_divisible(ir_arg(node, 0), operands) || says_divisible(ir_arg(node, 1), operands);
  return ir_is(condition, IR_EQ) && ir_equals(ir_arg(node, 1), 0) && ir_is(ir_arg(node, 0), IR_REM) &&
         ir_same_values(ir_arg(node, 0)->node->args, operands);
}

// `x / c * c` is `x` in a branch for `x % c == 0`, as a loop with a step has once it is a map.
static bool undo_division(ir_rewriter *r, const ir_node *product) {
  const ir_value *quotient = ir_arg(product, 0);
  if (!ir_is(quotient, IR_DIV) || quotient->type != IR_I64 || ir_arg(quotient->node, 1) != ir_arg(product, 1))
    return false;
  for (const ir_region *region = product->parent; region->owner; region = region->parent) {
    const ir_node *owner = region->owner;
    if (owner->op != IR_IF || region != owner->regions[0] || !says_divisible(ir_arg(owner, 0), quotient->node->args))
      continue;
    ir_bind(r, ir_result(product, 0), ir_get(r, ir_arg(quotient->node, 0)));
    return true;
  }
  return false;
}

// `(i + 1) * n - i * n` is `n`, as the length of a slice.
static bool cancel_products(ir_rewriter *r, const ir_node *difference) {
  const ir_value *result = ir_result(difference, 0);
  if (result->type != IR_I64 || !ir_is(ir_arg(difference, 1), IR_MUL)) return false;
  affine form = affine_of(result);
  if (!affine_is_outside(form, result->region)) return false;
  ir_bind(r, result, affine_build(r->b, form, r));
  return true;
}

static bool simplify_node(ir_rewriter *r, const ir_node *node) {
  simplifier *s = r->data;
  switch (node->op) {
  case IR_FOR: return s->unrolls && unroll_steps(r, node);
  case IR_MUL: return undo_division(r, node);
  case IR_SUB: return cancel_products(r, node);
  case IR_INDEX: return index_through(r, node);
  case IR_GUARD:
    if (ir_contains(node->regions[0], may_fail)) return false;
    ir_bind(r, ir_result(node, 0), ir_bool(r->b, true));
    ir_bind_all(r, ir_rest(node->results, 1), ir_inline(r, node->regions[0], IR_NONE));
    return true;
  case IR_IF: return join_branches(r, s, node) || sink_branch(r, s->uses, node);
  case IR_PUT: return map_whole_put(r, node);
  case IR_TABULATE:
  case IR_REDUCE:
    if (node->op == IR_REDUCE ? join_reductions(r, s->uses, node, s->regroups_floats) : skip_copy(r, s->uses, node))
      return true;
    if (s->unrolls && is_tiny(r, node))
      write_out(r, node);
    else if (node->op == IR_TABULATE && join_maps(r, s->uses, node))
      return true;
    else if (makes_short_lists(s->uses, node))
      split_lists(r, node);
    else
      return list_rows(r, node);
    return true;
  default: return false;
  }
}

static const ir_function *simplify_all(const optimiser *o, const ir_function *function, bool unrolls) {
  job *j = o->job;
  ir_function *next = NULL;
  for (int round = 0; round < MOST_ROUNDS; round++, function = next) {
    ir_rewriter *r = ir_rewriter_new(ir_begin(j), function);
    r->hook = simplify_node;
    r->data = &(simplifier){find_uses(j, function), unrolls, o->target && !o->target->exact, NULL};
    ir_copy_params(r);
    unify_sizes(r);
    next = ir_finish(r->b, ir_inline(r, function->body, IR_NONE));
    if (next->node_count == function->node_count && next->value_count == function->value_count) break;
  }
  return next;
}

const ir_function *tidy(const optimiser *o, const ir_function *function) { return simplify_all(o, function, false); }

const ir_function *simplify(const optimiser *o, const ir_function *function) { return simplify_all(o, function, true); }
