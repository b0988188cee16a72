// Writes a capture as CSV, as a Chrome trace, and inside the viewer.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/embedded.h"
#include "base/hash.h"
#include "base/json.h"
#include "profile/profile_format.h"

static void add_thousandths(text *out, const char *before, int64_t value) {
  uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
  text_printf(out, "%s%s%" PRIu64 ".%03d", before, value < 0 ? "-" : "", size / 1000, (int)(size % 1000));
}

static void add_string(text *out, const char *before, const char *string) {
  text_add(out, before);
  text_add_json(out, string, strlen(string));
}

static void add_bandwidth(text *out, const char *before, const profile_row *row) {
  if (!row->bytes || row_duration(row) <= 0) return;
  add_thousandths(out, before, llround(fmin(1e18, 1000.0 * (double)row->bytes / (double)row_duration(row))));
}

static void add_description(text *out, const capture *c) {
  text_printf(out, "{\"format\":%d", PROFILE_FORMAT);
  add_string(out, ",\"device\":", c->device->name);
  add_string(out, ",\"hardware\":", c->device->description);
  if (c->peak > 0) add_thousandths(out, ",\"peak_gb_per_s\":", llround(1000 * c->peak));
  if (c->dropped) text_printf(out, ",\"dropped\":%" PRIu64, c->dropped);
  text_add(out, "}");
}

// Empties `scratch` and gives it back.
static text *reused(text *scratch) {
  scratch->length = 0;
  text_add(scratch, "");
  return scratch;
}

static const char *label_of(text *scratch, const profile_row *row) {
  text_printf(reused(scratch), "%s%s", row_prefixes[row->kind], row->name);
  return text_string(scratch);
}

// ---- CSV ----

// A spreadsheet reads some fields as formulas, unless an apostrophe is first. Readers remove one.
static void add_field(text *out, const char *field) {
  bool quoted = field[strcspn(field, ",;\"\t\r\n")] != '\0';
  text_add(out, quoted ? ",\"" : ",");
  if (*field && strchr("=+-@' \t\r\n", *field)) text_add(out, "'");
  for (const char *quote; (quote = strchr(field, '"')); field = quote + 1) {
    text_append(out, field, (size_t)(quote - field));
    text_add(out, "\"\"");
  }
  text_add(out, field);
  if (quoted) text_add(out, "\"");
}

// All but the last column.
static void add_columns(text *out, size_t index, const char *label, const profile_row *row, int64_t origin) {
  device_times t = row->times;
  text_printf(out, "%zu,%s", index, row->on_host ? "host" : "device");
  add_field(out, label);
  text_printf(out, ",%" PRIu64 ",%" PRIu64, row->work_items, row->bytes);
  const int64_t times[] = {t.queued - origin,      t.submit - origin,
                           t.start - origin,       t.end - origin,
                           t.submit - t.queued,    t.start - t.submit,
                           t.end - t.start,        row->host_start - origin,
                           row->host_end - origin, row->host_end - row->host_start};
  for (size_t i = 0; i < COUNT_OF(times); i++) add_thousandths(out, ",", times[i]);
  add_field(out, row->site ? row->site->sources : "");
  text_add(out, ",");
  add_bandwidth(out, "", row);
}

// Source text is written once, and again only when the same positions have had other text since. `written` holds the
// latest site for each hash of the positions; a collision only costs a repeat.
enum { WRITTEN_SLOTS = 4096 };

static bool needs_lines(const profile_site **written, const profile_site *site) {
  if (!*site->sources) return false;
  const profile_site **slot = &written[hash_bytes(0, site->sources, strlen(site->sources)) % WRITTEN_SLOTS];
  bool known = *slot == site;
  *slot = site;
  return !known;
}

static const char *detail_of(text *scratch, const profile_row *row, bool with_lines) {
  text *out = reused(scratch);
  if (row->forced) text_add(out, ",\"forced\":true");
  if (row->cached) text_add(out, ",\"cached\":true");
  if (with_lines) {
    text_add(out, ",\"lines\":[");
    for (const char *line = row->site->lines; line;) {
      size_t length = strcspn(line, "\n");
      text_add_json(out, line, length);
      line = line[length] ? line + length + 1 : NULL;
      text_add(out, line ? "," : "]");
    }
  }
  if (!out->length) return "";
  out->data[0] = '{';
  text_add(out, "}");
  return text_string(out);
}

