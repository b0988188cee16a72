// Makes one pass over a large matrix of the totals along its rows and those down its columns.
//
//   transpose(a) @ sigmoid(a @ w)            a @ x + transpose(a) @ x
#include "opt/fuse/both_ways.h"

#include "analysis/affine.h"

static bool is_plain_map(const ir_node *node) {
  return node->op == IR_TABULATE && node->attr.rank == 1 && !yields_arrays(node) &&
         !ir_contains(node->regions[0], is_pinned) && !ir_contains(node->regions[0], makes_array);
}

// Whether it needs nothing of its map but the index, and nothing that comes after the start of `first`.
static bool stands_alone(const survey *all, const ir_node *reduce, const ir_node *first) {
  const ir_node *map = reduce->parent->owner;
  for (const ir_node *node = reduce->parent->first; node != reduce; node = node->next)
    if (is_check(node)) return false;
  for (const ir_node *node = first; node != map; node = node->next)
    if (ir_node_contains(node, is_check) || ir_node_contains(node, is_pinned)) return false;
  ir_values needs = ir_join(all->job, reduce->args, ir_captures(all->job, reduce));
  for (int i = 0; i < needs.count; i++) {
    const ir_value *value = needs.items[i];
    if (value == index_of(map) && i >= reduce->args.count) continue;
    if (!is_before(value, map) ||
        (value->node && !ir_is_const(value) && all->uses->start[value->node->id] >= all->uses->start[first->id]))
      return false;
  }
  return true;
}

// A matrix that the REDUCE reads with these as its row and column, and that is `wanted` unless that is NULL.
static const ir_value *matrix_of(const ir_node *reduce, bool is_down, const ir_value *wanted) {
  if (reduce->op != IR_REDUCE || reduce->attr.rank != 1 || !commutes(reduce) ||
      ir_contains(reduce->regions[0], is_loop))
    return NULL;
  const ir_value *outer = index_of(reduce->parent->owner), *inner = index_of(reduce);
  IR_EACH_NODE(node, reduce->regions[0]) {
    if (node->op == IR_INDEX && (!wanted || ir_arg(node, 0) == wanted) &&
        is_before(ir_arg(node, 0), reduce->parent->owner) &&
        read_stride(node, is_down ? inner : outer) == STRIDE_REGULAR &&
        read_stride(node, is_down ? outer : inner) == STRIDE_UNIT)
      return ir_arg(node, 0);
  }
  return NULL;
}

// Whether nothing needs the rows' map before the columns' does, and those read each row's values only for its own
// terms.
static bool can_wait(const survey *all, pairing *p) {
  for (int i = 0; i < p->rows->results.count; i++) {
    use_list list = all->uses->of[ir_result(p->rows, i)->id];
    for (const use *site = list.items; site != END_OF(list); site++) {
      if (site->place < all->uses->start[p->columns->id]) return false;
      if (!ir_within(site->region, p->down->regions[0])) continue;
      if (!site->node || site->node->op != IR_INDEX || ir_arg(site->node, 1) != index_of(p->down)) return false;
      p->reads_rows = true;
    }
  }
  // Nor may an array that it reads be changed in between, or it would have to be copied.
  for (const ir_node *node = p->rows->next; node != p->columns; node = node->next)
    if (ir_node_contains(node, is_pinned) || (makes_array(node) && node->op != IR_TABULATE && node->op != IR_REDUCE))
      return false;
  return true;
}

static bool pays(const survey *all, const pairing *p) {
  ir_builder *b = all->forecast->b;
  const opt_target *target = all->optimiser->target;
  estimator about = forecast_for(all, p->columns);
  ir_value *height = estimate_turns(&about, p->down), *width = estimate_turns(&about, p->columns);
  return height && width && surely(b, (target->gpu ? stripes_pay : bands_pay)(b, target, p, height, width));
}

static bool find_rows(const survey *all, pairing *p) {
  p->moves_whole = true;
  IR_EACH_NODE(map, p->columns->parent) {
    p->moves_whole = p->moves_whole && map != p->columns;
    if (all->plans[map->id] || !is_plain_map(map) || ir_arg(map, 0) != ir_arg(p->down, 0)) continue;
    p->rows = map;
    IR_EACH_NODE(along, map->regions[0]) {
      p->along = along;
      p->reads_rows = false;
      if (matrix_of(along, false, p->matrix) && ir_arg(along, 0) == ir_arg(p->columns, 0) &&
          (p->moves_whole ? can_wait(all, p) : stands_alone(all, along, p->columns)))
        return true;
    }
  }
  return false;
}

