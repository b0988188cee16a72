// Finds how a node reads divided arrays, and points those reads at slabs, rims, single rows or whole arrays.
#include "opt/distribute/splitter.h"

typedef struct surveyor {
  splitter *s;
  const ir_node *node;
  const division *division;
  needs found;
  LIST(const ir_node *) reads;
} surveyor;

static bool is_inside(const ir_node *node, const ir_value *value) {
  for (int slot = 0; slot < 2; slot++)
    if (node->regions[slot] && ir_within(value->region, node->regions[slot])) return true;
  return false;
}

static bool is_outer_divided(const surveyor *v, const ir_value *value) {
  return division_of(v->s, value) && !is_inside(v->node, value);
}

static void add_once(job *j, ir_values *list, ir_value *value) {
  if (ir_find(*list, value) < 0) PUSH(j, *list, value);
}

// The REDUCE, right inside a map that is not divided, whose own row of a major array is read; or NULL.
static const ir_node *column_of(const surveyor *v, const ir_node *read) {
  const ir_value *row = ir_arg(read, 1);
  const ir_node *total = row->node || row->index ? NULL : row->region->owner;
  bool is_column = !v->division && v->node->op == IR_TABULATE && total && total->op == IR_REDUCE &&
                   total->parent == v->node->regions[0] && row->region == total->regions[0] &&
                   ir_arg(total, 0) == ir_arg(read, 0)->sizes[0] && split_is_major(v->s, ir_arg(read, 0));
  return is_column ? total : NULL;
}

static array_read classify(surveyor *v, const ir_node *read) {
  const ir_node *column = column_of(v, read);
  if (column) {
    int known = v->found.columns.count;
    if (!known || v->found.columns.items[known - 1] != column) PUSH(v->s->job, v->found.columns, column);
    return (array_read){READ_NEAR, {.known = true, .is_regular = true}, NULL};
  }
  const ir_value *array = ir_arg(read, 0), *row = ir_arg(read, 1);
  const division *from = division_of(v->s, array), *to = v->division;
  if (to && from->family == to->family) {
    reach r = reach_of(row, v->node->regions[0]->params.items[0], to->old_size);
    if (r.known && (!r.wraps || from->offset == to->offset)) return (array_read){READ_NEAR, r, NULL};
  }
  // A short list of coefficients is better gathered once.
  bool is_list = array->rank == 1 && !split_is_major(v->s, array);
  return (array_read){.kind = is_inside(v->node, row) || is_list || v->s->wholes[array->id] ? READ_WHOLE : READ_ROW};
}

static void survey_values(surveyor *v, ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (is_outer_divided(v, values.items[i])) add_once(v->s->job, &v->found.whole, values.items[i]);
}

static void survey_node(surveyor *v, const ir_node *node, ir_values args) {
  if (node->op == IR_INDEX && is_outer_divided(v, ir_arg(node, 0))) {
    v->s->reads[node->id] = classify(v, node);
    PUSH(v->s->job, v->reads, node);
    if (v->s->reads[node->id].kind != READ_WHOLE) return;
  }
  survey_values(v, args);
  for (int slot = 0; slot < 2 && node->regions[slot]; slot++) {
    IR_EACH_NODE(inner, node->regions[slot]) survey_node(v, inner, inner->args);
    survey_values(v, node->regions[slot]->yields);
  }
}

static void extend(int64_t *margin, int64_t to) {
  if (to > *margin) *margin = to;
}

needs split_survey(splitter *s, const ir_node *node, const division *d) {
  surveyor v = {.s = s, .node = node, .division = d};
  // A PUT changes its slab, and needs no more of the array for that.
  survey_node(&v, node, node->op == IR_PUT ? IR_NONE : node->args);
  for (int i = 0; i < v.reads.count; i++) {
    const ir_node *node = v.reads.items[i];
    array_read *read = &s->reads[node->id];
    if (ir_find(v.found.whole, ir_arg(node, 0)) >= 0) read->kind = READ_WHOLE;
    if (read->kind == READ_ROW) PUSH(s->job, v.found.rows, node);
    if (read->kind != READ_NEAR || !d) continue;
    add_once(s->job, &v.found.near, ir_arg(node, 0));
    // The slab of a shorter array may end earlier.
    int64_t shortfall = d->offset - division_of(s, ir_arg(node, 0))->offset, after = 0;
    extend(&v.found.before, -read->reach.low);
    extend(&v.found.before, read->reach.top);
    extend(&after, read->reach.high);
    extend(&after, read->reach.bottom);
    extend(&v.found.after, after + (shortfall > 0 ? shortfall : 0));
  }
  return v.found;
}

