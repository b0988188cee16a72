// Opens a device, and takes buffers, transfers and launches to it.
#include "device/engine/engine_state.h"

#include <string.h>

#include "device/system.h"

enum { CATCH_UP_LAUNCHES = 96 };

static void before_free(void *e) { bundle_issue(e); }

engine *engine_open(const char *name, failure *why) { return engine_open_share(name, (device_share){0}, why); }

engine *engine_open_share(const char *name, device_share share, failure *why) {
  if (!name) name = system_setting("HONE_DEVICE");
  engine *e = mem_alloc(sizeof *e);
  if (!e) {
    fail_memory(why);
    return NULL;
  }
  if (cache_start(&e->cache, why) && system_number_setting("HONE_MEMORY_LIMIT", &e->pool.limit, why))
    e->device = device_open(name ? name : "auto", share, why);
  if (!e->device) {
    mem_free(e);
    return NULL;
  }
  e->pool.device = e->device;
  e->pool.before_free = before_free;
  e->pool.data = e;
  e->pool.allocations = &e->stats.allocations;
  return e;
}

void engine_wait_quietly(engine *e) {
  bundle_issue(e);
  if (!e->device->info.host_memory) e->device->calls->wait(e->device, &(failure){0});
}

static bool end_quarantine(engine *e, failure *why) {
  bool waited = e->device->calls->wait_for_others(e->device, why);
  for (buffer *b; (b = e->quarantined);) {
    e->quarantined = b->next;
    pool_return(&e->pool, b);
  }
  return waited;
}

void engine_close(engine *e) {
  if (!e) return;
  engine_wait_quietly(e);
  if (e->recording) engine_free_recording(e, engine_end_recording(e, &(failure){0}));
  recordings_free_captured(e);
  timeline_flush(e, false);
  if (e->quarantined) end_quarantine(e, &(failure){0});
  pool_trim(&e->pool, 0);
  bundle_forget_graphs(e);
  mem_free(e->bundle);
  modules_unload(e);
  e->device->calls->close(e->device);
  mem_free(e);
}

const device_info *engine_device(const engine *e) { return &e->device->info; }
engine_stats *engine_counters(engine *e) { return &e->stats; }
engine_hooks *engine_get_hooks(engine *e) { return &e->hooks; }
void engine_flush(engine *e) { bundle_issue(e); }
void engine_keep_queue_short(engine *e, bool keeps) { e->keeps_queue_short = keeps && e->device->calls->catch_up; }
bool engine_may_go_on(const engine *e, failure *why) { return device_may_go_on(e->device, why); }
void engine_resume(engine *e) { atomic_store_explicit(&e->device->interrupted, false, memory_order_relaxed); }

void engine_interrupt(engine *e) {
  e->device->interrupted = true;
  if (e->device->calls->interrupt) e->device->calls->interrupt(e->device);
}

uint64_t engine_memory_in_use(const engine *e) {
  uint64_t bytes = e->pool.used;
  for (const buffer *b = e->quarantined; b; b = b->next) bytes -= b->capacity;
  return bytes;
}

void engine_limit_memory(engine *e, uint64_t bytes) {
  e->pool.limit = bytes;
  if (bytes) pool_trim(&e->pool, bytes > e->pool.used ? bytes - e->pool.used : 0);
}

buffer *engine_alloc(engine *e, uint64_t bytes, failure *why) {
  // A wait for all streams would spoil the caller's capture.
  bool may_wait = !(e->recording && e->is_on_callers_stream);
  return !e->quarantined || !may_wait || end_quarantine(e, why) ? pool_take(&e->pool, bytes, why) : NULL;
}

buffer *engine_wrap(engine *e, device_memory memory, uint64_t bytes, void (*release)(void *), void *data,
                    failure *why) {
  (void)e;
  buffer *b = mem_alloc(sizeof *b);
  if (b)
    *b = (buffer){.memory = memory, .capacity = bytes, .owners = 1, .release = release, .release_data = data};
  else
    fail_memory(why);
  return b;
}

void engine_release(engine *e, buffer *b) {
  if (!b || --b->owners > 0) return;
  if (e->recording) {
    recording_keep(e->recording, b);
  } else if (b->pooled) {
    pool_return(&e->pool, b);
  } else {
    if (b->release) engine_wait_quietly(e); // the owner may free the memory at once
    if (b->release) b->release(b->release_data);
    mem_free(b);
  }
}

void engine_release_exported(engine *e, buffer *b) {
  if (!e->device->calls->wait_for_others || !b->pooled || b->owners > 1) {
    engine_release(e, b);
    return;
  }
  b->next = e->quarantined;
  e->quarantined = b;
}

