// Writes and loads bundles.
#include "aot/bundle.h"

#include <stdlib.h>
#include <string.h>

#include "api/context.h"

static const char format_name[] = "hone bundle 1";

enum { LENGTH_BYTES = 8 };

static void add_bytes(text *out, const void *bytes, size_t count) {
  for (int i = 0; i < LENGTH_BYTES; i++) text_append(out, &(char){(char)((uint64_t)count >> 8 * i)}, 1);
  text_append(out, bytes, count);
  text_append(out, "", 1);
}

static void add_string(text *out, const char *string) { add_bytes(out, string, strlen(string)); }

void bundle_start(text *out, const lang_origin *origin, const tuning *tuned, bool exact) {
  const lang_files *files = &origin->files;
  add_string(out, format_name);
  add_string(out, HONE_VERSION);
  add_string(out, exact ? "exact" : "fast");
  for (int i = 0; i < files->count; i++) {
    add_string(out, "file");
    add_string(out, files->items[i].path);
    add_string(out, job_format(out->job, "%d", files->items[i].first));
    add_string(out, files->items[i].first == i ? files->items[i].text : "");
  }
  if (origin->answer) {
    add_string(out, "holes");
    add_string(out, origin->answer);
  }
  if (!tuned) return;
  tuning settings = *tuned;
  settings.filling = NULL;
  add_string(out, "tuning");
  add_string(out, tuning_text(out->job, &settings));
}

void bundle_add_module(text *out, const cache_key *key, const device_binary *binary) {
  add_string(out, "module");
  add_string(out, key->identity);
  add_string(out, key->source);
  add_bytes(out, binary->bytes, binary->size);
}

typedef struct reader {
  job *job;
  context *context;
  const unsigned char *next;
  size_t left;
  size_t length; // of the latest field
} reader;

static _Noreturn void refuse(const reader *r) {
  job_fail(r->job, FAILURE_REFUSED, (position){0}, "the bytes are not a whole program from `hone build`");
}

static const char *read_field(reader *r) {
  if (!r->next || r->left <= LENGTH_BYTES) refuse(r);
  uint64_t length = 0;
  for (int i = 0; i < LENGTH_BYTES; i++) length |= (uint64_t)r->next[i] << 8 * i;
  const char *field = (const char *)r->next + LENGTH_BYTES;
  if (length >= r->left - LENGTH_BYTES || field[length]) refuse(r);
  r->length = length;
  r->next += LENGTH_BYTES + length + 1;
  r->left -= LENGTH_BYTES + length + 1;
  return field;
}

static void read_file(reader *r, lang_files *files) {
  lang_file file = {.path = read_field(r)};
  long first = strtol(read_field(r), NULL, 10);
  if (first < 0 || first > files->count) refuse(r);
  file.first = (int)first;
  file.text = read_field(r);
  PUSH(r->job, *files, file);
}

static void read_module(reader *r, bool exact) {
  const char *identity = read_field(r), *source = read_field(r);
  void *bytes = (void *)read_field(r);
  if (!engine_preload(r->context->engine, &(cache_key){identity, exact, source}, &(device_binary){bytes, r->length},
                      r->job->why))
    job_stop(r->job);
}

static void load(job *j, void *data) {
  reader *r = data;
  r->job = j;
  if (strcmp(read_field(r), format_name) != 0) refuse(r);
  const char *version = read_field(r);
  if (strcmp(version, HONE_VERSION) != 0)
    job_fail(j, FAILURE_REFUSED, (position){0},
             "the program was built by Hone %s, but this is %s; run `hone build` again", version, HONE_VERSION);
  bool exact = strcmp(read_field(r), "exact") == 0;
  lang_files files = {0};
  const char *tuned = NULL;
  const char *answer = NULL;
  while (r->left) {
    const char *kind = read_field(r);
    if (strcmp(kind, "file") == 0)
      read_file(r, &files);
    else if (strcmp(kind, "tuning") == 0)
      tuned = read_field(r);
    else if (strcmp(kind, "holes") == 0)
      answer = read_field(r);
    else if (strcmp(kind, "module") == 0)
      read_module(r, exact);
    else
      refuse(r);
  }
  if (!files.count) refuse(r);
  const lang_module *module = lang_load_recorded(j, &files, r->context->module);
  if (answer && !lang_fill(j, module, answer)) refuse(r);
  if (tuned) tuning_apply(j, tuning_parse(j, "of the build", tuned, strlen(tuned)), module);
  r->context->module = module;
}

int hone_load_built(hone_ctx *ctx, const void *bytes, size_t size) {
  context *c = context_enter(ctx);
  if (!c) return error_status();
  context_job(c, load, &(reader){.context = c, .next = bytes, .left = size});
  return context_leave(c);
}
