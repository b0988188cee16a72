// Reads, replaces and appends an array's items. Where the array is on the host and ready, that takes no kernel.
#include <inttypes.h>
#include <string.h>

#include "api/copies.h"

// The type of what an index gives: an element, or a row.
static const type *item_type(context *c, const type *array) {
  return type_array(c, type_element(array), array->public.rank - 1);
}

static bool check_item(context *c, const value *array, const value *item, const char *call) {
  const type *wanted = value_expect_array(c, array, call) ? item_type(c, array->type) : NULL;
  if (!wanted || wanted == item->type) return wanted;
  return fail(&c->why, FAILURE_REFUSED, "%s: the items of %s are %s, not %s", call, array->type->public.name,
              wanted->public.name, item->type->public.name);
}

// Calls `source`, under this name, with the arguments and then the indices.
static value *call_with_indices(context *c, const char *name, const char *source, int count, const int64_t *indices) {
  value *args[4];
  int given = (int)c->arg_count;
  for (int i = 0; i < given; i++) args[i] = call_take(c, i);
  for (int i = 0; i < count; i++) args[given + i] = value_scalar(c, IR_I64, (ir_word){.i = indices[i]});
  callee *called = c->why.kind ? NULL : callee_of_library(c, source);
  if (called) called->name = name;
  return graph_call(c, called, args, given + count, (position){0});
}

static bool check_index(context *c, const value *array, int64_t index) {
  const future *first = array->futures[0];
  if (!first->sized || (index >= 0 && index < first->sizes[0])) return true;
  return fail(&c->why, FAILURE_RUN, "index %" PRId64 " is out of bounds for size %" PRId64, index, first->sizes[0]);
}

// The host address of a vector's element, if it has one now.
static void *find_element(const context *c, const value *array, int64_t index) {
  const future *only = array->futures[0];
  if (!type_is_plain(array->type) || only->rank != 1 || !future_is_trusted(c, only)) return NULL;
  return future_host_bytes(c, only, (uint64_t)index * (uint64_t)ir_type_size(only->type));
}

hone_value hone_get(hone_value array, int64_t index) {
  context *c = call_begin(NULL, 1, &array);
  if (!c) return call_failed();
  const value *from = c->args[0];
  if (!value_expect_array(c, from, "hone_get") || !check_index(c, from, index)) return call_end(c, NULL);
  const void *element = find_element(c, from, index);
  if (!element) return call_end(c, call_with_indices(c, "hone_get", "(array, index) => array[index]", 1, &index));
  ir_type scalar = from->futures[0]->type;
  return call_end(c, value_scalar(c, scalar, ir_word_load(scalar, element, 0)));
}

hone_value(hone_set)(hone_value array, int64_t index, hone_value item) {
  context *c = call_begin_with(NULL, array, 1, &item);
  if (!c) return call_failed();
  const value *to = c->args[0];
  if (!check_item(c, to, c->args[1], "hone_set") || !check_index(c, to, index)) return call_end(c, NULL);
  const future *given = c->args[1]->futures[0];
  void *element = find_element(c, to, index);
  if (!element || !future_is_private(to->futures[0]) || !future_is_known(c, given))
    return call_end(c, call_with_indices(
                           c, "hone_set",
                           "(old, item, index) => { var array = old; array[index] = item; return array; }", 1, &index));
  ir_word_store(given->type, element, 0, given->word);
  return call_end(c, call_take(c, 0));
}

hone_value hone_slice(hone_value array, int64_t from, int64_t to) {
  context *c = call_begin(NULL, 1, &array);
  if (!c) return call_failed();
  if (!value_expect_array(c, c->args[0], "hone_slice")) return call_end(c, NULL);
  return call_end(c,
                  call_with_indices(c, "hone_slice", "(array, from, to) => array[from..to]", 2, (int64_t[]){from, to}));
}

// The bytes of `items` items, or false if no array can have as many.
static bool measure_items(context *c, const future *array, int64_t items, uint64_t *bytes) {
  int64_t elements = items;
  for (int axis = 1; axis < array->rank; axis++)
    if (__builtin_mul_overflow(elements, array->sizes[axis], &elements)) elements = IR_SIZE_LIMIT;
  *bytes = (uint64_t)elements * (uint64_t)ir_type_size(array->type);
  if (items >= 0 && items < IR_SIZE_LIMIT && elements < IR_SIZE_LIMIT) return true;
  return fail(&c->why, FAILURE_REFUSED, "an array cannot have %" PRId64 " items", items);
}

