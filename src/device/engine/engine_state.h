// What the files of the engine share.
#ifndef HONE_DEVICE_ENGINE_ENGINE_STATE_H
#define HONE_DEVICE_ENGINE_ENGINE_STATE_H

#include "base/memory.h"
#include "device/engine/cache.h"
#include "device/engine/engine_events.h"
#include "device/engine/pool.h"

enum { MODULE_BUCKETS = 256 };

// One piece of work for the queue. A write or read has the host's side in `to` or `from`.
typedef struct command {
  engine_event_kind kind;
  const engine_label *label; // may be NULL
  union {
    struct {
      void *to, *from;
      uint64_t to_offset, from_offset, bytes;
    };
    struct {
      device_kernel *kernel;
      const int64_t *grid, *block;
      const device_arg *args;
      int count;
    };
  };
} command;

typedef struct timeline {
  engine_observer *observer;
  void *data;
  struct pending_event *first, *last;
  int count;
  arena memory;
} timeline;

typedef struct bundle bundle;

struct engine {
  device *device;
  engine_stats stats;
  engine_hooks hooks;
  timeline timeline;
  recording *recording;
  recording *captured; // a list of those in the caller's graphs
  bool is_on_callers_stream;
  engine_offer *offers;
  int offer_count;
  bundle *bundle; // NULL on a device without graphs
  int bundle_depth;
  bool keeps_queue_short;
  int launches_ahead;  // since the loop began or last caught up
  buffer *quarantined; // given back by other libraries, and not reused until their work has finished
  engine_module *modules[MODULE_BUCKETS];
  int unused_modules;
  struct preloaded *preloaded;
  engine_module_watcher *watcher;
  void *watcher_data;
  pool pool;
  cache cache;
};

// engine.c
// A failure here is sticky, so a later wait reports it.
void engine_wait_quietly(engine *e);
bool command_issue(device *d, const command *c, failure *why);
bool engine_submit(engine *e, const command *c, failure *why);
// A copy in `memory`, with no NULL strings; false if that is full.
bool label_copy(arena *memory, const engine_label *from, engine_label *to);

// engine_bundle.c: `bundle_issue` queues the launches that are held back, and keeps a failure for `bundle_settle`.
bool bundle_add(engine *e, const command *c, failure *why);
void bundle_issue(engine *e);
bool bundle_settle(engine *e, failure *why);
void bundle_forget_graphs(engine *e);

// engine_modules.c
void modules_unload(engine *e);

// engine_events.c: the first two are for when there is an observer.
bool timeline_issue(engine *e, const command *c, failure *why);
bool timeline_add_compile(engine *e, const char *name, bool cached, int64_t start, failure *why);
// Comes after a wait. Without `deliver` the pending events are dropped.
void timeline_flush(engine *e, bool deliver);

// engine_recording.c
bool recording_add(engine *e, const command *c, failure *why);
// Ends the recording and, unless `why` is set, issues it to the caller's capture.
void recording_hand_over(engine *e, failure *why);
void recordings_free_captured(engine *e);
void recording_keep(recording *r, buffer *b);

#endif
