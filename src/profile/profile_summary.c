// Writes the short summary of a capture for a terminal.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "profile/profile_format.h"

enum { MOST_LINES = 12, MOST_FORCED = 5, MOST_PLACES = 6, WIDEST_LABEL = 32 };
// Launches of so little work take longer than the work does.
enum { MANY_LAUNCHES = 1000, FEW_BYTES = 1 << 16 };

// The rows of one kind and site.
typedef struct total {
  const profile_row *first;
  uint64_t calls, bytes;
  int64_t time;
} total;

// About three significant digits.
static const char *digits(job *j, double value) {
  int decimals = value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  int64_t scale = decimals == 2 ? 100 : decimals == 1 ? 10 : 1;
  int64_t scaled = llround(fmin(fmax(value, 0), 1e15) * (double)scale);
  if (!decimals) return job_format(j, "%" PRId64, scaled);
  return job_format(j, "%" PRId64 ".%0*d", scaled / scale, decimals, (int)(scaled % scale));
}

// `units` grow by thousands, and end in NULL.
static const char *in_units(job *j, double value, const char *const *units) {
  for (; value >= 999.5 && units[1]; units++) value /= 1000;
  return job_format(j, "%s %s", digits(j, value), *units);
}

static const char *duration(job *j, int64_t nanoseconds) {
  return in_units(j, (double)nanoseconds / 1000, (const char *const[]){"us", "ms", "s", NULL});
}

static const char *size(job *j, uint64_t bytes) {
  if (bytes < 1000) return job_format(j, "%d B", (int)bytes);
  return in_units(j, (double)bytes / 1000, (const char *const[]){"kB", "MB", "GB", "TB", NULL});
}

static const char *percent(job *j, double part, double whole) {
  return whole > 0 ? job_format(j, "%d%%", (int)lround(fmin(100 * part / whole, 99999))) : "";
}

// Names and paths must not move the cursor.
static const char *printable(char *string) {
  for (char *at = string; *at; at++)
    if ((unsigned char)*at < ' ' || *at == 0x7f) *at = '?';
  return string;
}

static const char *label_of(job *j, const total *t) {
  return printable(job_format(j, "%s%s", row_prefixes[t->first->kind], t->first->name));
}

// `a.hone:3,4 b.hone:7` for `dir/a.hone:3;dir/a.hone:4;b.hone:7`.
static const char *short_sources(job *j, const char *sources) {
  text out = {.job = j};
  const char *last = "";
  for (int count = 0; *sources && count < MOST_PLACES; count++) {
    size_t length = strcspn(sources, ";");
    char *place = job_string(j, sources, length), *colon = strrchr(place, ':'), *slash = strrchr(place, '/');
    if (colon && strncmp(place, last, (size_t)(colon - place) + 1) == 0)
      text_printf(&out, ",%s", colon + 1);
    else
      text_printf(&out, "%s%s", count ? " " : "", slash ? slash + 1 : place);
    last = place;
    sources += length + (sources[length] != '\0');
  }
  return printable(job_format(j, "%s%s", text_string(&out), *sources ? ",..." : ""));
}

static void count_row(total *t, const profile_row *row) {
  if (!t->first) t->first = row;
  t->calls++;
  t->bytes += row->bytes;
  t->time += row_duration(row);
}

// Totals without rows go last.
static int by_time(const void *first, const void *second) {
  const total *a = first, *b = second;
  if (!a->first || !b->first) return !a->first - !b->first;
  if (a->time != b->time) return a->time > b->time ? -1 : 1;
  return (a->first > b->first) - (a->first < b->first);
}

// Gives the totals of the rows that are `wanted`, the longest first, ending in one without rows.
static total *totals_of(job *j, const capture *c, bool (*wanted)(const profile_row *)) {
  size_t slots = c->sites * 2 * ROW_KINDS;
  total *totals = NEW_ARRAY(j, total, slots + 1);
  for (const profile_row *row = c->rows; row < c->rows + c->count; row++)
    if (wanted(row)) count_row(&totals[(row->site->number * 2 + row->on_host) * ROW_KINDS + row->kind], row);
  qsort(totals, slots, sizeof(total), by_time);
  return totals;
}

static bool is_on_device(const profile_row *row) { return !row->on_host && row->kind != ROW_MARK; }
static bool is_forced(const profile_row *row) { return row->forced; }

