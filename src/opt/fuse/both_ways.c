// On a CPU, makes one pass over a large matrix of the totals along its rows and those down its columns. A task takes a
// band of rows at a time: first their own totals, and then, while they are in its cache, their part of each column's.
//
//   transpose(a) @ sigmoid(a @ w)            a @ x + transpose(a) @ x
#include "analysis/traits.h"
#include "opt/normalise/loops.h"

enum { BAND = 8, LEAST_BANDS = 4, MOST_BANDS = 64 }; // rows; and of those in a task

typedef struct pairing {
  const ir_node *columns, *down; // a map and its REDUCE
  const ir_node *rows, *along;
  // All of the rows' map moves to the columns', which may then read it; or else only its REDUCE, to the first map.
  bool moves_whole;
  const ir_value *matrix;
  ir_values of_rows, of_tasks; // once built: the rows' values, and each task's totals
  ir_value *row;               // whose terms are being built, or NULL
  ir_values own;               // its values
} pairing;

static const ir_value *index_in(const ir_node *node) { return node->regions[0]->params.items[0]; }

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
    if (value == index_in(map) && i >= reduce->args.count) continue;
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
  const ir_value *outer = index_in(reduce->parent->owner), *inner = index_in(reduce);
  IR_EACH_NODE(node, reduce->regions[0]) {
    if (node->op == IR_INDEX && node->args.count == 3 && (!wanted || ir_arg(node, 0) == wanted) &&
        ir_arg(node, 1) == (is_down ? inner : outer) && ir_arg(node, 2) == (is_down ? outer : inner))
      return ir_arg(node, 0);
  }
  return NULL;
}

// Whether nothing needs the rows' map before the columns' does, and those read each row's values only for its own
// terms.
static bool can_wait(const survey *all, const pairing *p) {
  for (int i = 0; i < p->rows->results.count; i++) {
    use_list list = all->uses->of[ir_result(p->rows, i)->id];
    for (const use *site = list.items; site != END_OF(list); site++) {
      if (site->place < all->uses->start[p->columns->id]) return false;
      if (ir_within(site->region, p->down->regions[0]) &&
          (!site->node || site->node->op != IR_INDEX || ir_arg(site->node, 1) != index_in(p->down)))
        return false;
    }
  }
  // Nor may an array that it reads be changed in between, or it would have to be copied.
  for (const ir_node *node = p->rows->next; node != p->columns; node = node->next)
    if (ir_node_contains(node, is_pinned) || (makes_array(node) && node->op != IR_TABULATE && node->op != IR_REDUCE))
      return false;
  return true;
}

static bool pays(const survey *all, const pairing *p) {
  enum { CACHE_BYTES = 1 << 20, LEAST_WIDTH = 64 };
  ir_builder *b = all->forecast->b;
  int64_t workers = all->optimiser->target->workers, bytes = ir_type_size(p->matrix->type);
  estimator about = forecast_for(all, p->columns);
  ir_value *height = estimate_turns(&about, p->down), *width = estimate_turns(&about, p->columns);
  if (!height || !width) return false;
  ir_value *tests[][2] = {
      {ir_number(b, IR_F64, (workers + 2) * CACHE_BYTES / bytes), ir_binary(b, IR_MUL, height, width)},
      {ir_number(b, IR_F64, workers * BAND * LEAST_BANDS), height},
      {ir_number(b, IR_F64, LEAST_WIDTH), width},
      {width, ir_number(b, IR_F64, CACHE_BYTES / BAND / bytes)}};
  ir_value *holds = ir_bool(b, true);
  for (size_t i = 0; i < COUNT_OF(tests); i++)
    holds = ir_binary(b, IR_AND, holds, ir_binary(b, IR_LE, tests[i][0], tests[i][1]));
  return surely(b, holds);
}

static bool find_rows(const survey *all, pairing *p) {
  p->moves_whole = true;
  IR_EACH_NODE(map, p->columns->parent) {
    p->moves_whole = p->moves_whole && map != p->columns;
    if (all->plans[map->id] || !is_plain_map(map) || ir_arg(map, 0) != ir_arg(p->down, 0)) continue;
    p->rows = map;
    IR_EACH_NODE(along, map->regions[0]) {
      p->along = along;
      if (matrix_of(along, false, p->matrix) &&
          (p->moves_whole ? can_wait(all, p) : stands_alone(all, along, p->columns)))
        return true;
    }
  }
  return false;
}

