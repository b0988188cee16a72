// The one pass on a GPU, by std/internal/both_ways.hone. Only if the columns read the rows' values does a group of
// threads need whole rows; otherwise the rows' totals are made in stripes too.
#include "opt/fuse/both_ways.h"

typedef struct striper {
  ir_rewriter *r;
  pairing *p;
} striper;

static bool is_same_for_all(const ir_node *reduce) {
  const ir_node *map = reduce->parent->owner;
  for (int i = 0; i < reduce->args.count; i++)
    if (!is_before(ir_arg(reduce, i), map)) return false;
  IR_EACH_NODE(node, reduce->regions[1]) {
    for (int i = 0; i < node->args.count; i++)
      if (node->regions[0] || (ir_arg(node, i)->region != reduce->regions[1] && !is_before(ir_arg(node, i), map)))
        return false;
  }
  return true;
}

// A thread has the terms and totals of many columns in its registers.
static bool is_light(const ir_node *reduce) {
  enum { MOST_COST = 60, MOST_TOTAL_BYTES = 8 };
  int64_t bytes = 0;
  for (int i = 0; i < reduce->results.count; i++) bytes += ir_type_size(ir_result(reduce, i)->type);
  return bytes <= MOST_TOTAL_BYTES && is_same_for_all(reduce) && region_cost(reduce->regions[0]) <= MOST_COST &&
         !ir_node_contains(reduce, is_check);
}

static bool is_plain_work(const ir_node *map, const ir_node *reduce) {
  IR_EACH_NODE(node, map->regions[0]) {
    if (ir_node_contains(node, is_check) || (node != reduce && ir_node_contains(node, is_loop))) return false;
  }
  return true;
}

// The estimate of such a size is the size itself.
static bool follows_from_parameters(const ir_value *size, int depth) {
  const ir_node *node = size->node;
  if (!node || ir_is_const(size)) return node || !size->region->parent;
  for (int i = 0; i < node->args.count; i++)
    if (!depth || !follows_from_parameters(ir_arg(node, i), depth - 1)) return false;
  return node->op == IR_ADD || node->op == IR_SUB || node->op == IR_MUL;
}

ir_value *stripes_pay(ir_builder *b, const opt_target *target, const pairing *p, ir_value *height, ir_value *width) {
  enum { CACHE_BYTES_EACH = 1 << 18, LEAST_WIDTH = 32, ITEMS = 16, DEEPEST = 4 };
  if (!target->subgroup || !is_light(p->down) || (p->along && !is_light(p->along)) ||
      (p->moves_whole && !is_plain_work(p->rows, p->along)) ||
      (p->reads_rows && !follows_from_parameters(ir_arg(p->columns, 0), DEEPEST)))
    return ir_bool(b, false);
  int64_t least = (int64_t)target->workers * CACHE_BYTES_EACH / ir_type_size(p->matrix->type);
  int64_t most = p->reads_rows ? ITEMS * (target->max_threads >= 512 ? 512 : 256) : IR_SIZE_LIMIT;
  ir_value *is_large = ir_binary(b, IR_LE, ir_number(b, IR_F64, least), ir_binary(b, IR_MUL, height, width));
  ir_value *is_tall = ir_binary(b, IR_LE, ir_number(b, IR_F64, (int64_t)32 * target->workers), height);
  ir_value *fits = ir_binary(b, IR_AND, ir_binary(b, IR_LE, ir_number(b, IR_F64, LEAST_WIDTH), width),
                             ir_binary(b, IR_LE, width, ir_number(b, IR_F64, most)));
  return ir_binary(b, IR_AND, ir_binary(b, IR_AND, is_large, is_tall), fits);
}

static void enter_row(const striper *s, ir_value *row) {
  ir_bind(s->r, index_of(s->p->rows), row);
  for (const ir_node *node = s->p->rows->regions[0]->first; s->p->moves_whole && node != s->p->along; node = node->next)
    ir_visit(s->r, node);
}

