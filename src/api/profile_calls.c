// The public calls of the profiler.
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "api/lazy/graph.h"
#include "api/shell.h"
#include "profile/profile_format.h"

// Waits for the device, gives its pending events to the capture, and turns recording on or off.
static void set_recording(context *c, bool recording) {
  engine_observe(c->engine, recording ? profile_observe : NULL, c->capture, &c->why);
  c->profile = recording ? c->capture : NULL;
  c->shell->traces = context_traces_copies(c);
}

// Brings a running capture up to now.
static void catch_up(context *c) {
  if (!c->profile) return;
  graph_start_all(c, false);
  engine_wait(c->engine, &c->why);
}

static bool make_capture(context *c) {
  if (!c->capture) c->capture = profile_new();
  return c->capture || fail_memory(&c->why);
}

int hone_profile_start(hone_ctx *ctx) {
  context *c = context_enter(ctx);
  if (!c) return error_status();
  graph_start_all(c, false);
  if (!c->profile && make_capture(c)) {
    set_recording(c, true);
    if (profile_is_empty(c->capture)) profile_clear(c->capture); // the axis starts after the wait
  }
  return context_leave(c);
}

int hone_profile_stop(hone_ctx *ctx) {
  context *c = context_enter(ctx);
  if (!c) return error_status();
  catch_up(c);
  if (c->profile) set_recording(c, false);
  return context_leave(c);
}

int hone_profile_clear(hone_ctx *ctx) {
  context *c = context_enter(ctx);
  if (!c) return error_status();
  catch_up(c);
  if (c->capture) profile_clear(c->capture);
  return context_leave(c);
}

int hone_profile_mark(hone_ctx *ctx, const char *name) {
  context *c = context_enter(ctx);
  if (!c) return error_status();
  if (!name) {
    fail(&c->why, FAILURE_REFUSED, "the mark's name is NULL");
  } else if (c->profile) {
    graph_start_all(c, false);
    profile_add_mark(c->profile, name);
  }
  return context_leave(c);
}

int64_t hone_profile_clock(void) { return clock_now(); }

int hone_profile_span(hone_ctx *ctx, const char *label, int64_t start, uint64_t bytes) {
  context *c = context_enter(ctx);
  if (!c) return error_status();
  row_kind kind = ROW_WRITE;
  while (kind <= ROW_COMPILE && (!label || strncmp(label, row_prefixes[kind], strlen(row_prefixes[kind])) != 0)) kind++;
  if (kind > ROW_COMPILE)
    fail(&c->why, FAILURE_REFUSED, "a span's label must start with read/, write/, copy/ or compile/");
  else if (start > clock_now())
    fail(&c->why, FAILURE_REFUSED, "a span cannot start in the future; take its start from hone_profile_clock");
  else
    profile_add_span(c->profile, kind, label + strlen(row_prefixes[kind]), start, bytes);
  return context_leave(c);
}

typedef struct request {
  const context *context;
  hone_profile_format format;
  const char *path; // NULL to leave the text in `result`
  char *result;
} request;

static void save(job *j, const char *path, const text *content) {
  FILE *stream = fopen(path, "wbe");
  bool written = stream && fwrite(content->data, 1, content->length, stream) == content->length;
  int error = errno;
  if (stream && fclose(stream) != 0 && written) {
    written = false;
    error = errno;
  }
  if (!written)
    job_fail(j, stream ? FAILURE_RUN : FAILURE_REFUSED, (position){0}, "cannot write %s: %s", path, strerror(error));
}

static void write_capture(job *j, void *data) {
  request *r = data;
  capture taken = profile_capture(j, r->context->capture, r->context->device, r->context->peak);
  text out = {.job = j};
  if (r->format == HONE_PROFILE_TRACE)
    profile_write_trace(&out, &taken);
  else if (r->format == HONE_PROFILE_SUMMARY)
    profile_write_summary(&out, &taken);
  else
    profile_write_csv(&out, &taken);
  if (r->format == HONE_PROFILE_PAGE) {
    source_file csv = {r->path ? r->path : "capture", out.data, .length = out.length};
    out = (text){.job = j};
    profile_write_page(&out, 1, &csv);
  }
  if (r->path)
    save(j, r->path, &out);
  else if (!(r->result = mem_string(out.data)))
    job_fail(j, FAILURE_MEMORY, (position){0}, "out of memory");
}

static void serve(context *c, request *r) {
  if (!make_capture(c)) return;
  catch_up(c);
  if (c->peak == 0 && !c->why.kind) c->peak = profile_measure_peak(c->engine);
  arena memory = {0};
  r->context = c;
  if (!c->why.kind) job_run(&memory, &c->why, write_capture, r);
  arena_free(&memory);
}

char *hone_profile_text(hone_ctx *ctx, hone_profile_format format) {
  context *c = context_enter(ctx);
  if (!c) return NULL;
  request r = {.format = format};
  if ((unsigned)format > HONE_PROFILE_SUMMARY)
    fail(&c->why, FAILURE_REFUSED, "%d is no format for a profile", (int)format);
  else
    serve(c, &r);
  context_leave(c);
  return r.result;
}

static hone_profile_format format_of(const char *path) {
  const char *ending = strrchr(path, '.');
  if (ending && strcmp(ending, ".json") == 0) return HONE_PROFILE_TRACE;
  return ending && strcmp(ending, ".html") == 0 ? HONE_PROFILE_PAGE : HONE_PROFILE_CSV;
}

int hone_profile_dump(hone_ctx *ctx, const char *path) {
  context *c = context_enter(ctx);
  if (!c) return error_status();
  if (path)
    serve(c, &(request){.format = format_of(path), .path = path});
  else
    fail(&c->why, FAILURE_REFUSED, "the profile's path is NULL");
  return context_leave(c);
}
