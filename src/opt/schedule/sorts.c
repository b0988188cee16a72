// The schedules of sorts: of a whole array, inside a thread, and of a map that sorts each of its rows.
#include "opt/schedule/task.h"

enum { SHORT_ROW = 32, MOST_CARRIED_BYTES = 16, LEAST_CARRIED = 8192 };

static bool has_one_pass(const task *t, int64_t bytes) {
  return t->target->gpu && ir_equals(CALL("radix", "can_sort_in_one_pass", NUMBER(bytes)).items[0], 1);
}

// The arrays that are read in an ARGSORT's order, as in `values[argsort(keys)]`, move with the keys: a gather would
// fetch a whole sector for each element.
typedef struct luggage {
  const ir_node *sort;
  ir_values arrays, sorted;
  bool needs_order;
  ir_rewriter *r;
} luggage;

// A test that an index lies within the sort's size, which holds for any such index.
static bool is_bounds_test(const ir_node *node, const ir_node *sort) {
  return is_check(node) || (node->op == IR_LE && ir_equals(ir_arg(node, 0), 0)) ||
         (node->op == IR_LT && ir_arg(node, 1) == ir_arg(sort, 0));
}

static bool can_carry(const luggage *l, const ir_node *read) {
  const ir_value *array = ir_arg(read, 0);
  return array->rank == 1 && array->sizes[0] == ir_arg(l->sort, 0) && (!array->node || array->node->id < l->sort->id) &&
         ir_within(l->sort->parent, array->region) && l->r->map[array->id];
}

static void find_luggage(const task *t, luggage *l) {
  use_list reads = t->s->uses->of[ir_result(t->node, 0)->id];
  for (int i = 0; i < reads.count; i++) {
    const ir_node *read = reads.items[i].node;
    l->needs_order |= !read || read->op != IR_INDEX;
    use_list uses = read && read->op == IR_INDEX ? t->s->uses->of[ir_result(read, 0)->id] : (use_list){0};
    for (int k = 0; k < uses.count; k++) {
      const ir_node *user = uses.items[k].node;
      bool moves = user && user->op == IR_INDEX && can_carry(l, user);
      if (moves && ir_find(l->arrays, ir_arg(user, 0)) < 0) {
        moves = bytes_of(l->arrays) + bytes_of(ir_slice(user->args, 0, 1)) <= MOST_CARRIED_BYTES;
        if (moves) PUSH(t->r->b->job, l->arrays, ir_arg(user, 0));
      }
      l->needs_order |= !moves && !(user && is_bounds_test(user, t->node));
    }
  }
}

static bool reads_order(const luggage *l, const ir_value *index) {
  return ir_is(index, IR_INDEX) && ir_arg(index->node, 0) == ir_result(l->sort, 0);
}

// Where the order itself is not kept, the place at which it is read stands in for it in the tests of bounds.
static bool read_luggage(void *data, const ir_node *node) {
  const luggage *l = data;
  if (node->op != IR_INDEX) return false;
  int at = ir_find(l->arrays, ir_arg(node, 0));
  if (at >= 0 && reads_order(l, ir_arg(node, 1))) {
    ir_value *place = ir_get(l->r, ir_arg(ir_arg(node, 1)->node, 1));
    ir_bind(l->r, ir_result(node, 0), ir_index(l->r->b, l->sorted.items[at], IR_VALUES(place)));
    return true;
  }
  if (l->needs_order || !reads_order(l, ir_result(node, 0))) return false;
  ir_bind(l->r, ir_result(node, 0), ir_get(l->r, ir_arg(node, 1)));
  return true;
}

static bool carry_along(ir_rewriter *r, const ir_node *node) {
  const scheduler *s = r->data;
  for (const override *o = s->overrides; o; o = o->outer)
    if (o->build(o->data, node)) return true;
  if (node->op != IR_ARGSORT || runs_on_device(node->parent)) return false;
  ir_builder *b = r->b;
  task whole = task_of(r, node), *t = &whole;
  luggage l = {.sort = node, .r = r};
  find_luggage(t, &l);
  if (!l.arrays.count || !has_one_pass(t, bytes_of(node->regions[0]->yields) + bytes_of(l.arrays) + 8) ||
      !ir_equals(ir_decide(b, ir_binary(b, IR_LE, ir_int(b, LEAST_CARRIED), t->space.items[0])), 1))
    return false;
  const ir_node *last = b->region->last;
  ir_value *keys = store_yields(t).items[0];
  ir_values arrays = ir_get_all(r, l.arrays), carried = {0};
  for (int i = 0; i < arrays.count; i++)
    if (arrays.items[i] != keys) PUSH(b->job, carried, arrays.items[i]);
  ir_values made =
      CALL("radix", "sort_with", VALUE(keys), ELEMENTS(carried), VALUE(t->space.items[0]), TRUTH(l.needs_order));
  name_launches(t, last, "sort", NULL);
  for (int i = 0; i < arrays.count; i++)
    PUSH(b->job, l.sorted, ir_reshape(b, made.items[1 + ir_find(carried, arrays.items[i])], t->space));
  override *reads = NEW(b->job, override);
  *reads = (override){read_luggage, job_copy(b->job, &l, 1, sizeof l), NULL};
  push_override(t, reads);
  if (l.needs_order) ir_bind(r, ir_result(node, 0), ir_reshape(b, made.items[made.count - 1], t->space));
  return true;
}

