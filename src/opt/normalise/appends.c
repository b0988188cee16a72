// An array that a loop appends to lives at the start of a longer one, so that an append writes only what is new.
//
//   for i in 0..n { if c { y = concat(y, [x[i]]); } }
//
// Where each turn over an array appends at most a few elements, there is room for all from the start, and the loop may
// then become a scan and a scatter. A loop of scalar steps that never reads the array gets a guess, counts what
// does not fit, and if need be runs again; so its sizes stay the same, as a kernel's must. Otherwise the room doubles
// whenever it is full.
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/loops.h"

enum { MOST_VERSIONS = 256, FEW = 16, GUESSED_ROOM = 1 << 16 };

typedef struct growth {
  const ir_node *loop; // the outermost that carries it
  ir_values versions;
  int64_t most_added; // in one turn; -1 if that is not known
  bool is_guessed;
} growth;

typedef struct appender {
  job *job;
  const uses *uses;
  bool may_wait;
  growth **of_value;
  const ir_node *unreached; // the read of the old elements, while the new ones are being made
  bool changed;
} appender;

// If the array is another with more after it, as `concat` makes them, the INDEX that copies that other; or NULL.
static const ir_node *copying_read(const ir_value *value) {
  const ir_region *body = ir_is(value, IR_TABULATE) && !yields_arrays(value->node) ? value->node->regions[0] : NULL;
  const ir_value *element = body ? body->yields.items[value->index] : NULL, *condition = NULL;
  // With several parts, the first is down the first branches.
  for (; body && ir_is(element, IR_IF); element = element->node->regions[0]->yields.items[element->index]) {
    const ir_value *test = ir_arg(element->node, 0);
    if (!ir_is(test, IR_LT) || ir_arg(test->node, 0) != body->params.items[0] ||
        !is_before(ir_arg(test->node, 1), value->node))
      return NULL;
    affine further = condition ? affine_add(affine_of(ir_arg(condition->node, 1)), affine_of(ir_arg(test->node, 1)), -1)
                               : (affine){0};
    if (further.count || further.constant < 0) return NULL;
    condition = test;
  }
  if (!condition || !ir_is(element, IR_INDEX) || !ir_same_values(ir_rest(element->node->args, 1), body->params))
    return NULL;
  ir_value *array = ir_arg(element->node, 0);
  affine added = affine_add(affine_of(value->sizes[0]), affine_of(array->sizes[0]), -1);
  for (int i = 0; i < added.count; i++)
    if (added.terms[i].factor < 0) return NULL;
  bool is_whole = ir_arg(condition->node, 1) == array->sizes[0] &&
                  ir_same_values(ir_rest(ir_sizes(array), 1), ir_rest(ir_sizes(value), 1));
  return is_whole && added.count >= 0 && added.constant >= 0 ? element->node : NULL;
}

static ir_value *extended_array(const ir_value *value) {
  const ir_node *read = copying_read(value);
  return read ? ir_arg(read, 0) : NULL;
}

// Collects the versions from which the value descends. False if one is made in another way.
static bool trace(appender *a, growth *g, ir_value *value, bool is_nested, int *appends) {
  if (ir_find(g->versions, value) >= 0) return true;
  const ir_node *node = value->node;
  if (!node || is_before(value, g->loop) || g->versions.count == MOST_VERSIONS) return false;
  PUSH(a->job, g->versions, value);
  switch (node->op) {
  case IR_IF:
    return trace(a, g, node->regions[0]->yields.items[value->index], is_nested, appends) &&
           trace(a, g, node->regions[1]->yields.items[value->index], is_nested, appends);
  case IR_FOR:
  case IR_WHILE:
    PUSH(a->job, g->versions, ir_carried(node).items[value->index]);
    return trace(a, g, ir_starts(node).items[value->index], is_nested, appends) &&
           trace(a, g, ir_nexts(node).items[value->index], true, appends);
  case IR_UPDATE:
  case IR_PUT: return trace(a, g, ir_arg(node, node->attr.rank), is_nested, appends);
  default: break;
  }
  ir_value *shorter = extended_array(value);
  if (!shorter) return false;
  affine added = affine_add(affine_of(value->sizes[0]), affine_of(shorter->sizes[0]), -1);
  g->most_added =
      g->most_added < 0 || is_nested || added.count || added.constant > FEW ? -1 : g->most_added + added.constant;
  ++*appends;
  return trace(a, g, shorter, is_nested, appends);
}

