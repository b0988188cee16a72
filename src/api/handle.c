// Turns handles into values and back. A handle names a slot and the generation that the slot had when it was made;
// a shell never uses a generation twice.
#include <string.h>

#include "api/shell.h"
#include "api/value.h"

// A failed value has this slot, and its status as the generation.
#define FAILED_SLOT UINT32_MAX

hone_value call_failed(void) { return (hone_value){0, FAILED_SLOT, (uint64_t)error_status()}; }

hone_value handle_new(context *c, value *v) {
  if (!c->why.kind && !c->first_free) {
    if (c->slot_count + 1 < FAILED_SLOT && grow_array(&c->slots, &c->slot_capacity, c->slot_count + 1, sizeof(slot))) {
      c->slots[c->slot_count++] = (slot){0};
      c->first_free = (uint32_t)c->slot_count;
    } else {
      fail_memory(&c->why);
    }
  }
  if (c->why.kind) {
    value_free(c, v);
    return (hone_value){c->shell->number, FAILED_SLOT, c->why.kind};
  }
  uint32_t index = c->first_free - 1;
  c->first_free = c->slots[index].next_free;
  c->slots[index] = (slot){v, c->shell->next_generation++, 0};
  return (hone_value){c->shell->number, index, c->slots[index].generation};
}

hone_value call_end(context *c, value *result) {
  hone_value handle = handle_new(c, result);
  context_leave(c);
  return handle;
}

static slot *find_slot(const context *c, hone_value handle) {
  if (!c || handle.context != c->shell->number || handle.slot >= c->slot_count) return NULL;
  slot *found = &c->slots[handle.slot];
  return found->value && found->generation == handle.generation ? found : NULL;
}

static value *empty_slot(context *c, slot *s) {
  value *v = s->value;
  *s = (slot){.next_free = c->first_free};
  c->first_free = (uint32_t)(s - c->slots) + 1;
  return v;
}

// Locks the context of a live handle; else gives NULL and leaves no message.
static context *enter_quietly(hone_value handle, slot **found) {
  hone_ctx *shell = shell_find(handle.context);
  if (!shell || !shell_lock(shell)) return NULL;
  *found = find_slot(shell->context, handle);
  if (*found) return shell->context;
  shell_unlock(shell);
  return NULL;
}

static void drop_quietly(hone_value handle) {
  slot *found;
  context *c = enter_quietly(handle, &found);
  if (!c) return;
  value_free(c, empty_slot(c, found));
  context_leave(c);
}

// Says why the handle is of no use, to `c` if it is not NULL.
static void reject(context *c, hone_value handle) {
  failure own;
  own.kind = FAILURE_NONE;
  failure *why = c ? &c->why : &own;
  if (why->kind) return;
  bool about_all = false;
  if (handle.slot == FAILED_SLOT && handle.generation >= FAILURE_RUN && handle.generation <= FAILURE_INTERRUPTED) {
    fail(why, (failure_kind)handle.generation, "the value is the result of a call that failed");
  } else if (!c || !shell_find(handle.context)) {
    fail(why, FAILURE_REFUSED, "the handle is zeroed or was not made by Hone");
  } else if (handle.context != c->shell->number) {
    about_all = !fail(why, FAILURE_REFUSED, "the value belongs to another context, or to one that was closed");
  } else if (handle.generation < c->shell->first_generation) {
    about_all = !fail(why, FAILURE_REFUSED, "the value's context was closed");
  } else {
    fail(why, FAILURE_REFUSED, "the value was already consumed; use hone_share to pass a value and keep it");
  }
  if (!c) error_echo(why);
  if (about_all) error_keep(0, why);
}

typedef struct handle_list {
  const hone_value *first; // may be NULL
  const hone_value *rest;
  int count; // of both
} handle_list;

static hone_value handle_at(handle_list list, int index) {
  return !list.first ? list.rest[index] : index == 0 ? *list.first : list.rest[index - 1];
}

static void drop_all(handle_list list) {
  for (int i = 0; i < list.count; i++) drop_quietly(handle_at(list, i));
}

