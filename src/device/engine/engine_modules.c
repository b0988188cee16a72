// Gets a module's kernels from memory, else from the disk cache, else from the device's compiler.
#include "device/engine/engine_state.h"

#include <string.h>

#include "base/hash.h"

typedef struct found_kernel {
  struct found_kernel *next;
  device_kernel *kernel;
  char symbol[];
} found_kernel;

typedef struct built_module {
  struct built_module *next;
  device_module *module;
  found_kernel *kernels;
  uint64_t hash;
  bool exact;
  char source[];
} built_module;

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

// Gives the binary away, since its module is built only once.
static bool take_preloaded(engine *e, const cache_key *key, device_binary *binary) {
  for (preloaded *kept = e->preloaded; kept; kept = kept->next) {
    if (!kept->binary.bytes || kept->exact != key->exact || strcmp(kept->source, key->source) != 0) continue;
    *binary = kept->binary;
    kept->binary.bytes = NULL;
    return true;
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
  if (!take_preloaded(e, key, &binary) && !cache_find(&e->cache, key, &binary)) return NULL;
  // Code that the driver no longer takes is replaced.
  failure ignored = {0};
  return announce(e, e->device->calls->load(e->device, &binary, key->exact, &ignored), key, &binary, &ignored);
}

static device_module *compile(engine *e, const cache_key *key, failure *why) {
  device_binary binary = {0};
  device_module *module = e->device->calls->build(e->device, key->source, key->exact, &binary, why);
  if (module) e->stats.compiles++;
  if (module && binary.bytes) cache_store(&e->cache, key, &binary);
  return announce(e, module, key, &binary, why);
}

static built_module *obtain(engine *e, const char *source, bool exact, const char *label, failure *why) {
  size_t length = strlen(source);
  uint64_t hash = hash_bytes(exact, source, length);
  built_module **bucket = &e->modules[hash % MODULE_BUCKETS];
  for (built_module *built = *bucket; built; built = built->next)
    if (built->hash == hash && built->exact == exact && strcmp(built->source, source) == 0) return built;
  built_module *built = mem_alloc(sizeof *built + length + 1);
  if (!built) {
    fail_memory(why);
    return NULL;
  }
  int64_t start = clock_now();
  cache_key key = {e->device->info.identity, exact, source};
  device_module *stored = load_stored(e, &key);
  *built = (built_module){*bucket, stored ? stored : compile(e, &key, why), NULL, hash, exact};
  if (!built->module) {
    mem_free(built);
    return NULL;
  }
  memcpy(built->source, source, length + 1);
  *bucket = built;
  return !e->timeline.observer || timeline_add_compile(e, label, stored != NULL, start, why) ? built : NULL;
}

static device_kernel *find(engine *e, built_module *built, const char *symbol, failure *why) {
  for (found_kernel *found = built->kernels; found; found = found->next)
    if (strcmp(found->symbol, symbol) == 0) return found->kernel;
  device_kernel *kernel = e->device->calls->find(e->device, built->module, symbol, why);
  if (!kernel) return NULL;
  size_t bytes = strlen(symbol) + 1;
  found_kernel *found = mem_alloc(sizeof *found + bytes);
  if (!found) {
    fail_memory(why);
    return NULL;
  }
  *found = (found_kernel){built->kernels, kernel};
  memcpy(found->symbol, symbol, bytes);
  built->kernels = found;
  return kernel;
}

bool engine_build(engine *e, const char *source, bool exact, const char *label, int count, const char *const *symbols,
                  device_kernel **kernels, failure *why) {
  if (!e->device->calls->build) return fail(why, FAILURE_REFUSED, "%s compiles no kernels", e->device->info.name);
  built_module *built = obtain(e, source, exact, label, why);
  for (int i = 0; built && i < count; i++) {
    kernels[i] = find(e, built, symbols[i], why);
    if (!kernels[i]) return false;
  }
  return built != NULL;
}

void modules_unload(engine *e) {
  for (preloaded *kept = e->preloaded, *next; kept; kept = next) {
    next = kept->next;
    mem_free(kept->binary.bytes);
    mem_free(kept);
  }
  for (int bucket = 0; bucket < MODULE_BUCKETS; bucket++)
    for (built_module *built = e->modules[bucket], *next; built; built = next) {
      next = built->next;
      for (found_kernel *found = built->kernels, *later; found; found = later) {
        later = found->next;
        mem_free(found);
      }
      e->device->calls->unload(e->device, built->module);
      mem_free(built);
    }
}