static bool replace_future(context *c, future **place, future *with) {
  if (!with) return false;
  future_release(c, *place);
  *place = with;
  return true;
}

// Pending readers would force a copy, so they run first.
static bool make_private(context *c, future **array, uint64_t room, position writer) {
  if (!future_is_private(*array)) graph_start_readers(c, *array);
  profile_name_transfers(c->profile, "hone_push");
  return future_is_private(*array) || replace_future(c, array, copies_force(c, *array, room, writer));
}

static bool append_on_host(context *c, future *array, const future *item, uint64_t end, uint64_t bytes) {
  if (!array->staged.bytes) array->staged.offset = end;
  if (!grow_array(&array->staged.bytes, &array->staged.capacity, end + bytes - array->staged.offset + 1, 1))
    return fail_memory(&c->why);
  return future_read(c, item, future_host_bytes(c, array, end));
}

static bool append_on_device(context *c, future *array, future *item, uint64_t end, uint64_t bytes) {
  if (!future_place(c, array, end + bytes) || (item->rank && !future_place(c, item, 0))) return false;
  if (!item->buffer) return future_read(c, item, future_host_bytes(c, array, end));
  if (!future_is_trusted(c, item)) future_blame(array, item->verdict, item->run);
  return !bytes || engine_copy(c->engine, array->buffer, end, item->buffer, 0, bytes, &c->why);
}

static bool append(context *c, future **place, future *item, position writer) {
  for (int axis = 0; axis < item->rank; axis++)
    if (item->sizes[axis] != (*place)->sizes[axis + 1])
      return fail(&c->why, FAILURE_RUN,
                  "hone_push: the array's axis %d has size %" PRId64 ", but the item's is %" PRId64, axis + 1,
                  (*place)->sizes[axis + 1], item->sizes[axis]);
  uint64_t end = future_bytes(*place), room;
  if (!measure_items(c, *place, (*place)->sizes[0] + 1, &room) || !make_private(c, place, room, writer)) return false;
  bool stays_on_host = !c->device->host_memory && !item->buffer;
  if (!(stays_on_host ? append_on_host(c, *place, item, end, room - end)
                      : append_on_device(c, *place, item, end, room - end)))
    return false;
  (*place)->sizes[0]++;
  return true;
}

hone_value(hone_push)(hone_value array, hone_value item) {
  context *c = call_begin_with(NULL, array, 1, &item);
  if (!c) return call_failed();
  value *to = call_take(c, 0);
  const value *given = c->args[1];
  bool good = check_item(c, to, given, "hone_push") && value_start(c, given, false) && value_start(c, to, false);
  for (int i = 0; good && i < to->type->leaf_count; i++) good = append(c, &to->futures[i], given->futures[i], to->site);
  return call_end(c, to);
}

static bool reserve(context *c, future **array, int64_t capacity) {
  uint64_t room;
  if (!measure_items(c, *array, capacity, &room)) return false;
  if (room <= future_bytes(*array)) return true;
  profile_name_transfers(c->profile, "hone_reserve");
  return future_is_private(*array) ? future_place(c, *array, room)
                                   : replace_future(c, array, future_clone(c, *array, room));
}

hone_value hone_reserve(hone_value array, int64_t capacity) {
  context *c = call_begin(NULL, 1, &array);
  if (!c) return call_failed();
  value *v = call_take(c, 0);
  bool good = value_expect_array(c, v, "hone_reserve") && value_start(c, v, false);
  for (int i = 0; good && i < v->type->leaf_count; i++) good = reserve(c, &v->futures[i], capacity);
  return call_end(c, v);
}

hone_value hone_copy(hone_value x) {
  context *c = call_begin(NULL, 1, &x);
  if (!c) return call_failed();
  value *v = call_take(c, 0);
  bool good = value_start(c, v, false);
  profile_name_transfers(c->profile, "hone_copy");
  for (int i = 0; good && i < v->type->leaf_count; i++)
    if (v->futures[i]->rank && !future_is_private(v->futures[i]))
      good = replace_future(c, &v->futures[i], future_clone(c, v->futures[i], 0));
  return call_end(c, v);
}