static void take_all(context *c, handle_list list) {
  if (!grow_array(&c->args, &c->arg_capacity, (size_t)list.count, sizeof(value *))) {
    fail_memory(&c->why);
    return;
  }
  for (int i = 0; i < list.count && !c->why.kind; i++) {
    slot *found = find_slot(c, handle_at(list, i));
    if (!found) {
      reject(c, handle_at(list, i));
      return;
    }
    c->args[c->arg_count] = empty_slot(c, found);
    value_check(c, c->args[c->arg_count++]);
  }
}

static context *begin(hone_ctx *ctx, handle_list list) {
  for (int i = 0; i < list.count && !ctx; i++) ctx = shell_find(handle_at(list, i).context);
  if (!ctx && list.count) {
    reject(NULL, handle_at(list, 0));
    return NULL;
  }
  context *c = context_enter(ctx);
  if (c) {
    take_all(c, list);
    if (!c->why.kind) return c;
    context_leave(c);
  }
  drop_all(list);
  return NULL;
}

static bool is_list(int count, const hone_value *handles) {
  if (count >= 0 && (handles || count == 0) && count < INT32_MAX) return true;
  error_report(0, FAILURE_REFUSED, handles || count < 0 ? "%d is no count of values" : "the %d values are NULL", count);
  return false;
}

context *call_begin(hone_ctx *ctx, int count, const hone_value *handles) {
  return is_list(count, handles) ? begin(ctx, (handle_list){NULL, handles, count}) : NULL;
}

context *call_begin_with(hone_ctx *ctx, hone_value first, int count, const hone_value *handles) {
  if (is_list(count, handles)) return begin(ctx, (handle_list){&first, handles, count + 1});
  drop_quietly(first);
  return NULL;
}

context *call_inspect(hone_value handle, value **found) {
  hone_ctx *ctx = shell_find(handle.context);
  if (!ctx) {
    reject(NULL, handle);
    return NULL;
  }
  context *c = context_enter(ctx);
  if (!c) return NULL;
  const slot *s = find_slot(c, handle);
  if (!s) reject(c, handle);
  if (s && value_check(c, s->value)) {
    *found = s->value;
    return c;
  }
  context_leave(c);
  return NULL;
}

value *call_take(context *c, int index) {
  value *v = c->args[index];
  c->args[index] = NULL;
  return v;
}

hone_value(hone_share)(hone_value handle) {
  value *v;
  context *c = call_inspect(handle, &v);
  if (!c) return (hone_value){handle.context, FAILED_SLOT, (uint64_t)error_status()};
  value *twin = value_of_futures(c, v->type, v->futures);
  if (twin) twin->site = v->site;
  return call_end(c, twin);
}

void hone_drop(hone_value handle) {
  if (handle.slot == FAILED_SLOT || !handle.context) return;
  hone_ctx *ctx = shell_find(handle.context);
  context *c = ctx ? context_enter(ctx) : NULL;
  if (!ctx) reject(NULL, handle);
  if (!c) return;
  slot *found = find_slot(c, handle);
  if (found)
    value_free(c, empty_slot(c, found));
  else
    reject(c, handle);
  context_leave(c);
}

bool hone_failed(hone_value handle) {
  slot *found;
  context *c = enter_quietly(handle, &found);
  if (!c) return true;
  bool failed = false;
  for (int i = 0; i < found->value->type->leaf_count; i++) failed |= future_has_failed(found->value->futures[i]);
  context_leave(c);
  return failed;
}

// A name that finds no memory is left out of the report, which is no reason to fail the call.
position context_site(context *c, const char *file, int line) {
  if (!context_traces_copies(c) || !file) return (position){0};
  size_t length = strlen(file);
  source_file *known = hash_table_find(&c->files, file, length);
  if (!known) {
    known = arena_alloc(&c->memory, sizeof *known + length + 1);
    if (!known || !hash_table_add(&c->files, file, length, known)) return (position){0};
    known->path = memcpy(known + 1, file, length + 1);
  }
  return (position){.file = known, .line = line};
}

hone_value hone_at(hone_value handle, const char *file, int line) {
  hone_ctx *shell = shell_find(handle.context);
  slot *found;
  context *c =
      shell && atomic_load_explicit(&shell->traces, memory_order_relaxed) ? enter_quietly(handle, &found) : NULL;
  if (!c) return handle;
  found->value->site = context_site(c, file, line);
  context_leave(c);
  return handle;
}
