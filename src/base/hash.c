// The hash functions.
#include "base/hash.h"

#include <string.h>

uint64_t hash_mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15U + 0x632be59bd9b4e019U;
  return hash ^ hash >> 29;
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t count) {
  for (size_t at = 0; at < count; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    memcpy(&word, (const char *)bytes + at, count - at < sizeof word ? count - at : sizeof word);
    hash = hash_mix(hash, word);
  }
  return hash_mix(hash, count);
}

uint64_t hash_fnv1a(uint64_t hash, const char *string) {
  do hash = (hash ^ (unsigned char)*string) * 0x100000001b3U;
  while (*string++);
  return hash;
}