// Whether the versions are only read by element, and passed on to one another.
static bool stays_within(const appender *a, const growth *g) {
  for (int i = 0; i < g->versions.count; i++) {
    const ir_value *version = g->versions.items[i];
    use_list list = a->uses->of[version->id];
    for (const use *site = list.items; site != END_OF(list); site++) {
      const ir_node *node = site->node ? site->node : site->region->owner;
      bool repeats = node->op == IR_FOR || node->op == IR_WHILE;
      if (node->op == IR_INDEX) continue;
      if (!repeats && node->op != IR_IF && !(site->node && (node->op == IR_UPDATE || node->op == IR_PUT))) return false;
      ir_values passed = !site->node ? ir_rest(site->region->yields, repeats)
                         : repeats   ? ir_starts(node)
                                     : ir_rest(node->args, node->attr.rank);
      for (int k = 0; k < node->results.count; k++)
        if (passed.items[k] == version &&
            ir_find(g->versions, (repeats ? ir_carried(node) : node->results).items[k]) < 0)
          return false;
    }
  }
  return true;
}

static bool goes_over_array(const ir_node *loop) {
  IR_EACH_NODE(node, loop->regions[0]) {
    if (loop->op == IR_FOR && node->op == IR_INDEX && is_before(ir_arg(node, 0), loop) &&
        is_linear_in(ir_arg(node, 1), index_of(loop)))
      return index_of(loop)->type == IR_I64 && !checks_own_indices(loop) && always_goes_on(loop);
  }
  return false;
}

// Whether the arrays that the region makes are small, or grow and are only read to be extended.
static bool has_scalar_steps(const appender *a, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    bool grows = node->op == IR_TABULATE && a->of_value[ir_result(node, 0)->id];
    int64_t count = is_parallel(node) && !grows ? constant_count(ir_space(node)) : 0;
    if (count < 0 || count > FEW || (keeps_its_order(node) && !is_check(node))) return false;
    for (int i = 0; i < node->args.count && node->op != IR_FOR && node->op != IR_WHILE; i++) {
      if (!a->of_value[ir_arg(node, i)->id]) continue;
      const ir_node *around = node->parent->owner;
      while (around->op == IR_IF) around = around->parent->owner;
      if (around->op != IR_TABULATE || !a->of_value[ir_result(around, 0)->id] ||
          copying_read(ir_result(around, 0)) != node)
        return false;
    }
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++)
      if (!has_scalar_steps(a, node->regions[slot])) return false;
  }
  return true;
}

static bool may_run_again(const appender *a, const ir_node *loop) {
  bool grows = false;
  for (int i = 0; i < loop->results.count; i++) {
    const ir_value *carried = ir_carried(loop).items[i];
    const growth *g = a->of_value[carried->id];
    if (g && (ir_find(ir_carried(loop), carried->sizes[0]) < 0 || g->loop != loop || g->most_added >= 0 ||
              !ir_same_values(ir_rest(ir_sizes(carried), 1), ir_rest(ir_sizes(ir_starts(loop).items[i]), 1))))
      return false;
    if (!g && !ir_same_values(ir_sizes(carried), ir_sizes(ir_starts(loop).items[i]))) return false;
    for (int axis = 1; g && axis < carried->rank; axis++)
      if (!ir_is_const(carried->sizes[axis]) || ir_const_word(carried->sizes[axis]).i > FEW) return false;
    grows = grows || g;
  }
  return grows && a->may_wait && !runs_on_device(loop->parent) && has_scalar_steps(a, loop->regions[0]);
}

static void plan(appender *a, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    for (int i = 0; is_users_loop(node) && i < node->results.count; i++) {
      ir_value *carried = ir_carried(node).items[i];
      if (!carried->rank || is_before(carried->sizes[0], node) || a->of_value[carried->id]) continue;
      growth *g = NEW(a->job, growth);
      *g = (growth){node, ir_join(a->job, IR_VALUES(carried), IR_NONE),
                    goes_over_array(node) && carried->rank == 1 ? 0 : -1, false};
      int appends = 0;
      if (!trace(a, g, ir_nexts(node).items[i], false, &appends) || !appends || !stays_within(a, g)) continue;
      for (int k = 0; k < g->versions.count; k++) a->of_value[g->versions.items[k]->id] = g;
      a->changed = true;
    }
    bool is_guessed = is_users_loop(node) && may_run_again(a, node);
    for (int i = 0; is_guessed && i < node->results.count; i++)
      if (a->of_value[ir_carried(node).items[i]->id]) a->of_value[ir_carried(node).items[i]->id]->is_guessed = true;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) plan(a, node->regions[slot]);
  }
}