// Each of the four nodes of a pairing has it for its plan.
static bool plan(survey *all, const ir_region *region) {
  bool found = false;
  IR_EACH_NODE(map, region) {
    for (int slot = 0; slot < 2 && map->regions[slot] && !is_parallel(map) && !is_launch(map); slot++)
      if (!(map->attr.flags & IR_INDEPENDENT)) found |= plan(all, map->regions[slot]);
    if (!map->regions[0] || !is_plain_map(map)) continue;
    for (const ir_node *down = map->regions[0]->first; down && !all->plans[map->id]; down = down->next) {
      pairing p = {map, down, .matrix = matrix_of(down, true, NULL)};
      if (!p.matrix || !stands_alone(all, down, map) || !find_rows(all, &p) || !pays(all, &p)) continue;
      pairing *kept = KEEP(all, p);
      all->plans[map->id] = all->plans[down->id] = all->plans[p.rows->id] = kept;
      if (!p.moves_whole) all->plans[p.along->id] = kept;
      found = true;
    }
  }
  return found;
}

static ir_values values_of_row(ir_rewriter *r, const pairing *p, ir_value *row) {
  if (p->moves_whole) return ir_inline(r, p->rows->regions[0], IR_VALUES(row));
  ir_bind(r, index_in(p->rows), row);
  ir_copy_node(r, p->along);
  return ir_get_all(r, p->along->results);
}

// The columns' totals with the terms of the band from row `top` on, whose values are `own`.
static ir_values add_band(ir_rewriter *r, pairing *p, ir_values totals, ir_value *top, const ir_values own[BAND]) {
  ir_builder *b = r->b;
  ir_region *body = ir_open_indexed(b, 1);
  ir_values sums = ir_index_each(b, totals, body->params);
  ir_bind(r, index_in(p->columns), body->params.items[0]);
  for (int k = 0; k < BAND; k++) {
    p->row = ir_binary(b, IR_ADD, top, ir_int(b, k));
    p->own = own[k];
    sums = ir_inline_operator(r, p->down, ir_join(b->job, sums, ir_inline(r, p->down->regions[0], IR_VALUES(p->row))));
  }
  p->row = NULL;
  return ir_parallel(b, IR_TABULATE, ir_sizes(totals.items[0]), IR_NONE, ir_close(b, sums), NULL, 0);
}

// A task's totals, and then its rows' values. A last band that is short repeats the last row, and adds no terms.
static ir_values run_task(ir_rewriter *r, pairing *p, ir_value *first, ir_value *share) {
  ir_builder *b = r->b;
  ir_value *height = ir_get(r, ir_arg(p->down, 0)), *last = ir_binary(b, IR_SUB, height, ir_int(b, 1));
  ir_values made = (p->moves_whole ? p->rows : p->along)->results, own[BAND];
  ir_region *body = ir_open_indexed(b, 1);
  ir_close(b, ir_get_all(r, ir_rest(p->down->args, 1)));
  ir_values starts = ir_join(
      b->job, ir_parallel(b, IR_TABULATE, ir_get_all(r, ir_space(p->columns)), IR_NONE, body, NULL, 0), IR_NONE);
  int count = starts.count;
  for (int i = 0; i < made.count; i++) PUSH(b->job, starts, ir_empty(b, made.items[i]->type, IR_VALUES(share)));
  ir_value *length = ir_binary(b, IR_MIN, share, ir_binary(b, IR_SUB, height, first));
  ir_loop *loop = ir_begin_loop(b, IR_VALUES(ir_int(b, 0), length, ir_int(b, BAND)), IR_LIBRARY);
  for (int i = 0; i < starts.count; i++) ir_carry_sized(b, loop, starts.items[i], ir_sizes(starts.items[i]));
  ir_values totals = ir_slice(loop->carried, 0, count), kept = ir_join(b->job, ir_rest(loop->carried, count), IR_NONE);
  ir_value *top = ir_binary(b, IR_ADD, first, loop->index);
  for (int k = 0; k < BAND; k++)
    own[k] = values_of_row(r, p, ir_binary(b, IR_MIN, ir_binary(b, IR_ADD, top, ir_int(b, k)), last));
  for (int k = 0; k < BAND; k++)
    for (int i = 0; i < kept.count; i++)
      kept.items[i] =
          ir_update(b, kept.items[i], IR_VALUES(ir_binary(b, IR_ADD, loop->index, ir_int(b, k))), own[k].items[i]);
  ir_value *is_whole = ir_binary(b, IR_LE, ir_binary(b, IR_ADD, top, ir_int(b, BAND)), height);
  ir_open_branch(b);
  ir_region *added = ir_close(b, add_band(r, p, totals, top, own));
  ir_open_branch(b);
  totals = ir_if(b, is_whole, added, ir_close(b, totals));
  return ir_end_loop(b, loop, ir_bool(b, true), ir_join(b->job, totals, kept));
}