static void fetch_rows(splitter *s, const needs *n) {
  for (int i = 0; i < n->rows.count; i++) {
    const ir_node *node = n->rows.items[i];
    array_read *read = &s->reads[node->id];
    for (int k = 0; k < i && !read->row; k++)
      if (ir_same_values(ir_slice(n->rows.items[k]->args, 0, 2), ir_slice(node->args, 0, 2)))
        read->row = s->reads[n->rows.items[k]->id].row;
    if (read->row) continue;
    const division *d = division_of(s, ir_arg(node, 0));
    ir_value *slab = ir_get(s->r, ir_arg(node, 0)), *row = ir_get(s->r, ir_arg(node, 1));
    ir_values sizes = ir_with_rows(s->job, slab, ir_int(s->b, 1));
    read->row = ir_add_result(s->b, ir_collective(s->b, IR_COLLECTIVE_ROW, IR_VALUES(d->base, d->size, row, slab)),
                              slab->type, sizes);
  }
}

static bool reads_array(const ir_node *node, const ir_value *array, position *at) {
  if (ir_find(node->args, array) >= 0) *at = node->at;
  if (ir_find(node->args, array) >= 0) return true;
  for (int slot = 0; slot < 2 && node->regions[slot]; slot++) IR_EACH_NODE(inner, node->regions[slot]) {
      if (reads_array(inner, array, at)) return true;
    }
  return false;
}

ir_values split_enter(splitter *s, const ir_node *node, const needs *n, const char *reason) {
  fetch_rows(s, n);
  ir_values slabs = ir_get_all(s->r, n->whole);
  for (int i = 0; i < n->whole.count; i++) {
    position at = node->at;
    if (node->op == IR_TABULATE || node->op == IR_REDUCE) reads_array(node, n->whole.items[i], &at);
    ir_bind(s->r, n->whole.items[i], split_whole(s, n->whole.items[i], at, reason));
  }
  s->own_row = s->rank; // any value says that a body is being copied
  return slabs;
}

void split_leave(splitter *s, const needs *n, ir_values slabs) {
  ir_bind_all(s->r, n->whole, slabs);
  s->own_row = s->real_row = NULL;
}

// In a rim every kind of border is live. Rows that are a size apart are the same row there, so the nearest will do.
static ir_value *near_row(const splitter *s, const ir_node *node, reach r) {
  ir_builder *b = s->b;
  if (!s->is_in_rim || r.is_regular) {
    ir_value *row = ir_binary(b, IR_ADD, s->own_row, ir_int(b, r.inside.constant));
    for (int i = 0; i < r.inside.count; i++)
      row = ir_binary(b, IR_ADD, row,
                      ir_binary(b, IR_MUL, ir_get(s->r, r.inside.terms[i].index), ir_int(b, r.inside.terms[i].factor)));
    return row;
  }
  ir_value *away = ir_binary(b, IR_SUB, ir_get(s->r, ir_arg(node, 1)), s->real_row), *low = ir_int(b, r.low);
  if (r.wraps) {
    ir_value *size = division_of(s, ir_arg(node, 0))->size;
    away = ir_binary(b, IR_ADD, ir_binary(b, IR_MOD, ir_binary(b, IR_SUB, away, low), size), low);
  }
  return ir_binary(b, IR_ADD, s->own_row, away);
}

bool split_read(splitter *s, const ir_node *node) {
  const array_read *read = &s->reads[node->id];
  if (node->op != IR_INDEX || read->kind == READ_WHOLE) return false;
  ir_value *row = read->kind == READ_ROW ? ir_int(s->b, 0) : near_row(s, node, read->reach);
  ir_values indices = ir_join(s->job, IR_VALUES(row), ir_get_all(s->r, ir_rest(node->args, 2)));
  ir_bind(s->r, ir_result(node, 0),
          ir_index(s->b, read->kind == READ_ROW ? read->row : ir_get(s->r, ir_arg(node, 0)), indices));
  return true;
}
