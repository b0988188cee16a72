// The kernel cache on disk. Whatever goes wrong with it, the only effect is that code is compiled again.
#ifndef HONE_DEVICE_ENGINE_CACHE_H
#define HONE_DEVICE_ENGINE_CACHE_H

#include <limits.h>

#include "device/device.h"

typedef struct cache {
  char folder[PATH_MAX]; // empty where there is no place for one
  uint64_t limit;        // bytes
} cache;

typedef struct cache_key {
  const char *identity; // the device's
  bool exact;
  const char *source;
} cache_key;

// Reads the settings, and touches no file.
bool cache_start(cache *c, failure *why);
bool cache_find(const cache *c, const cache_key *key, device_binary *binary);
void cache_store(const cache *c, const cache_key *key, const device_binary *binary);

#endif