static void run_tasks(ir_rewriter *r, pairing *p) {
  const survey *all = r->data;
  ir_builder *b = r->b;
  ir_value *height = ir_get(r, ir_arg(p->down, 0));
  ir_value *bands = ir_binary(b, IR_DIV, height, ir_int(b, (int64_t)4 * BAND * all->optimiser->target->workers));
  bands = ir_binary(b, IR_MIN, ir_binary(b, IR_MAX, bands, ir_int(b, LEAST_BANDS)), ir_int(b, MOST_BANDS));
  ir_value *share = ir_binary(b, IR_MUL, bands, ir_int(b, BAND)), *tasks = ir_binary(b, IR_CDIV, height, share);
  ir_region *body = ir_open_indexed(b, 1);
  ir_close(b, run_task(r, p, ir_binary(b, IR_MUL, body->params.items[0], share), share));
  b->at = p->columns->at;
  ir_values made = ir_parallel(b, IR_TABULATE, IR_VALUES(tasks), IR_NONE, body, NULL, IR_REARRANGED | IR_SEPARATE);
  b->region->last->attr.schedule = "bands";
  p->of_tasks = ir_slice(made, 0, p->down->results.count);
  for (int i = p->of_tasks.count; i < made.count; i++)
    PUSH(b->job, p->of_rows, ir_reshape(b, made.items[i], IR_VALUES(height)));
  if (p->moves_whole) ir_bind_all(r, p->rows->results, p->of_rows);
}

// Closes the open region, and reduces so many of its terms as `down` would.
static ir_values total_of(ir_rewriter *r, const pairing *p, ir_value *count, ir_values terms) {
  ir_builder *b = r->b;
  ir_values neutrals = ir_get_all(r, ir_rest(p->down->args, 1));
  ir_region *body = ir_close(b, terms), *op = ir_open_operator(b, neutrals);
  ir_close(b, ir_inline_operator(r, p->down, op->params));
  return ir_parallel(b, IR_REDUCE, IR_VALUES(count), neutrals, body, op, IR_COMMUTES);
}

// Of the tasks' totals, and the terms of the short band.
static ir_values total_of_column(ir_rewriter *r, const pairing *p) {
  ir_builder *b = r->b;
  ir_value *height = ir_get(r, ir_arg(p->down, 0)), *left = ir_binary(b, IR_REM, height, ir_int(b, BAND));
  ir_value *task = ir_open_indexed(b, 1)->params.items[0];
  ir_values most = total_of(r, p, p->of_tasks.items[0]->sizes[0],
                            ir_index_each(b, p->of_tasks, IR_VALUES(task, ir_get(r, index_in(p->columns)))));
  ir_value *first = ir_binary(b, IR_SUB, height, left), *offset = ir_open_indexed(b, 1)->params.items[0];
  ir_values rest =
      total_of(r, p, left, ir_inline(r, p->down->regions[0], IR_VALUES(ir_binary(b, IR_ADD, first, offset))));
  return ir_inline_operator(r, p->down, ir_join(b->job, most, rest));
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
    ir_bind_all(r, node->results, ir_index_each(r->b, p->of_rows, IR_VALUES(ir_get(r, index_in(p->rows)))));
  else if (node == p->columns)
    run_tasks(r, p);
  return node != p->columns && (node != p->rows || p->moves_whole);
}

static bool may_go_down(const ir_node *node) {
  const ir_node *map = node->parent->owner;
  return map && map->op == IR_TABULATE && map->attr.rank == 1 && matrix_of(node, true, NULL);
}

const ir_function *read_both_ways(const optimiser *o, const ir_function *source) {
  if (o->target->gpu || o->target->exact || !o->run->oracle || !ir_contains(source->body, may_go_down)) return source;
  survey *all = survey_of(o, source);
  return plan(all, all->function->body) ? simplify(o, merge_inner(o, tidy(o, carry_out(all, pair_node, all)))) : source;
}