// A copy of the first `length` rows, with room for `capacity`.
static ir_value *with_room(ir_builder *b, ir_value *array, ir_value *length, ir_value *capacity) {
  ir_region *body = ir_open_indexed(b, array->rank);
  ir_close(b, IR_VALUES(ir_index_if(b, ir_binary(b, IR_LT, body->params.items[0], length), array, body->params)));
  return ir_parallel(b, IR_TABULATE, ir_join(b->job, IR_VALUES(capacity), ir_rest(ir_sizes(array), 1)), IR_NONE, body,
                     NULL, 0)
      .items[0];
}

static ir_value *append(ir_rewriter *r, const growth *g, const ir_value *result) {
  ir_builder *b = r->b;
  const ir_value *shorter = extended_array(result);
  ir_value *room = ir_get(r, shorter), *length = ir_get(r, shorter->sizes[0]), *needed = ir_get(r, result->sizes[0]);
  ir_value *added = affine_build(b, affine_add(affine_of(result->sizes[0]), affine_of(shorter->sizes[0]), -1), r);
  // A map of the same form may also cut an array short.
  added = ir_binary(b, IR_MAX, added, ir_int(b, 0));
  bool is_single = result->rank == 1 && ir_equals(added, 1);
  ir_region *body = is_single ? NULL : ir_open_indexed(b, result->rank);
  ir_values indices = is_single ? IR_VALUES(length)
                                : ir_join(b->job, IR_VALUES(ir_binary(b, IR_ADD, length, body->params.items[0])),
                                          ir_rest(body->params, 1));
  ((appender *)r->data)->unreached = result->node->results.count == 1 ? copying_read(result) : NULL;
  ir_value *block = ir_inline(r, result->node->regions[0], indices).items[result->index];
  ((appender *)r->data)->unreached = NULL;
  if (body) {
    ir_values sizes = ir_join(b->job, IR_VALUES(added), ir_get_all(r, ir_rest(ir_sizes(result), 1)));
    block = ir_parallel(b, IR_TABULATE, sizes, IR_NONE, ir_close(b, IR_VALUES(block)), NULL, 0).items[0];
  }
  if (g->is_guessed) {
    ir_value *fits = ir_binary(b, IR_LE, needed, room->sizes[0]);
    ir_open_branch(b);
    ir_region *yes = ir_close(b, IR_VALUES(ir_put_block(b, room, IR_VALUES(length), block)));
    ir_open_branch(b);
    return ir_if(b, fits, yes, ir_close(b, IR_VALUES(room))).items[0];
  }
  if (g->most_added < 0) {
    ir_value *is_full = ir_binary(b, IR_LT, room->sizes[0], needed), *doubled = ir_binary(b, IR_ADD, needed, needed);
    ir_open_branch(b);
    ir_region *grown = ir_close(b, IR_VALUES(with_room(b, room, length, doubled)));
    ir_open_branch(b);
    room = ir_if(b, is_full, grown, ir_close(b, IR_VALUES(room))).items[0];
  }
  return ir_put_block(b, room, IR_VALUES(length), block);
}

static const growth *growth_of(const appender *a, const ir_node *loop, int member) {
  return a->of_value[ir_carried(loop).items[member]->id];
}

static ir_values run_with_rooms(ir_rewriter *r, const ir_node *node, ir_values starts) {
  ir_builder *b = r->b;
  ir_values bounds = ir_get_all(r, ir_bounds(node));
  ir_loop *loop = ir_begin_loop(b, bounds, node->attr.flags);
  for (int i = 0; i < starts.count; i++) {
    ir_value *old = ir_carried(node).items[i], *start = starts.items[i];
    const growth *g = growth_of(r->data, node, i);
    ir_bind(r, old,
            g && g->most_added < 0 && !g->is_guessed
                ? ir_carry(b, loop, start)
                : ir_carry_sized(b, loop, start, g ? ir_sizes(start) : ir_get_all(r, ir_sizes(old))));
  }
  ir_values yields = ir_inline(r, node->regions[0], ir_view(&loop->index, bounds.count ? 1 : 0));
  b->at = node->at;
  return ir_end_loop(b, loop, yields.items[0], ir_rest(yields, 1));
}