static ir_values call_along(void *data, ir_builder *b, ir_values args) {
  const striper *s = data;
  (void)b;
  if (!s->p->along) return IR_NONE;
  enter_row(s, args.items[0]);
  return ir_inline(s->r, s->p->along->regions[0], ir_rest(args, 1));
}

static ir_values call_row_operator(void *data, ir_builder *b, ir_values args) {
  const striper *s = data;
  (void)b;
  return s->p->along ? ir_inline_operator(s->r, s->p->along, args) : IR_NONE;
}

static ir_values call_values(void *data, ir_builder *b, ir_values args) {
  const striper *s = data;
  if (!s->p->reads_rows) return ir_join(b->job, ir_rest(args, 1), IR_NONE);
  enter_row(s, args.items[0]);
  ir_bind_all(s->r, s->p->along->results, ir_rest(args, 1));
  for (const ir_node *node = s->p->along->next; node; node = node->next) ir_visit(s->r, node);
  return ir_get_all(s->r, s->p->rows->regions[0]->yields);
}

static ir_values call_down(void *data, ir_builder *b, ir_values args) {
  const striper *s = data;
  (void)b;
  s->p->row = args.items[0];
  s->p->own = ir_rest(args, 2);
  ir_bind(s->r, index_of(s->p->columns), args.items[1]);
  ir_values terms = ir_inline(s->r, s->p->down->regions[0], ir_slice(args, 0, 1));
  s->p->row = NULL;
  return terms;
}

static ir_values call_operator(void *data, ir_builder *b, ir_values args) {
  const striper *s = data;
  (void)b;
  return ir_inline_operator(s->r, s->p->down, args);
}

static ir_values total_over_stripes(ir_rewriter *r, const pairing *p, ir_values parts) {
  ir_builder *b = r->b;
  ir_region *body = ir_open_indexed(b, 1);
  ir_value *stripe = ir_open_indexed(b, 1)->params.items[0];
  ir_close(b, total_like(r, p->along, parts.items[0]->sizes[0],
                         ir_index_each(b, parts, IR_VALUES(stripe, body->params.items[0]))));
  return ir_parallel(b, IR_TABULATE, ir_get_all(r, ir_space(p->rows)), IR_NONE, body, NULL, 0);
}

void run_stripes(const optimiser *o, ir_rewriter *r, pairing *p) {
  ir_builder *b = r->b;
  striper s = {r, p};
  ir_values kept = p->along ? (p->reads_rows ? p->rows : p->along)->results : IR_NONE;
  ir_value *height = ir_get(r, ir_arg(p->down, 0));
  const ir_node *last = b->region->last;
  const ir_operand operands[] = {value_operand(b->job, height),
                                 value_operand(b->job, ir_get(r, ir_arg(p->columns, 0))),
                                 value_operand(b->job, ir_bool(b, p->reads_rows)),
                                 elements_operand(ir_zeros_like(b, kept)),
                                 elements_operand(p->along ? ir_get_all(r, ir_rest(p->along->args, 1)) : IR_NONE),
                                 function_operand(&s, call_along, false),
                                 function_operand(&s, call_row_operator, false),
                                 function_operand(&s, call_values, false),
                                 elements_operand(ir_get_all(r, ir_rest(p->down->args, 1))),
                                 function_operand(&s, call_down, false),
                                 function_operand(&s, call_operator, false)};
  ir_values made = o->library->call(o->library, b, "both_ways", "both_ways", operands, COUNT_OF(operands));
  for (ir_node *node = last ? last->next : b->region->first; node; node = node->next)
    if (is_launch(node)) node->attr.schedule = "bands";
  p->of_tasks = ir_rest(made, kept.count);
  if (p->along && !p->reads_rows) p->of_rows = total_over_stripes(r, p, ir_slice(made, 0, kept.count));
  for (int i = 0; p->reads_rows && i < kept.count; i++)
    ir_bind(r, kept.items[i], ir_reshape(b, made.items[i], IR_VALUES(height)));
}
