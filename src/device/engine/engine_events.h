// What an engine tells a profile: each transfer, launch and compilation, with its times. Without an observer nothing is
// timed or stored.
#ifndef HONE_DEVICE_ENGINE_ENGINE_EVENTS_H
#define HONE_DEVICE_ENGINE_ENGINE_EVENTS_H

#include "base/clock.h"
#include "device/engine/engine.h"

typedef enum engine_event_kind { EVENT_KERNEL, EVENT_WRITE, EVENT_READ, EVENT_COPY, EVENT_COMPILE } engine_event_kind;

// All times are nanoseconds of clock_now. OpenCL gives all four of `device`. CUDA gives `start` and `end`; its `queued`
// and `submit` are the start and the end of the host's call, the latter no later than `start`. On the cpu and ref
// devices, and for a compilation, the work is the host's call: `queued`, `submit` and `start` are equal.
typedef struct engine_event {
  engine_event_kind kind;
  engine_label label; // no NULL strings; a transfer has only `bytes`, a compilation only `name`
  bool cached;        // a compilation whose code came from the disk
  device_times device;
  int64_t host_start, host_end; // the call that queued the work
} engine_event;

// The event and its strings last only for the call, which must not use the engine.
typedef void engine_observer(void *data, const engine_event *event);

// Events come in the order of the calls that made them, but late: a GPU's at a later wait or read, or when many are
// pending. This waits for the device and gives what is pending to the old observer, and then sets the new one, which
// may be NULL. It does set it even when it fails.
bool engine_observe(engine *e, engine_observer *observer, void *data, failure *why);

// Tells the observer, if there is one, of work that the host has done since `start`. `label` may be NULL.
bool engine_report(engine *e, engine_event_kind kind, const engine_label *label, int64_t start, failure *why);

// After engine_wait no event is pending. engine_close drops those that are.

#endif
