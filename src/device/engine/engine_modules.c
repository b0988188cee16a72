// Gets a module's kernels from memory, else from the disk cache, else from the device's compiler.
#include "device/engine/engine_state.h"

#include <string.h>

#include "base/hash.h"
#include "device/engine/compilers.h"

// Modules that nothing uses are kept, since programs that differ only on the host share them.
enum { MOST_UNUSED_MODULES = 256 };

typedef struct found_kernel {
  struct found_kernel *next;
  device_kernel *kernel;
  char symbol[];
} found_kernel;

struct engine_module {
  struct engine_module *next;
  device_module *module;
  found_kernel *kernels;
  int64_t users;
  uint64_t hash;
  bool exact;
  char source[];
};

typedef struct preloaded {
  struct preloaded *next;
  device_binary binary;
  bool exact;
  char source[];
} preloaded;

void engine_watch_modules(engine *e, engine_module_watcher *watcher, void *data) {
  e->watcher = watcher;
  e->watcher_data = data;
}

bool engine_preload(engine *e, const cache_key *key, const device_binary *binary, failure *why) {
  if (!binary->size || strcmp(key->identity, e->device->info.identity) != 0) return true;
  size_t bytes = strlen(key->source) + 1;
  preloaded *kept = mem_alloc(sizeof *kept + bytes);
  void *copy = kept ? mem_alloc(binary->size + 1) : NULL;
  if (!copy) {
    mem_free(kept);
    return fail_memory(why);
  }
  *kept = (preloaded){e->preloaded, {memcpy(copy, binary->bytes, binary->size), binary->size}, key->exact};
  memcpy(kept->source, key->source, bytes);
  e->preloaded = kept;
  return true;
}

static bool find_preloaded(const engine *e, const cache_key *key, device_binary *binary) {
  for (preloaded *kept = e->preloaded; kept; kept = kept->next) {
    if (kept->exact != key->exact || strcmp(kept->source, key->source) != 0) continue;
    void *copy = mem_alloc(kept->binary.size + 1);
    if (copy) *binary = (device_binary){memcpy(copy, kept->binary.bytes, kept->binary.size), kept->binary.size};
    return copy != NULL;
  }
  return false;
}

// Shows the watcher a module's binary, and frees that.
static device_module *announce(engine *e, device_module *module, const cache_key *key, device_binary *binary,
                               failure *why) {
  bool seen = !module || !e->watcher || e->watcher(e->watcher_data, key, binary, why);
  mem_free(binary->bytes);
  if (!seen) e->device->calls->unload(e->device, module);
  return seen ? module : NULL;
}

static device_module *load_stored(engine *e, const cache_key *key) {
  device_binary binary = {0};
  if (!find_preloaded(e, key, &binary) && !cache_find(&e->cache, key, &binary)) return NULL;
  // Code that the driver no longer takes is replaced.
  failure ignored = {0};
  return announce(e, e->device->calls->load(e->device, &binary, key->exact, &ignored), key, &binary, &ignored);
}

// `binary` is the source's, or else empty.
static device_module *compile(engine *e, const cache_key *key, device_binary *binary, failure *why) {
  device *d = e->device;
  device_module *module = NULL;
  if (!d->calls->compile)
    module = d->calls->build(d, key->source, key->exact, binary, why);
  else if (binary->bytes || d->calls->compile(d, key->source, binary, why))
    module = d->calls->load(d, binary, key->exact, why);
  if (module) e->stats.compiles++;
  if (module && binary->bytes) cache_store(&e->cache, key, binary);
  return announce(e, module, key, binary, why);
}

static engine_module *find_built(const engine *e, const char *source, bool exact) {
  uint64_t hash = hash_bytes(exact, source, strlen(source));
  engine_module *built = e->modules[hash % MODULE_BUCKETS];
  while (built && (built->hash != hash || built->exact != exact || strcmp(built->source, source) != 0))
    built = built->next;
  return built;
}

// Keeps a module that has no user yet. It may be NULL after a failure.
static engine_module *keep(engine *e, device_module *module, const cache_key *key, failure *why) {
  size_t length = strlen(key->source);
  engine_module *built = module ? mem_alloc(sizeof *built + length + 1) : NULL;
  if (module && !built) {
    e->device->calls->unload(e->device, module);
    fail_memory(why);
  }
  if (!built) return NULL;
  uint64_t hash = hash_bytes(key->exact, key->source, length);
  *built = (engine_module){e->modules[hash % MODULE_BUCKETS], module, NULL, 0, hash, key->exact};
  memcpy(built->source, key->source, length + 1);
  e->unused_modules++;
  return e->modules[hash % MODULE_BUCKETS] = built;
}

