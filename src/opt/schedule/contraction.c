// The schedule of a map over (.., i, j) around a reduction over k whose term combines something of (i, k) with
// something of (k, j), as in a matrix product or a table of distances. Each side is then computed once for a whole
// tile of results, and a thread keeps several totals in registers.
#include "opt/schedule/task.h"

enum { MOST_SIDE_BYTES = 16, MOST_TOTAL_BYTES = 16, MOST_NODES = 200, DEEPEST = 64 };

// What a value depends on.
enum dependence { KNOWN = 1, ROW = 2, COLUMN = 4, BATCH = 8, TURN = 16, READS = 32, UNFIT = 64, SEEN = 128 };

typedef struct contraction {
  const ir_node *reduce;
  unsigned char *dependences; // by value
  ir_values sides[2];         // the largest parts of the term that are free of j, and of i
} contraction;

static bool is_mixed(unsigned found) { return found & ROW && found & COLUMN; }

static unsigned dependence_of(const task *t, const ir_value *value, int depth) {
  contraction *c = t->detail;
  if (value->region->depth <= t->node->parent->depth) return KNOWN;
  unsigned char *found = &c->dependences[value->id];
  if (*found) return *found;
  const ir_node *node = value->node;
  int from_end = t->space.count - value->index;
  if (!node) return value->region != t->node->regions[0] ? TURN : from_end == 1 ? COLUMN : from_end == 2 ? ROW : BATCH;
  if (!depth || (!ir_is_scalar_op(node->op) && node->op != IR_INDEX)) return UNFIT;
  unsigned all = KNOWN;
  for (int i = 0; i < node->args.count; i++) all |= dependence_of(t, ir_arg(node, i), depth - 1);
  if (node->op == IR_INDEX) all |= is_mixed(all) ? UNFIT : all & TURN ? READS : 0;
  return *found = (unsigned char)all;
}

static void find_sides(const task *t, ir_value *value) {
  contraction *c = t->detail;
  unsigned found = dependence_of(t, value, DEEPEST);
  ir_values *side = &c->sides[(found & COLUMN) != 0];
  if (found == KNOWN && value->region->depth <= t->node->parent->depth) return;
  if (!is_mixed(found) && ir_find(*side, value) < 0) PUSH(t->r->b->job, *side, value);
  if (!is_mixed(found) || c->dependences[value->id] & SEEN) return;
  c->dependences[value->id] |= SEEN;
  for (int i = 0; i < value->node->args.count; i++) find_sides(t, ir_arg(value->node, i));
}

static int bytes_of(ir_values values) {
  int bytes = 0;
  for (int i = 0; i < values.count; i++) bytes += ir_type_size(values.items[i]->type);
  return bytes;
}

// The body's one reduction, if all before it is plain arithmetic and reading.
static const ir_node *find_reduction(const task *t) {
  const ir_node *reduce = NULL;
  IR_EACH_NODE(node, t->node->regions[0]) {
    if (node->op == IR_REDUCE && !reduce)
      reduce = node;
    else if (reduce ? ir_node_contains(node, is_loop) || ir_node_contains(node, makes_array)
                    : !ir_is_scalar_op(node->op) && node->op != IR_INDEX)
      return NULL;
  }
  return reduce;
}

static bool is_more_than_arithmetic(const ir_node *node) { return !ir_is_scalar_op(node->op) && node->op != IR_INDEX; }

static bool recognise(const task *t) {
  contraction *c = t->detail;
  const ir_node *reduce = t->space.count >= 2 && !yields_arrays(t->node) ? find_reduction(t) : NULL;
  if (!reduce || reduce->attr.rank != 1 || makes_array(reduce) || ir_contains(t->node->regions[0], is_pinned) ||
      ir_contains(reduce->regions[0], is_more_than_arithmetic) ||
      ir_contains(reduce->regions[1], is_more_than_arithmetic) || count_nodes(t->node->regions[0]) > MOST_NODES ||
      (t->s->target->exact && has_float(reduce->results)))
    return false;
  c->reduce = reduce;
  c->dependences = NEW_ARRAY(t->r->b->job, unsigned char, t->r->from->value_count);
  ir_values outer = ir_join(t->r->b->job, reduce->args, ir_captures(t->r->b->job, reduce)),
            terms = reduce->regions[0]->yields;
  for (int i = 0; i < outer.count; i++) {
    const use_list *list = &t->s->uses->of[outer.items[i]->id];
    bool is_needed_outside = i < reduce->args.count;
    for (int k = 0; k < list->count; k++)
      is_needed_outside = is_needed_outside || list->items[k].region == reduce->regions[1];
    if (is_needed_outside && outer.items[i]->region->depth > t->node->parent->depth) return false;
  }
  for (int i = 0; i < terms.count; i++)
    if (!t->r->live_value[ir_result(reduce, i)->id] || dependence_of(t, terms.items[i], DEEPEST) & UNFIT) return false;
  for (int i = 0; i < terms.count; i++) find_sides(t, terms.items[i]);
  for (int side = 0; side < 2; side++) {
    unsigned found = 0;
    for (int i = 0; i < c->sides[side].count; i++) found |= dependence_of(t, c->sides[side].items[i], DEEPEST);
    if (!(found & READS) || !(found & (ROW | COLUMN)) || bytes_of(c->sides[side]) > MOST_SIDE_BYTES) return false;
  }
  return bytes_of(terms) <= MOST_TOTAL_BYTES;
}

