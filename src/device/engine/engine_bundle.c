// Gathers a loop's launches into windows, and replays a window that comes again, with the very same arguments, as one
// graph. The device then starts each kernel sooner after the last, and the host makes one call for many.
#include "device/engine/engine_state.h"

#include <string.h>

#include "base/hash.h"
#include "base/text.h"

// Most loops' periods, with the rotation of their buffers, divide the window.
enum { WINDOW = 48, SHORTEST_GRAPH = 8, KNOWN_WINDOWS = 64, ROOM = 1 << 16 };

// Has no unset bytes, so that windows can be compared as memory.
typedef struct held_launch {
  device_kernel *kernel;
  int64_t grid[3], block[3], count;
  device_arg args[];
} held_launch;

typedef struct known_window {
  uint64_t hash, last_use;
  size_t bytes;
  void *launches; // NULL until it comes a second time
  device_graph *graph;
} known_window;

struct bundle {
  failure unreported;
  uint64_t clock;
  known_window known[KNOWN_WINDOWS];
  int count;
  size_t bytes;
  _Alignas(held_launch) char launches[ROOM];
};

static size_t launch_bytes(int64_t count) { return sizeof(held_launch) + (size_t)count * sizeof(device_arg); }

static bool issue_held(device *d, const bundle *b, failure *why) {
  for (size_t at = 0; at < b->bytes;) {
    const held_launch *held = (const held_launch *)(b->launches + at);
    if (!d->calls->launch(d, held->kernel, held->grid, held->block, held->args, (int)held->count, why)) return false;
    at += launch_bytes(held->count);
  }
  return true;
}

static void forget(device *d, known_window *window) {
  if (window->graph) d->calls->free_graph(d, window->graph);
  mem_free(window->launches);
  *window = (known_window){0};
}

// A graph only saves time, so without one the launches go singly, and report their own failures.
static void make_graph(device *d, const bundle *b, known_window *window) {
  failure unheard = {0};
  window->launches = mem_alloc(b->bytes);
  if (!window->launches) return;
  memcpy(window->launches, b->launches, b->bytes);
  if (!d->calls->start_capture(d, &unheard)) return;
  bool issued = issue_held(d, b, &unheard);
  window->graph = d->calls->end_capture(d, &unheard);
  if (issued || !window->graph) return;
  d->calls->free_graph(d, window->graph);
  window->graph = NULL;
}

static device_graph *graph_for_held(device *d, bundle *b) {
  uint64_t hash = hash_bytes(0, b->launches, b->bytes);
  known_window *oldest = b->known;
  for (known_window *window = b->known; window < b->known + KNOWN_WINDOWS; window++) {
    if (window->last_use < oldest->last_use) oldest = window;
    if (window->hash != hash || window->bytes != b->bytes) continue;
    if (window->launches && memcmp(window->launches, b->launches, b->bytes) != 0) continue;
    if (!window->launches) make_graph(d, b, window);
    window->last_use = ++b->clock;
    return window->graph;
  }
  forget(d, oldest);
  *oldest = (known_window){.hash = hash, .last_use = ++b->clock, .bytes = b->bytes};
  return NULL;
}

void bundle_issue(engine *e) {
  bundle *b = e->bundle;
  if (!b || b->count == 0) return;
  device *d = e->device;
  device_graph *graph = b->count >= SHORTEST_GRAPH ? graph_for_held(d, b) : NULL;
  if (graph)
    d->calls->replay(d, graph, &b->unreported);
  else
    issue_held(d, b, &b->unreported);
  b->count = 0;
  b->bytes = 0;
}

bool bundle_settle(engine *e, failure *why) {
  bundle_issue(e);
  failure *unreported = e->bundle ? &e->bundle->unreported : NULL;
  if (!unreported || unreported->kind == FAILURE_NONE) return true;
  fail(why, unreported->kind, "%s", unreported->text);
  unreported->kind = FAILURE_NONE;
  return false;
}

bool bundle_add(engine *e, const command *c, failure *why) {
  bundle *b = e->bundle;
  size_t bytes = launch_bytes(c->count);
  if (b->bytes + bytes > ROOM && !bundle_settle(e, why)) return false;
  held_launch *held = memset(b->launches + b->bytes, 0, bytes);
  held->kernel = c->kernel;
  memcpy(held->grid, c->grid, sizeof held->grid);
  memcpy(held->block, c->block, sizeof held->block);
  held->count = c->count;
  for (int i = 0; i < c->count; i++) {
    held->args[i].bits = c->args[i].bits;
    held->args[i].size = c->args[i].size;
  }
  b->bytes += bytes;
  return ++b->count < WINDOW || bundle_settle(e, why);
}

void bundle_forget_graphs(engine *e) {
  for (int i = 0; e->bundle && i < KNOWN_WINDOWS; i++) forget(e->device, &e->bundle->known[i]);
}

void engine_start_bundle(engine *e) {
  if (!e->bundle && e->device->calls->start_capture) e->bundle = mem_alloc(sizeof *e->bundle);
  if (e->bundle_depth++ == 0) e->launches_ahead = 0;
}

bool engine_end_bundle(engine *e, failure *why) { return --e->bundle_depth > 0 || bundle_settle(e, why); }