void profile_write_csv(text *out, const capture *c) {
  text scratch = {.job = out->job};
  text_add(out, PROFILE_COLUMNS ",sources,gb_per_s,detail\n");
  add_columns(out, 0, "profile/start", &(profile_row){0}, 0);
  add_description(&scratch, c);
  add_field(out, text_string(&scratch));
  text_add(out, "\n");

  const profile_site **written = NEW_ARRAY(out->job, const profile_site *, WRITTEN_SLOTS);
  for (size_t i = 0; i < c->count; i++) {
    const profile_row *row = &c->rows[i];
    add_columns(out, i + 1, label_of(&scratch, row), row, c->origin);
    add_field(out, detail_of(&scratch, row, needs_lines(written, row->site)));
    text_add(out, "\n");
  }
}

// ---- Chrome trace ----

enum { HOST_TRACK = 1, DEVICE_TRACK };

static void add_track(text *out, int track, const char *name) {
  text_printf(out, "{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":1,\"tid\":%d", track);
  add_string(out, ",\"args\":{\"name\":", name);
  text_add(out, "}}");
}

static void add_trace_event(text *out, const char *label, const profile_row *row, int64_t origin) {
  const char *prefix = row_prefixes[row->kind];
  add_string(out, ",\n{\"name\":", label);
  text_printf(out, ",\"cat\":\"%.*s\",\"pid\":1,\"tid\":%d", (int)strlen(prefix) - 1, prefix,
              row->on_host ? HOST_TRACK : DEVICE_TRACK);
  add_thousandths(out, ",\"ts\":", row->times.start - origin);
  if (row->kind == ROW_MARK) {
    text_add(out, ",\"ph\":\"i\",\"s\":\"t\"}");
    return;
  }
  add_thousandths(out, ",\"ph\":\"X\",\"dur\":", row_duration(row));
  text_printf(out, ",\"args\":{\"work_items\":%" PRIu64 ",\"bytes\":%" PRIu64, row->work_items, row->bytes);
  add_thousandths(out, ",\"queue_to_submit_us\":", row->times.submit - row->times.queued);
  add_thousandths(out, ",\"submit_to_start_us\":", row->times.start - row->times.submit);
  add_bandwidth(out, ",\"gb_per_s\":", row);
  if (*row->site->sources) add_string(out, ",\"sources\":", row->site->sources);
  if (row->forced) text_add(out, ",\"forced\":true");
  if (row->cached) text_add(out, ",\"cached\":true");
  text_add(out, "}}");
}

void profile_write_trace(text *out, const capture *c) {
  text scratch = {.job = out->job};
  text_add(out, "{\"displayTimeUnit\":\"ns\",\"otherData\":");
  add_description(out, c);
  text_add(out, ",\"traceEvents\":[\n");
  add_track(out, HOST_TRACK, "host");
  text_add(out, ",\n");
  add_track(out, DEVICE_TRACK, c->device->name);
  for (size_t i = 0; i < c->count; i++) add_trace_event(out, label_of(&scratch, &c->rows[i]), &c->rows[i], c->origin);
  text_add(out, "\n]}\n");
}

// ---- The page ----

static const source_file *viewer_file(job *j, const char *name, size_t length) {
  const char *path = job_format(j, "viewer/%.*s", (int)length, name);
  const source_file *file = embedded_file(path);
  if (!file) job_fail(j, FAILURE_INTERNAL, (position){0}, "%s is not in the library", path);
  return file;
}

// If the line is the tag `start`, followed by a file's name, adds that file as an `element`.
static bool inline_file(text *out, const char *line, const char *start, const char *element) {
  if (strncmp(line, start, strlen(start)) != 0) return false;
  const char *name = line + strlen(start);
  text_printf(out, "<%s>\n%s</%s>\n", element, viewer_file(out->job, name, strcspn(name, "\""))->text, element);
  return true;
}

static bool inline_captures(text *out, const char *line, int count, const source_file *captures) {
  static const char start[] = "<script id=\"captures\" type=\"application/json\">[";
  if (strncmp(line, start, strlen(start)) != 0) return false;
  text_add(out, start);
  for (int i = 0; i < count; i++) {
    const char *slash = strrchr(captures[i].path, '/');
    add_string(out, i ? ",{\"name\":" : "{\"name\":", slash ? slash + 1 : captures[i].path);
    text_add(out, ",\"text\":");
    text_add_json(out, captures[i].text, captures[i].length);
    text_add(out, "}");
  }
  text_add(out, "]</script>\n");
  return true;
}

void profile_write_page(text *out, int count, const source_file *captures) {
  static const char page[] = "index.html";
  for (const char *line = viewer_file(out->job, page, strlen(page))->text; *line;) {
    const char *end = strchr(line, '\n');
    size_t length = end ? (size_t)(end - line) + 1 : strlen(line);
    if (!inline_file(out, line, "<link rel=\"stylesheet\" href=\"", "style") &&
        !inline_file(out, line, "<script src=\"", "script") && !inline_captures(out, line, count, captures))
      text_append(out, line, length);
    line += length;
  }
}
