// The one pass on a CPU. A task takes a band of rows at a time: first their own totals, and then, while they are in its
// cache, their part of each column's.
#include "opt/fuse/both_ways.h"

enum { BAND = 8, LEAST_BANDS = 4, MOST_BANDS = 64 }; // rows; and of those in a task

ir_value *bands_pay(ir_builder *b, const opt_target *target, const pairing *p, ir_value *height, ir_value *width) {
  enum { CACHE_BYTES = 1 << 20, LEAST_WIDTH = 64 };
  int64_t workers = target->workers, bytes = ir_type_size(p->matrix->type);
  ir_value *tests[][2] = {
      {ir_number(b, IR_F64, (workers + 2) * CACHE_BYTES / bytes), ir_binary(b, IR_MUL, height, width)},
      {ir_number(b, IR_F64, workers * BAND * LEAST_BANDS), height},
      {ir_number(b, IR_F64, LEAST_WIDTH), width},
      {width, ir_number(b, IR_F64, CACHE_BYTES / BAND / bytes)}};
  ir_value *holds = ir_bool(b, true);
  for (size_t i = 0; i < COUNT_OF(tests); i++)
    holds = ir_binary(b, IR_AND, holds, ir_binary(b, IR_LE, tests[i][0], tests[i][1]));
  return holds;
}

static ir_values values_of_row(ir_rewriter *r, const pairing *p, ir_value *row) {
  if (p->moves_whole) return ir_inline(r, p->rows->regions[0], IR_VALUES(row));
  ir_bind(r, index_of(p->rows), row);
  ir_copy_node(r, p->along);
  return ir_get_all(r, p->along->results);
}

// The columns' totals with the terms of the band from row `top` on, whose values are `own`.
static ir_values add_band(ir_rewriter *r, pairing *p, ir_values totals, ir_value *top, const ir_values own[BAND]) {
  ir_builder *b = r->b;
  ir_region *body = ir_open_indexed(b, 1);
  ir_values sums = ir_index_each(b, totals, body->params);
  ir_bind(r, index_of(p->columns), body->params.items[0]);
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

void run_bands(const optimiser *o, ir_rewriter *r, pairing *p) {
  ir_builder *b = r->b;
  ir_value *height = ir_get(r, ir_arg(p->down, 0));
  ir_value *bands = ir_binary(b, IR_DIV, height, ir_int(b, (int64_t)4 * BAND * o->target->workers));
  bands = ir_binary(b, IR_MIN, ir_binary(b, IR_MAX, bands, ir_int(b, LEAST_BANDS)), ir_int(b, MOST_BANDS));
  ir_value *share = ir_binary(b, IR_MUL, bands, ir_int(b, BAND)), *tasks = ir_binary(b, IR_CDIV, height, share);
  ir_region *body = ir_open_indexed(b, 1);
  ir_close(b, run_task(r, p, ir_binary(b, IR_MUL, body->params.items[0], share), share));
  b->at = p->columns->at;
  ir_values made = ir_parallel(b, IR_TABULATE, IR_VALUES(tasks), IR_NONE, body, NULL, IR_REARRANGED | IR_SEPARATE);
  b->region->last->attr.schedule = "bands";
  p->left = ir_binary(b, IR_REM, height, ir_int(b, BAND));
  p->of_tasks = ir_slice(made, 0, p->down->results.count);
  for (int i = p->of_tasks.count; i < made.count; i++)
    PUSH(b->job, p->of_rows, ir_reshape(b, made.items[i], IR_VALUES(height)));
  if (p->moves_whole) ir_bind_all(r, p->rows->results, p->of_rows);
}
