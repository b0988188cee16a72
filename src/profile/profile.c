// Records a capture's entries as they come, and puts them in order when it is read.
#include "profile/profile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash_table.h"

const char *const row_prefixes[ROW_KINDS] = {
    [ROW_KERNEL] = "kernel/", [ROW_WRITE] = "write/",     [ROW_READ] = "read/",
    [ROW_COPY] = "copy/",     [ROW_COMPILE] = "compile/", [ROW_MARK] = "mark/",
};

// A GPU's events arrive late, so what is said about them is stored with its time, and matched to them afterwards.
typedef struct entry {
  profile_row row;
  bool only_names; // no row: its site names the transfers after it
  size_t serial;
} entry;

struct profile {
  int64_t origin;
  entry *entries;
  size_t count, capacity;
  uint64_t dropped;
  hash_table sites;
  const profile_site *transfers; // the latest name for them
  char *key;                     // scratch
  size_t key_capacity;
};

profile *profile_new(void) {
  profile *p = mem_alloc(sizeof *p);
  if (p) p->origin = clock_now();
  return p;
}

void profile_clear(profile *p) {
  mem_free(p->entries);
  mem_free(p->key);
  hash_table_clear(&p->sites, mem_free);
  *p = (profile){.origin = clock_now()};
}

bool profile_is_empty(const profile *p) { return !p->count && !p->dropped; }

void profile_free(profile *p) {
  if (p) profile_clear(p);
  mem_free(p);
}

// NULL if memory ran out.
static const profile_site *find_site(profile *p, const char *name, const char *sources, const char *lines) {
  size_t sources_at = strlen(name) + 1, lines_at = sources_at + strlen(sources) + 1;
  size_t length = lines_at + strlen(lines) + 1;
  if (!grow_array(&p->key, &p->key_capacity, length, 1)) return NULL;
  memcpy(p->key, name, sources_at);
  memcpy(p->key + sources_at, sources, lines_at - sources_at);
  memcpy(p->key + lines_at, lines, length - lines_at);
  profile_site *site = hash_table_find(&p->sites, p->key, length);
  if (site) return site;

  site = mem_alloc(sizeof *site + length);
  if (!site) return NULL;
  const char *strings = memcpy(site + 1, p->key, length);
  *site = (profile_site){strings, strings + sources_at, strings + lines_at, p->sites.count};
  if (hash_table_add(&p->sites, p->key, length, site)) return site;
  mem_free(site);
  return NULL;
}

static void add_entry(profile *p, profile_row row, bool only_names) {
  if (row.site && grow_array(&p->entries, &p->capacity, p->count + 1, sizeof(entry))) {
    p->entries[p->count] = (entry){row, only_names, p->count};
    p->count++;
  } else {
    p->dropped++;
  }
}

static profile_row host_row(row_kind kind, const profile_site *site, int64_t start, int64_t end, uint64_t bytes) {
  return (profile_row){.kind = kind,
                       .on_host = true,
                       .site = site,
                       .bytes = bytes,
                       .times = {start, start, start, end},
                       .host_start = start,
                       .host_end = end};
}

static profile_row instant(row_kind kind, const profile_site *site, uint64_t bytes) {
  int64_t now = clock_now();
  return host_row(kind, site, now, now, bytes);
}

void profile_observe(void *p, const engine_event *event) {
  const engine_label *label = &event->label;
  profile_row row = {.kind = (row_kind)event->kind,
                     .on_host = event->kind == EVENT_COMPILE,
                     .cached = event->cached,
                     .is_serial = label->is_serial,
                     .copies = label->copies,
                     .site = find_site(p, label->name, label->sources, label->lines),
                     .work_items = label->work_items,
                     .bytes = label->bytes,
                     .times = event->device,
                     .host_start = event->host_start,
                     .host_end = event->host_end};
  add_entry(p, row, false);
}

void profile_name_transfers(profile *p, const char *name) {
  if (!p || (p->transfers && strcmp(p->transfers->name, name) == 0)) return;
  p->transfers = find_site(p, name, "", "");
  add_entry(p, instant(ROW_COPY, p->transfers, 0), true);
}