static void add_table(text *out, const capture *c) {
  job *j = out->job;
  const total *totals = totals_of(j, c, is_on_device);
  if (!totals->first) return;
  int64_t whole = 0, rest = 0;
  int count = 0, width = 0;
  for (; totals[count].first; count++) {
    whole += totals[count].time;
    int length = count < MOST_LINES ? (int)strlen(label_of(j, &totals[count])) : 0;
    if (length > width) width = length < WIDEST_LABEL ? length : WIDEST_LABEL;
    if (count >= MOST_LINES) rest += totals[count].time;
  }
  text_printf(out, "  %-*s %7s %9s %6s %7s %8s  source\n", width, "", "calls", "time", "share", "GB/s", "of peak");
  for (const total *t = totals; t->first && t < totals + MOST_LINES; t++) {
    double rate = t->time > 0 ? (double)t->bytes / (double)t->time : 0;
    // A copy both reads and writes its bytes. Transfers to and from the host are bound by the link instead.
    double traffic = t->first->kind == ROW_KERNEL ? rate : t->first->kind == ROW_COPY ? 2 * rate : 0;
    text_printf(out, "  %-*s %7" PRIu64 " %9s %6s %7s %8s  %s", width, label_of(j, t), t->calls, duration(j, t->time),
                percent(j, (double)t->time, (double)whole), rate > 0 ? digits(j, rate) : "",
                c->peak > 0 && traffic > 2 * c->peak ? "cached"
                : traffic > 0                        ? percent(j, traffic, c->peak)
                                                     : "",
                short_sources(j, t->first->site->sources));
    while (out->data[out->length - 1] == ' ') out->length--;
    text_add(out, "\n");
  }
  if (count > MOST_LINES) text_printf(out, "  and %d more, which took %s\n", count - MOST_LINES, duration(j, rest));
}

static void add_forced_copies(text *out, const capture *c) {
  job *j = out->job;
  const total *totals = totals_of(j, c, is_forced);
  uint64_t copies = 0;
  for (const total *t = totals; t->first; t++) copies += t->calls;
  text_printf(out, "Forced copies: %" PRIu64 "\n", copies);
  for (const total *t = totals; t->first && t < totals + MOST_FORCED; t++) {
    const char *sources = short_sources(j, t->first->site->sources);
    text_printf(out, "  %" PRIu64 " in %s, %s in %s%s%s\n", t->calls, label_of(j, t), size(j, t->bytes),
                duration(j, t->time), *sources ? ", at " : "", sources);
  }
}

static bool is_kernel(const profile_row *row) { return row->kind == ROW_KERNEL; }

static void add_warnings(text *out, const capture *c) {
  job *j = out->job;
  const total *totals = totals_of(j, c, is_kernel);
  for (const total *t = totals; t->first && t < totals + MOST_LINES; t++) {
    const char *name = job_format(j, "%s (%s)", label_of(j, t), short_sources(j, t->first->site->sources));
    if (t->calls >= MANY_LAUNCHES && t->bytes / t->calls < FEW_BYTES)
      text_printf(out, "Slow: %s is launched %" PRIu64 " times, for %s each\n", name, t->calls,
                  size(j, t->bytes / t->calls));
    else if (t->first->is_serial)
      text_printf(out, "Slow: %s runs in one thread\n", name);
    if (t->first->copies) text_printf(out, "Slow: %s copies an array in each turn of a loop\n", name);
  }
}

void profile_write_summary(text *out, const capture *c) {
  job *j = out->job;
  total kernels = {0}, transfers = {0}, compiles = {0}, conversions = {0};
  int64_t end = c->origin;
  for (const profile_row *row = c->rows; row < c->rows + c->count; row++) {
    if (row->times.end > end) end = row->times.end;
    if (row->kind == ROW_KERNEL)
      count_row(&kernels, row);
    else if (row->kind == ROW_COMPILE)
      count_row(&compiles, row);
    else if (row->kind != ROW_MARK)
      count_row(row->on_host ? &conversions : &transfers, row);
  }
  text_printf(out, "Profile of %s (%s)", c->device->name, c->device->description);
  if (c->peak > 0) text_printf(out, ", measured peak %s GB/s", digits(j, c->peak));
  text_printf(out, "\n%s in all: kernels %s, transfers %s, compiling %s", duration(j, end - c->origin),
              duration(j, kernels.time), duration(j, transfers.time), duration(j, compiles.time));
  if (conversions.time) text_printf(out, ", conversions %s", duration(j, conversions.time));
  text_add(out, "\n");
  add_table(out, c);
  add_forced_copies(out, c);
  add_warnings(out, c);
  if (c->dropped) text_printf(out, "%" PRIu64 " events are missing, since memory ran out\n", c->dropped);
}
