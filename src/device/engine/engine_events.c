// Times commands for an observer, and holds a GPU's events until their work is done.
#include "device/engine/engine_state.h"

enum { MOST_PENDING = 4096 };

typedef struct pending_event {
  engine_event event;
  device_timer *timer; // NULL for the host's own work
  struct pending_event *next;
} pending_event;

static engine_event host_event(engine_event_kind kind, const engine_label *label, int64_t start) {
  int64_t end = clock_now();
  engine_event event = {kind, *label, .device = {start, start, start, end}, .host_start = start, .host_end = end};
  if (!event.label.name) event.label.name = "";
  if (!event.label.sources) event.label.sources = "";
  if (!event.label.lines) event.label.lines = "";
  return event;
}

static pending_event *new_pending(timeline *t, const engine_label *label, failure *why) {
  pending_event *pending = arena_alloc(&t->memory, sizeof *pending);
  if (pending && label_copy(&t->memory, label, &pending->event.label)) return pending;
  fail_memory(why);
  return NULL;
}

static void append(timeline *t, pending_event *pending) {
  *(t->first ? &t->last->next : &t->first) = pending;
  t->last = pending;
  t->count++;
}

bool timeline_issue(engine *e, const command *c, failure *why) {
  timeline *t = &e->timeline;
  device *d = e->device;
  engine_label label = c->label ? *c->label : (engine_label){.bytes = c->kind == EVENT_KERNEL ? 0 : c->bytes};
  if (!d->calls->start_timer) {
    int64_t start = clock_now();
    if (!command_issue(d, c, why)) return false;
    engine_event event = host_event(c->kind, &label, start);
    t->observer(t->data, &event);
    return true;
  }
  if (t->count >= MOST_PENDING && !engine_wait(e, why)) return false;
  pending_event *pending = new_pending(t, &label, why);
  int64_t start = clock_now();
  if (pending) pending->timer = d->calls->start_timer(d, why);
  if (!pending || !pending->timer) return false;
  bool issued = command_issue(d, c, why);
  d->calls->stop_timer(d, pending->timer);
  if (!issued) {
    d->calls->finish_timer(d, pending->timer, NULL);
    return false;
  }
  pending->event = host_event(c->kind, &pending->event.label, start);
  pending->event.device.submit = pending->event.host_end;
  append(t, pending);
  return true;
}

static bool add_host_event(timeline *t, engine_event event, failure *why) {
  if (!t->first) {
    t->observer(t->data, &event);
    return true;
  }
  pending_event *pending = new_pending(t, &event.label, why);
  if (!pending) return false;
  event.label = pending->event.label;
  pending->event = event;
  append(t, pending);
  return true;
}

bool timeline_add_compile(engine *e, const char *name, bool cached, int64_t start, failure *why) {
  engine_event event = host_event(EVENT_COMPILE, &(engine_label){.name = name}, start);
  event.cached = cached;
  return add_host_event(&e->timeline, event, why);
}

bool engine_report(engine *e, engine_event_kind kind, const engine_label *label, int64_t start, failure *why) {
  if (!e->timeline.observer) return true;
  return add_host_event(&e->timeline, host_event(kind, label ? label : &(engine_label){0}, start), why);
}

// The two clocks agree only to some microseconds. The duration, which is the device's alone, is kept.
static void put_in_order(device_times *times) {
  int64_t duration = times->end > times->start ? times->end - times->start : 0;
  if (times->start < times->queued) times->start = times->queued;
  if (times->submit < times->queued) times->submit = times->queued;
  if (times->submit > times->start) times->submit = times->start;
  times->end = times->start + duration;
}

void timeline_flush(engine *e, bool deliver) {
  timeline *t = &e->timeline;
  for (pending_event *pending = t->first; pending; pending = pending->next) {
    if (pending->timer)
      e->device->calls->finish_timer(e->device, pending->timer, deliver ? &pending->event.device : NULL);
    put_in_order(&pending->event.device);
    if (deliver) t->observer(t->data, &pending->event);
  }
  arena_free(&t->memory);
  t->first = t->last = NULL;
  t->count = 0;
}

bool engine_observe(engine *e, engine_observer *observer, void *data, failure *why) {
  bool done = e->device->calls->wait(e->device, why);
  timeline_flush(e, done);
  e->timeline.observer = observer;
  e->timeline.data = data;
  return done;
}