void profile_force_copy(profile *p, uint64_t bytes, position writer, position holder) {
  if (!p) return;
  enum { PATH_BYTES = 1000, LINE_BYTES = 400 };
  char sources[2 * (PATH_BYTES + 16)] = "", lines[2 * (LINE_BYTES + 2)] = "";
  const position places[] = {position_origin(writer), position_origin(holder)};
  for (size_t i = 0; i < COUNT_OF(places) && places[i].file && places[i].line; i++) {
    size_t length = 0, sources_used = strlen(sources), lines_used = strlen(lines);
    const char *line = position_line(places[i], &length);
    snprintf(sources + sources_used, sizeof sources - sources_used, "%s%.*s:%d", i ? ";" : "", PATH_BYTES,
             places[i].file->path, places[i].line);
    snprintf(lines + lines_used, sizeof lines - lines_used, "%s%.*s", i ? "\n" : "",
             length < LINE_BYTES ? (int)length : LINE_BYTES, line ? line : "");
  }
  const char *name = writer.function ? writer.function : p->transfers ? p->transfers->name : "array";
  profile_row row = instant(ROW_COPY, find_site(p, name, sources, lines), bytes);
  row.forced = true;
  add_entry(p, row, false);
}

void profile_add_span(profile *p, row_kind kind, const char *name, int64_t start, uint64_t bytes) {
  if (!p) return;
  int64_t now = clock_now();
  start = start < p->origin ? p->origin : start;
  add_entry(p, host_row(kind, find_site(p, name, "", ""), start, now, bytes), false);
}

void profile_add_mark(profile *p, const char *name) {
  if (!p) return;
  profile_row row = instant(ROW_MARK, find_site(p, name, "", ""), 0);
  row.on_host = false;
  add_entry(p, row, false);
}

static int by_call(const void *first, const void *second) {
  const entry *a = first, *b = second;
  if (a->row.host_start != b->row.host_start) return a->row.host_start < b->row.host_start ? -1 : 1;
  return (a->serial > b->serial) - (a->serial < b->serial);
}

typedef struct ordering {
  profile_row *rows;
  size_t count;
  const profile_site *transfers;
  int64_t device_free; // when the device had done all the rows so far
} ordering;

static profile_row named(const ordering *o, profile_row row) {
  row.name = row.site->name;
  if (*row.name || row.kind == ROW_MARK || !o->transfers) return row;
  row.name = o->transfers->name;
  if (!*row.site->sources) row.site = o->transfers;
  return row;
}

// The device's compiler runs inside Hone's own. One row for both keeps the totals true.
static void place_host_row(ordering *o, profile_row row) {
  profile_row *last = o->count ? &o->rows[o->count - 1] : NULL;
  if (row.kind == ROW_COMPILE && last && last->kind == ROW_COMPILE && row.host_end <= last->host_end)
    last->cached = row.cached;
  else
    o->rows[o->count++] = row;
}

static void place_device_row(ordering *o, profile_row row) {
  profile_row *last = o->count ? &o->rows[o->count - 1] : NULL;
  // The queue is in order. So it reaches a mark when the work before it ends, and an overlap is the clocks' error.
  if (row.times.start < o->device_free) {
    row.times.end += o->device_free - row.times.start;
    row.times.start = o->device_free;
  }
  if (row.kind == ROW_COPY && last && last->forced && last->on_host) {
    row.forced = true;
    row.name = last->name;
    row.site = last->site;
    o->count--;
  }
  o->device_free = row.times.end;
  o->rows[o->count++] = row;
}

capture profile_capture(job *j, const profile *p, const device_info *device, double peak) {
  entry *entries = job_copy(j, p->entries, p->count, sizeof(entry));
  qsort(entries, p->count, sizeof(entry), by_call);
  ordering o = {.rows = NEW_ARRAY(j, profile_row, p->count)};
  for (size_t i = 0; i < p->count; i++) {
    if (entries[i].only_names)
      o.transfers = entries[i].row.site;
    else
      (entries[i].row.on_host ? place_host_row : place_device_row)(&o, named(&o, entries[i].row));
  }
  return (capture){device, peak, p->origin, o.rows, o.count, p->sites.count, p->dropped};
}