static bool is_argsort(const ir_node *node) { return node->op == IR_ARGSORT; }

const ir_function *carry_with_sorts(const optimiser *o, const ir_function *function) {
  if (!o->target->gpu || !ir_contains(function->body, is_argsort)) return function;
  scheduler s = {.optimiser = o, .uses = find_uses(o->job, function)};
  return tidy(o, remove_checks(o, opt_transform(o, function, carry_along, &s)));
}

ir_values build_sort(task *t) {
  ir_value *keys = store_yields(t).items[0];
  bool with_order = t->node->op == IR_ARGSORT;
  if (is_inner(t))
    return with_order ? CALL("serial", "sorted_order", VALUE(keys))
                      : CALL("serial", "sorted", VALUE(keys), NUMBER(constant_count(t->space)));
  if (!has_one_pass(t, bytes_of(IR_VALUES(keys)) + 8))
    return ir_rest(CALL(device_file(t), "radix_sort", VALUE(keys), TRUTH(with_order)), with_order);
  return ir_rest(
      CALL("radix", "sort_with", VALUE(keys), ELEMENTS(IR_NONE), VALUE(t->space.items[0]), TRUTH(with_order)),
      with_order);
}

bool suits_many_threads(const task *t, const ir_node *sort) {
  int64_t length = constant_count(ir_space(sort));
  return (length < 0 || length > SHORT_ROW) && has_one_pass(t, bytes_of(sort->regions[0]->yields) + 8);
}

const ir_node *sole_sort(const task *t) {
  const ir_node *sort = next_loop(t, t->node->regions[0]->first);
  if (!sort || (sort->op != IR_SORT && sort->op != IR_ARGSORT) || !are_outside(t, sort->args)) return NULL;
  IR_EACH_NODE(node, t->node->regions[0]) {
    if (node != sort && t->r->live_node[node->id] && (ir_node_contains(node, is_loop) || makes_array(node)))
      return NULL;
  }
  return ir_same_values(t->node->regions[0]->yields, sort->results) ? sort : NULL;
}

ir_value *suits_sorts(task *t) {
  const ir_node *sort = sole_sort(t);
  if (!sort || ir_node_contains(t->node, is_pinned) || t->space.count == IR_MAX_RANK || !suits_many_threads(t, sort))
    return NULL;
  return ir_binary(t->r->b, IR_LT, ir_int(t->r->b, SHORT_ROW / 2), ir_get(t->r, ir_arg(sort, 0)));
}

// The keys of all rows as one vector. A matrix that is read as it lies is that already.
static ir_value *keys_of_rows(const task *t, const ir_node *sort, ir_values sizes) {
  ir_builder *b = t->r->b;
  const ir_region *rows = t->node->regions[0], *row = sort->regions[0];
  const ir_node *read = row->first;
  bool is_plain = rows->first == sort && read && read == row->last && read->op == IR_INDEX &&
                  ir_same_values(row->yields, read->results) &&
                  ir_same_values(ir_rest(read->args, 1), ir_join(b->job, rows->params, row->params)) &&
                  ir_same_values(ir_sizes(ir_arg(read, 0)), ir_join(b->job, ir_space(t->node), ir_space(sort)));
  if (is_plain) return ir_reshape(b, ir_get(t->r, ir_arg(read, 0)), IR_VALUES(ir_product(b, sizes)));
  ir_region *body = ir_open_indexed(b, sizes.count);
  copy_body_before(t, sort, ir_slice(body->params, 0, t->space.count));
  ir_close(b, ir_inline(t->r, row, ir_rest(body->params, t->space.count)));
  ir_value *keys = ir_parallel(b, IR_TABULATE, sizes, IR_NONE, body, NULL, IR_SEPARATE).items[0];
  return ir_reshape(b, keys, IR_VALUES(ir_product(b, sizes)));
}

ir_values build_sorts(task *t) {
  const ir_node *sort = sole_sort(t);
  ir_value *length = ir_get(t->r, ir_arg(sort, 0));
  ir_value *keys = keys_of_rows(t, sort, ir_join(t->r->b->job, t->space, IR_VALUES(length)));
  bool with_order = sort->op == IR_ARGSORT;
  return ir_slice(CALL("radix", "sort_with", VALUE(keys), ELEMENTS(IR_NONE), VALUE(length), TRUTH(with_order)),
                  with_order, with_order + 1);
}
