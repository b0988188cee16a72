// All of Hone's hashing. Stored files hold these hashes, so they never change.
#ifndef HONE_BASE_HASH_H
#define HONE_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

uint64_t hash_mix(uint64_t hash, uint64_t value);
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t count);

// FNV-1a of a string with its NUL. It is only for the fingerprint by which tunings and checkpoints name a program.
#define HASH_FNV1A_START 0xcbf29ce484222325U
uint64_t hash_fnv1a(uint64_t hash, const char *string);

#endif