// Copies those nodes of the body and the term that depend on nothing `excluded`, and are mixed or not as asked.
static void copy_part(const task *t, unsigned excluded, bool mixed) {
  const contraction *c = t->detail;
  const ir_region *regions[] = {t->node->regions[0], c->reduce->regions[0]};
  position outer = t->r->b->at;
  for (int i = 0; i < 2; i++)
    for (const ir_node *node = regions[i]->first; node && node != c->reduce; node = node->next) {
      unsigned found = c->dependences[ir_result(node, 0)->id];
      if (found && !(found & excluded) && is_mixed(found) == mixed) ir_visit(t->r, node);
    }
  t->r->b->at = outer;
}

static void bind_indices(const task *t, ir_value *batch, ir_value *row, ir_value *column) {
  ir_values leading = ir_unflatten(t->r->b, ir_slice(t->space, 0, t->space.count - 2), batch);
  ir_bind_all(t->r, t->node->regions[0]->params, ir_join(t->r->b->job, leading, IR_VALUES(row, column)));
}

// (batch, i or j, k)
static ir_values side_at(const task *t, int side, ir_values args) {
  const contraction *c = t->detail;
  bind_indices(t, args.items[0], args.items[1], args.items[1]);
  ir_bind(t->r, c->reduce->regions[0]->params.items[0], args.items[2]);
  copy_part(t, side ? ROW : COLUMN, false);
  return ir_get_all(t->r, c->sides[side]);
}

static ir_values call_left(void *data, ir_builder *b, ir_values args) {
  (void)b;
  return side_at(data, 0, args);
}

static ir_values call_right(void *data, ir_builder *b, ir_values args) {
  (void)b;
  return side_at(data, 1, args);
}

// (totals, left, right) -> totals
static ir_values call_step(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  const contraction *c = t->detail;
  int totals = c->reduce->results.count;
  ir_bind_all(t->r, ir_join(b->job, c->sides[0], c->sides[1]), ir_rest(args, totals));
  copy_part(t, 0, true);
  ir_values terms = ir_get_all(t->r, c->reduce->regions[0]->yields);
  return ir_inline_operator(t->r, c->reduce, ir_join(b->job, ir_slice(args, 0, totals), terms));
}

// (references, batch, i, j, totals)
static ir_values call_finish(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  const contraction *c = t->detail;
  const ir_region *body = t->node->regions[0];
  ir_values given = ir_rest(args, t->outputs.count);
  bind_indices(t, given.items[0], given.items[1], given.items[2]);
  ir_bind_all(t->r, c->reduce->results, ir_rest(given, 3));
  IR_EACH_NODE(node, body) {
    if (node != c->reduce) ir_visit(t->r, node);
  }
  b->at = t->node->at;
  ir_values yields = ir_get_all(t->r, ir_live_members(t->r, t->node->results, body->yields));
  for (int i = 0; i < yields.count; i++) ir_store(b, args.items[i], ir_get_all(t->r, body->params), yields.items[i], 0);
  return IR_NONE;
}

// Whether neighbouring k of a side are neighbours in memory.
static bool runs_along_turns(const task *t, int side) {
  const contraction *c = t->detail;
  IR_EACH_NODE(node, c->reduce->regions[0]) {
    unsigned found = c->dependences[ir_result(node, 0)->id];
    if (node->op == IR_INDEX && found & (side ? COLUMN : ROW) && found & TURN)
      return dependence_of(t, ir_arg(node, node->args.count - 1), DEEPEST) & TURN;
  }
  return false;
}

static ir_values schedule_tiles(task *t) {
  ir_builder *b = t->r->b;
  const contraction *c = t->detail;
  int rank = t->space.count;
  task_allocate(t);
  return CALL(t->s->target->gpu ? "tiles_gpu" : "tiles_cpu", "contract",
              VALUE(ir_product(b, ir_slice(t->space, 0, rank - 2))), VALUE(t->space.items[rank - 2]),
              VALUE(t->space.items[rank - 1]), VALUE(ir_get(t->r, ir_arg(c->reduce, 0))), ELEMENTS(t->outputs),
              ELEMENTS(ir_get_all(t->r, ir_rest(c->reduce->args, 1))), ELEMENTS(zeros_like(b, c->sides[0])),
              VALUE(ir_bool(b, runs_along_turns(t, 0))), FUNCTION(call_left), ELEMENTS(zeros_like(b, c->sides[1])),
              VALUE(ir_bool(b, runs_along_turns(t, 1))), FUNCTION(call_right), FUNCTION(call_step),
              FUNCTION(call_finish));
}

static ir_values schedule_product(task *t) {
  const contraction *c = t->detail;
  int rank = t->space.count;
  ir_value *pays = CALL(t->s->target->gpu ? "tiles_gpu" : "tiles_cpu", "tiles_pay", VALUE(t->space.items[rank - 2]),
                        VALUE(t->space.items[rank - 1]), VALUE(ir_get(t->r, ir_arg(c->reduce, 0))))
                       .items[0];
  return schedule_either(t, pays, schedule_tiles, schedule_rows);
}

ir_values schedule_contraction(task *t) {
  t->detail = &(contraction){0};
  bool is_product = recognise(t);
  return schedule_chunks(t, is_product, is_product ? schedule_product : schedule_table);
}