// Each of the nodes of a pairing has it for its plan.
static bool plan(survey *all, const ir_region *region) {
  bool found = false;
  IR_EACH_NODE(map, region) {
    for (int slot = 0; slot < 2 && map->regions[slot] && !is_parallel(map) && !is_launch(map); slot++)
      if (!(map->attr.flags & IR_INDEPENDENT)) found |= plan(all, map->regions[slot]);
    if (!map->regions[0] || !is_plain_map(map)) continue;
    for (const ir_node *down = map->regions[0]->first; down && !all->plans[map->id]; down = down->next) {
      pairing p = {map, down, .matrix = matrix_of(down, true, NULL)};
      if (!p.matrix || !stands_alone(all, down, map)) continue;
      pairing alone = p;
      bool has_rows = find_rows(all, &p) && pays(all, &p);
      if (!has_rows) p = alone;
      if (!has_rows && !(all->optimiser->target->gpu && pays(all, &p))) continue;
      pairing *kept = KEEP(all, p);
      all->plans[map->id] = all->plans[down->id] = kept;
      if (has_rows) all->plans[p.rows->id] = kept;
      if (has_rows && !p.moves_whole) all->plans[p.along->id] = kept;
      found = true;
    }
  }
  return found;
}

ir_values total_like(ir_rewriter *r, const ir_node *reduce, ir_value *count, ir_values terms) {
  ir_builder *b = r->b;
  ir_values neutrals = ir_get_all(r, ir_rest(reduce->args, 1));
  ir_region *body = ir_close(b, terms), *op = ir_copy_operator(r, reduce);
  return ir_parallel(b, IR_REDUCE, IR_VALUES(count), neutrals, body, op, IR_COMMUTES);
}

// Of the tasks' totals, and the terms that are left.
static ir_values total_of_column(ir_rewriter *r, const pairing *p) {
  ir_builder *b = r->b;
  ir_value *task = ir_open_indexed(b, 1)->params.items[0];
  ir_values most = total_like(r, p->down, p->of_tasks.items[0]->sizes[0],
                              ir_index_each(b, p->of_tasks, IR_VALUES(task, ir_get(r, index_of(p->columns)))));
  if (!p->left) return most;
  ir_value *first = ir_binary(b, IR_SUB, ir_get(r, ir_arg(p->down, 0)), p->left);
  ir_value *offset = ir_open_indexed(b, 1)->params.items[0];
  ir_values rest = total_like(r, p->down, p->left,
                              ir_inline(r, p->down->regions[0], IR_VALUES(ir_binary(b, IR_ADD, first, offset))));
  return ir_inline_operator(r, p->down, ir_join(b->job, most, rest));
}

static void make_pass(ir_rewriter *r, const survey *all, pairing *p) {
  bool gpu = all->optimiser->target->gpu;
  (gpu ? run_stripes : run_bands)(all->optimiser, r, p);
  if (!gpu || !p->moves_whole || p->reads_rows) return;
  all->plans[p->along->id] = p;
  ir_copy_node(r, p->rows);
}

static bool pair_node(ir_rewriter *r, const ir_node *node) {
  const survey *all = r->data;
  const ir_node *source = node->op == IR_INDEX ? ir_arg(node, 0)->node : NULL;
  pairing *p = all->plans[(source ? source : node)->id];
  if (!p || (source && !(p->row && source == p->rows))) return false;
  if (source)
    ir_bind_all(r, node->results, ir_slice(p->own, ir_arg(node, 0)->index, ir_arg(node, 0)->index + 1));
  else if (node == p->down)
    ir_bind_all(r, node->results, total_of_column(r, p));
  else if (node == p->along)
    ir_bind_all(r, node->results, ir_index_each(r->b, p->of_rows, IR_VALUES(ir_get(r, index_of(p->rows)))));
  else if (node == p->columns)
    make_pass(r, all, p);
  return node != p->columns && (node != p->rows || p->moves_whole);
}

static bool may_go_down(const ir_node *node) {
  const ir_node *map = node->parent->owner;
  return map && map->op == IR_TABULATE && map->attr.rank == 1 && matrix_of(node, true, NULL);
}

const ir_function *read_both_ways(const optimiser *o, const ir_function *source) {
  if (o->target->exact || !o->run->oracle || !ir_contains(source->body, may_go_down)) return source;
  survey *all = survey_of(o, source);
  return plan(all, all->function->body) ? simplify(o, merge_inner(o, tidy(o, carry_out(all, pair_node, all)))) : source;
}
