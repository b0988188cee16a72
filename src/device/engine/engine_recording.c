// Stores commands to run them again: as a graph where the device has those, else one by one.
#include "device/engine/engine_state.h"

#include <string.h>

typedef struct step {
  command command;
  engine_label label;
  int64_t grid[3], block[3];
  struct step *next;
  device_arg args[];
} step;

struct recording {
  arena memory;
  step *first, *last;
  uint64_t launches;
  buffer *kept;
  device_graph *graph;
  recording *next; // among the captured
};

bool engine_start_recording(engine *e, failure *why) {
  if (e->recording) return fail(why, FAILURE_INTERNAL, "a recording has already started");
  e->recording = mem_alloc(sizeof *e->recording);
  return e->recording || fail_memory(why);
}

void recording_keep(recording *r, buffer *b) {
  b->next = r->kept;
  r->kept = b;
}

// The host's bytes go to the device once, now, and each run copies them from there.
static bool write_to_copy(engine *e, command *c, failure *why) {
  buffer *constant = engine_alloc(e, c->bytes, why);
  if (!constant) return false;
  engine_release(e, constant);
  if (!e->device->calls->write(e->device, constant->memory, 0, c->from, c->bytes, why)) return false;
  c->kind = EVENT_COPY;
  c->from = constant->memory;
  return true;
}

bool recording_add(engine *e, const command *c, failure *why) {
  if (c->kind == EVENT_READ)
    return fail(why, FAILURE_REFUSED, "work that is to be replayed cannot wait for a result from the device");
  recording *r = e->recording;
  size_t argument_bytes = c->kind == EVENT_KERNEL ? (size_t)c->count * sizeof(device_arg) : 0;
  step *s = arena_alloc(&r->memory, sizeof *s + argument_bytes);
  if (!s || !label_copy(&r->memory, c->label, &s->label)) return fail_memory(why);
  s->command = *c;
  if (c->kind == EVENT_WRITE && !write_to_copy(e, &s->command, why)) return false;
  if (c->kind == EVENT_KERNEL) {
    s->command.label = &s->label;
    s->command.grid = memcpy(s->grid, c->grid, sizeof s->grid);
    if (c->block) s->command.block = memcpy(s->block, c->block, sizeof s->block);
    if (c->args) s->command.args = memcpy(s->args, c->args, argument_bytes);
    r->launches++;
  }
  *(r->first ? &r->last->next : &r->first) = s;
  r->last = s;
  return true;
}

static bool make_graph(device *d, recording *r, failure *why) {
  if (!d->calls->start_capture(d, why)) return false;
  bool issued = true;
  for (const step *s = r->first; s && issued; s = s->next) issued = command_issue(d, &s->command, why);
  r->graph = d->calls->end_capture(d, why);
  return issued && r->graph;
}

recording *engine_end_recording(engine *e, failure *why) {
  recording *r = e->recording;
  e->recording = NULL;
  if (!r) fail(why, FAILURE_INTERNAL, "no recording has started");
  if (!r || !r->first || !e->device->calls->start_capture || make_graph(e->device, r, why)) return r;
  engine_free_recording(e, r);
  return NULL;
}

// A profile needs each command's own times, which a graph hides.
bool engine_replay(engine *e, const recording *r, failure *why) {
  if (r->graph && !e->timeline.observer && !e->recording) {
    e->stats.launches += r->launches;
    return e->device->calls->replay(e->device, r->graph, why);
  }
  for (const step *s = r->first; s; s = s->next)
    if (!engine_submit(e, &s->command, why)) return false;
  return true;
}

void engine_free_recording(engine *e, recording *r) {
  if (!r) return;
  if (r->graph) e->device->calls->free_graph(e->device, r->graph);
  for (buffer *b = r->kept, *next; b; b = next) {
    next = b->next;
    engine_release(e, buffer_share(b));
  }
  arena_free(&r->memory);
  mem_free(r);
}

void recording_hand_over(engine *e, failure *why) {
  recording *r = e->recording;
  device *d = e->device;
  e->recording = NULL;
  if (why->kind || !d->calls->join_capture(d, why)) {
    engine_free_recording(e, r);
    return;
  }
  for (const step *s = r->first; s && command_issue(d, &s->command, why);) s = s->next;
  r->next = e->captured;
  e->captured = r;
}

void recordings_free_captured(engine *e) {
  for (recording *r; (r = e->captured);) {
    e->captured = r->next;
    engine_free_recording(e, r);
  }
}