static bool note_compile(engine *e, const char *label, bool was_stored, int64_t start, failure *why) {
  return !e->timeline.observer || timeline_add_compile(e, label, was_stored, start, why);
}

engine_module *engine_build(engine *e, const char *source, bool exact, const char *label, failure *why) {
  if (!e->device->calls->load) {
    fail(why, FAILURE_REFUSED, "%s compiles no kernels", e->device->info.name);
    return NULL;
  }
  engine_module *built = find_built(e, source, exact);
  if (!built) {
    int64_t start = clock_now();
    cache_key key = {e->device->info.identity, exact, source};
    device_module *stored = load_stored(e, &key);
    built = keep(e, stored ? stored : compile(e, &key, &(device_binary){0}, why), &key, why);
    if (!built || !note_compile(e, label, stored != NULL, start, why)) return NULL;
  }
  e->unused_modules -= built->users++ == 0;
  return built;
}

bool engine_compiles_in_parallel(const engine *e) { return e->device->calls->compile != NULL; }

bool engine_compile_ahead(engine *e, const char *const *sources, int count, bool exact, const char *label,
                          failure *why) {
  if (count < 2) return true;
  compilation *list = mem_alloc((size_t)count * sizeof *list);
  if (!list) return fail_memory(why);
  int64_t start = clock_now();
  int missing = 0, loaded = 0;
  bool fine = true;
  for (int i = 0; i < count && fine; i++) {
    cache_key key = {e->device->info.identity, exact, sources[i]};
    if (find_built(e, sources[i], exact)) continue;
    device_module *stored = load_stored(e, &key);
    if (!stored) list[missing++].source = sources[i];
    loaded += stored != NULL;
    fine = !stored || keep(e, stored, &key, why);
  }
  if (fine) compile_together(e->device, list, missing);
  for (int i = 0; i < missing; i++) {
    cache_key key = {e->device->info.identity, exact, list[i].source};
    if (fine && !list[i].binary.bytes) fine = fail(why, list[i].why.kind, "%s", list[i].why.text);
    if (fine)
      fine = keep(e, compile(e, &key, &list[i].binary, why), &key, why);
    else
      mem_free(list[i].binary.bytes);
  }
  mem_free(list);
  return fine && (!(missing + loaded) || note_compile(e, label, !missing, start, why));
}

device_kernel *engine_find(engine *e, engine_module *module, const device_entry *entry, failure *why) {
  const char *symbol = entry->symbol;
  for (found_kernel *found = module->kernels; found; found = found->next)
    if (strcmp(found->symbol, symbol) == 0) return found->kernel;
  device_kernel *kernel = e->device->calls->find(e->device, module->module, entry, why);
  if (!kernel) return NULL;
  size_t bytes = strlen(symbol) + 1;
  found_kernel *found = mem_alloc(sizeof *found + bytes);
  if (!found) {
    fail_memory(why);
    return NULL;
  }
  *found = (found_kernel){module->kernels, kernel};
  memcpy(found->symbol, symbol, bytes);
  module->kernels = found;
  return kernel;
}

static void unload(engine *e, engine_module *built) {
  for (found_kernel *found = built->kernels, *next; found; found = next) {
    next = found->next;
    mem_free(found);
  }
  e->device->calls->unload(e->device, built->module);
  mem_free(built);
}

// Queued work and graphs may refer to them.
static void unload_unused(engine *e) {
  engine_wait_quietly(e);
  bundle_forget_graphs(e);
  for (int bucket = 0; bucket < MODULE_BUCKETS; bucket++)
    for (engine_module **link = &e->modules[bucket], *built; (built = *link);) {
      if (built->users) {
        link = &built->next;
        continue;
      }
      *link = built->next;
      unload(e, built);
    }
  e->unused_modules = 0;
}

void engine_release_module(engine *e, engine_module *module) {
  if (module && --module->users == 0 && ++e->unused_modules > MOST_UNUSED_MODULES) unload_unused(e);
}

void modules_unload(engine *e) {
  for (preloaded *kept = e->preloaded, *next; kept; kept = next) {
    next = kept->next;
    mem_free(kept->binary.bytes);
    mem_free(kept);
  }
  for (int bucket = 0; bucket < MODULE_BUCKETS; bucket++)
    for (engine_module *built = e->modules[bucket], *next; built; built = next) {
      next = built->next;
      unload(e, built);
    }
}

bool engine_has_preloaded(const engine *e) { return e->preloaded != NULL; }