bool command_issue(device *d, const command *c, failure *why) {
  switch (c->kind) {
  case EVENT_KERNEL: return d->calls->launch(d, c->kernel, c->grid, c->block, c->args, c->count, why);
  case EVENT_WRITE: return d->calls->write(d, c->to, c->to_offset, c->from, c->bytes, why);
  case EVENT_READ: return d->calls->read(d, c->from, c->from_offset, c->to, c->bytes, why);
  default: return d->calls->copy(d, c->to, c->to_offset, c->from, c->from_offset, c->bytes, why);
  }
}

bool engine_submit(engine *e, const command *c, failure *why) {
  if (e->recording) return recording_add(e, c, why);
  e->stats.launches += c->kind == EVENT_KERNEL;
  e->stats.uploads += c->kind == EVENT_WRITE;
  e->stats.downloads += c->kind == EVENT_READ;
  if (e->timeline.observer) return timeline_issue(e, c, why);
  if (!e->bundle || e->bundle_depth == 0) return command_issue(e->device, c, why);
  return c->kind == EVENT_KERNEL ? bundle_add(e, c, why) : bundle_settle(e, why) && command_issue(e->device, c, why);
}

static const char *string_copy(arena *memory, const char *string) {
  if (!string || !*string) return "";
  size_t bytes = strlen(string) + 1;
  char *copy = arena_alloc(memory, bytes);
  return copy ? memcpy(copy, string, bytes) : NULL;
}

bool label_copy(arena *memory, const engine_label *from, engine_label *to) {
  *to = from ? *from : (engine_label){0};
  to->name = string_copy(memory, to->name);
  to->sources = string_copy(memory, to->sources);
  to->lines = string_copy(memory, to->lines);
  return to->name && to->sources && to->lines;
}

static bool holds(const buffer *b, uint64_t offset, uint64_t bytes, failure *why) {
  return (offset <= b->capacity && bytes <= b->capacity - offset) ||
         fail(why, FAILURE_INTERNAL, "a transfer reaches past the end of its buffer");
}

bool engine_write(engine *e, buffer *to, uint64_t offset, const void *from, uint64_t bytes, failure *why) {
  command c = {EVENT_WRITE, .to = to->memory, .to_offset = offset, .from = (void *)from, .bytes = bytes};
  return bytes == 0 || (holds(to, offset, bytes, why) && engine_submit(e, &c, why));
}

bool engine_read(engine *e, const buffer *from, uint64_t offset, void *to, uint64_t bytes, failure *why) {
  if (bytes == 0) return engine_wait(e, why);
  command c = {EVENT_READ, .to = to, .from = from->memory, .from_offset = offset, .bytes = bytes};
  return holds(from, offset, bytes, why) && engine_submit(e, &c, why) && (!e->timeline.first || engine_wait(e, why));
}

// GPUs leave a copy between overlapping ranges undefined.
static bool copy_by_detour(engine *e, const command *c, failure *why) {
  buffer *detour = engine_alloc(e, c->bytes, why);
  if (!detour) return false;
  command out = *c;
  command back = *c;
  out.to = back.from = detour->memory;
  out.to_offset = back.from_offset = 0;
  bool done = engine_submit(e, &out, why) && engine_submit(e, &back, why);
  engine_release(e, detour);
  return done;
}

bool engine_copy(engine *e, buffer *to, uint64_t to_offset, const buffer *from, uint64_t from_offset, uint64_t bytes,
                 failure *why) {
  if (bytes == 0) return true;
  if (!holds(to, to_offset, bytes, why) || !holds(from, from_offset, bytes, why)) return false;
  command c = {EVENT_COPY, .to = to->memory, .from = from->memory, to_offset, from_offset, bytes};
  bool overlap = to->memory == from->memory && to_offset < from_offset + bytes && from_offset < to_offset + bytes;
  return overlap && !e->device->info.host_memory ? copy_by_detour(e, &c, why) : engine_submit(e, &c, why);
}

bool engine_wait(engine *e, failure *why) {
  if (e->recording) return recording_add(e, &(command){.kind = EVENT_READ}, why);
  if (!bundle_settle(e, why)) return false;
  bool done = e->device->calls->wait(e->device, why);
  if (e->timeline.first) timeline_flush(e, done);
  return done;
}

bool engine_launch(engine *e, device_kernel *kernel, const int64_t grid[3], const int64_t block[3],
                   const device_arg *args, int count, const engine_label *label, failure *why) {
  if (count > DEVICE_MOST_ARGUMENTS)
    return fail(why, FAILURE_REFUSED, "a kernel's %d arguments exceed the limit of %d", count, DEVICE_MOST_ARGUMENTS);
  command c = {EVENT_KERNEL, label, .kernel = kernel, .grid = grid, .block = block, .args = args, .count = count};
  if (!engine_submit(e, &c, why)) return false;
  if (!e->keeps_queue_short || !e->bundle_depth || e->recording || ++e->launches_ahead < CATCH_UP_LAUNCHES) return true;
  e->launches_ahead = 0;
  return e->device->calls->catch_up(e->device, why);
}