// Each attempt runs the same code, so the second finds the lengths that the first did.
static ir_values run_until_it_fits(ir_rewriter *r, const ir_node *node, ir_values starts) {
  ir_builder *b = r->b;
  ir_loop *attempts = ir_begin_loop(b, IR_NONE, IR_LIBRARY);
  ir_values rooms = ir_join(b->job, starts, IR_NONE), lasts = ir_list(b->job, starts.count);
  for (int i = 0; i < starts.count; i++)
    PUSH(b->job, lasts,
         growth_of(r->data, node, i) ? ir_carry(b, attempts, starts.items[i])
                                     : ir_carry_sized(b, attempts, starts.items[i], ir_sizes(starts.items[i])));
  for (int i = 0; i < starts.count; i++) {
    if (!growth_of(r->data, node, i)) continue;
    ir_value *length = lasts.items[ir_find(ir_carried(node), ir_carried(node).items[i]->sizes[0])];
    rooms.items[i] =
        with_room(b, starts.items[i], starts.items[i]->sizes[0], ir_binary(b, IR_ADD, length, ir_int(b, GUESSED_ROOM)));
  }
  ir_values results = run_with_rooms(r, node, rooms);
  ir_value *overflows = ir_bool(b, false);
  for (int i = 0; i < starts.count; i++) {
    if (!growth_of(r->data, node, i)) continue;
    ir_value *length = results.items[ir_find(ir_carried(node), ir_carried(node).items[i]->sizes[0])];
    overflows = ir_binary(b, IR_OR, overflows, ir_binary(b, IR_LT, rooms.items[i]->sizes[0], length));
  }
  return ir_end_loop(b, attempts, overflows, results);
}

static void carry_rooms(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  ir_values starts = ir_get_all(r, ir_starts(node));
  bool is_guessed = false;
  for (int i = 0; i < starts.count; i++) {
    const growth *g = growth_of(r->data, node, i);
    is_guessed = is_guessed || (g && g->loop == node && g->is_guessed);
    if (!g || g->loop != node || g->most_added < 0) continue;
    ir_value *length = starts.items[i]->sizes[0],
             *more =
                 ir_binary(b, IR_MUL, trip_count(b, ir_get_all(r, ir_bounds(node)), false), ir_int(b, g->most_added));
    starts.items[i] = with_room(b, starts.items[i], length, ir_binary(b, IR_ADD, length, more));
  }
  ir_bind_all(r, node->results, (is_guessed ? run_until_it_fits : run_with_rooms)(r, node, starts));
  for (int i = 0; i < starts.count; i++) {
    const ir_value *result = ir_result(node, i);
    const growth *g = growth_of(r->data, node, i);
    if (g && g->loop == node) ir_bind(r, result, ir_reshape(b, ir_get(r, result), ir_get_all(r, ir_sizes(result))));
  }
}

static bool append_node(ir_rewriter *r, const ir_node *node) {
  const appender *a = r->data;
  if (node == a->unreached) {
    ir_bind(r, ir_result(node, 0), ir_number(r->b, ir_result(node, 0)->type, 0));
    return true;
  }
  bool grows = false;
  for (int i = 0; i < node->results.count; i++)
    grows = grows ||
            a->of_value[(node->op == IR_FOR || node->op == IR_WHILE ? ir_carried(node) : node->results).items[i]->id];
  if (!grows || (node->op != IR_TABULATE && node->op != IR_FOR && node->op != IR_WHILE)) return false;
  if (node->op != IR_TABULATE) {
    carry_rooms(r, node);
    return true;
  }
  // The copy is for any result that is no append.
  ir_copy_node(r, node);
  for (int i = 0; i < node->results.count; i++)
    if (a->of_value[ir_result(node, i)->id])
      ir_bind(r, ir_result(node, i), append(r, a->of_value[ir_result(node, i)->id], ir_result(node, i)));
  return true;
}

const ir_function *amortise_appends(const optimiser *o, const ir_function *function) {
  job *j = o->job;
  if (!ir_contains(function->body, is_users_loop)) return function;
  appender a = {
      j, find_uses(j, function), o->run->oracle != NULL, NEW_ARRAY(j, growth *, function->value_count), NULL, false};
  plan(&a, function->body);
  if (!a.changed) return function;
  ir_rewriter *r = ir_rewriter_new(ir_begin(j), function);
  ir_keep_everything(r);
  r->hook = append_node;
  r->data = &a;
  return ir_rewrite(r);
}
