// The record of a capture: what the engine reports, and what only the layers above it know. It has no lock of its own.
// Recording never fails: an event for which there is no memory is counted as dropped.
#ifndef HONE_PROFILE_PROFILE_H
#define HONE_PROFILE_PROFILE_H

#include "base/job.h"
#include "device/engine/engine_events.h"

typedef struct profile profile;

// The first five are those of engine_event_kind.
typedef enum row_kind { ROW_KERNEL, ROW_WRITE, ROW_READ, ROW_COPY, ROW_COMPILE, ROW_MARK, ROW_KINDS } row_kind;

// What each kind's labels start with, such as "kernel/".
extern const char *const row_prefixes[ROW_KINDS];

// Where rows come from. Equal sites are one pointer.
typedef struct profile_site {
  const char *name, *sources, *lines; // as in engine_label, but never NULL
  size_t number;                      // from 0, in the order in which they were met
} profile_site;

// Times are nanoseconds of clock_now.
typedef struct profile_row {
  row_kind kind;
  bool on_host;
  bool forced;            // a copy that sharing forced; its sources are the writer's and then the other holder's
  bool cached;            // a compilation whose code came from the disk
  bool is_serial, copies; // as in engine_label
  const char *name;       // the site's, or where that has none, the call's
  const profile_site *site;
  uint64_t work_items, bytes;
  device_times times;
  int64_t host_start, host_end;
} profile_row;

// A capture at one moment, with its rows in the order of the calls that made them.
typedef struct capture {
  const device_info *device;
  double peak; // bytes a nanosecond, which is GB/s; 0 if unknown
  int64_t origin;
  const profile_row *rows;
  size_t count, sites;
  uint64_t dropped;
} capture;

profile *profile_new(void); // NULL if memory ran out
void profile_free(profile *p);
void profile_clear(profile *p);
bool profile_is_empty(const profile *p);

// An engine_observer.
void profile_observe(void *p, const engine_event *event);

// These accept NULL, for a context that is not being profiled.

// Names the transfers from now on, which the engine cannot, and any other event that has no name.
void profile_name_transfers(profile *p, const char *name);
// Says that the next copy is forced by sharing.
void profile_force_copy(profile *p, uint64_t bytes, position writer, position holder);
// Adds a row for the host's work from `start` until now.
void profile_add_span(profile *p, row_kind kind, const char *name, int64_t start, uint64_t bytes);
void profile_add_mark(profile *p, const char *name);

// No event may be pending in the engine. The capture's sites last until the profile is cleared.
capture profile_capture(job *j, const profile *p, const device_info *device, double peak);

// The bytes a nanosecond that a copy within the device reads and writes, or 0 if there is no room to find out.
double profile_measure_peak(engine *e);

static inline int64_t row_duration(const profile_row *row) { return row->times.end - row->times.start; }

#endif
