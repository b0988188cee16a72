// An answer is kept in the kernel cache, as its note and its values on a line each, under all the text it rests on.
#include "store/holes.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "device/engine/cache.h"
#include "device/system.h"

static const char *key_text(job *j, const lang_origin *origin) {
  text key = {.job = j};
  for (; origin; origin = origin->outer) {
    text_printf(&key, "program %llx %s\n", (unsigned long long)origin->library_hash,
                origin->answer ? origin->answer : "");
    for (int i = 0; i < origin->files.count; i++) {
      const lang_file *file = &origin->files.items[i];
      text_printf(&key, "file %d %zu\n", file->first, strlen(file->text));
      if (file->first == i) text_add(&key, file->text);
    }
  }
  return text_string(&key);
}

// The library stays open, since Z3 cannot be unloaded.
static holes_solver *open_solver(job *j, const char *path) {
  void *library = system_open_nearby(HONE_CHECK_LIBRARY);
  if (!library) library = system_open_nearby("libhone_check.so"); // its name in the Python package
  holes_solver *solve = library ? (holes_solver *)dlsym(library, "hone_synth") : NULL;
  if (!solve)
    job_fail(j, FAILURE_REFUSED, (position){0},
             "%s has holes, and filling them takes " HONE_CHECK_LIBRARY ", which cannot be loaded: install libz3-dev "
             "and build Hone again, or load what `hone synth` makes of the file",
             path);
  return solve;
}

static void keep_answer(void *data, const char *answer, const char *note) {
  device_binary *entry = data;
  entry->size = strlen(note) + 1 + strlen(answer);
  entry->bytes = mem_alloc(entry->size + 1);
  if (entry->bytes) snprintf(entry->bytes, entry->size + 1, "%s\n%s", note, answer);
}

// Frees the entry, and fills the module from it. Gives its note, or NULL if it does not fit.
static const char *use_entry(job *j, const lang_module *module, device_binary entry) {
  char *note = entry.bytes ? arena_alloc(j->memory, entry.size + 1) : NULL;
  if (note) memcpy(note, entry.bytes, entry.size);
  mem_free(entry.bytes);
  if (!note) job_fail(j, FAILURE_MEMORY, (position){0}, "out of memory");
  char *end = strchr(note, '\n');
  if (end) *end = '\0';
  return end && lang_fill(j, module, end + 1) ? note : NULL;
}

const char *holes_fill_by(job *j, const lang_module *module, holes_solver *solve, double seconds) {
  if (!lang_sketch_of(module)->holes.count) return NULL;
  const lang_origin *origin = lang_origin_of(module);
  const char *path = origin->files.items[0].path;
  cache *kept = NEW(j, cache);
  cache_key key = {HOLES_LAYOUT, .source = key_text(j, origin)};
  if (!cache_start(kept, j->why)) job_stop(j);
  device_binary entry = {0};
  const char *note = cache_find(kept, &key, &entry) ? use_entry(j, module, entry) : NULL;
  if (!note) {
    entry = (device_binary){0};
    holes_call call = {HOLES_LAYOUT, origin, keep_answer, j->why};
    hone_synth_request request = {.seconds = seconds, .data = &entry, .reserved[HOLES_MEMBER] = (uintptr_t)&call};
    if ((solve ? solve : open_solver(j, path))(&request, NULL, NULL, 0) != HONE_OK) job_stop(j);
    if (entry.bytes) cache_store(kept, &key, &entry);
    note = use_entry(j, module, entry);
  }
  if (!note) job_fail(j, FAILURE_INTERNAL, (position){0}, "the answer does not fit the holes of %s", path);
  return *note ? job_format(
                     j,
                     "%s: the filling of its holes is only bounded, not proved, for %s, so at sizes that `hone check` "
                     "does not list the spec runs instead; `hone synth -o` writes a program that always uses it",
                     path, note)
               : NULL;
}

const char *holes_fill(job *j, const lang_module *module) { return holes_fill_by(j, module, NULL, 0); }
