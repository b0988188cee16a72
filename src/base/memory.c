// Heap memory and arenas.
#include "base/memory.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SMALLEST_CHUNK = 4096, LARGEST_CHUNK = 1 << 20 };

struct arena_chunk {
  struct arena_chunk *previous;
  max_align_t data[];
};

struct arena_branch {
  arena memory;
  struct arena_branch *previous;
};

void *mem_alloc(size_t bytes) { return calloc(1, bytes ? bytes : 1); }

void *mem_aligned(size_t alignment, size_t bytes) {
  void *block = NULL;
  return posix_memalign(&block, alignment, bytes ? bytes : 1) == 0 ? block : NULL;
}

void *mem_resize(void *block, size_t bytes) { return realloc(block, bytes ? bytes : 1); }

char *mem_string(const char *string) {
  size_t bytes = strlen(string) + 1;
  char *copy = mem_alloc(bytes);
  return copy ? memcpy(copy, string, bytes) : NULL;
}

void mem_free(void *block) { free(block); }

void *arena_alloc(arena *memory, size_t bytes) {
  if (bytes > SIZE_MAX / 2) return NULL;
  size_t unit = alignof(max_align_t);
  bytes = bytes ? (bytes + unit - 1) / unit * unit : unit;
  if (bytes > memory->left) {
    size_t size = memory->total < SMALLEST_CHUNK ? SMALLEST_CHUNK : memory->total;
    if (size > LARGEST_CHUNK) size = LARGEST_CHUNK;
    if (size < bytes) size = bytes;
    struct arena_chunk *chunk = mem_alloc(sizeof *chunk + size);
    if (!chunk) return NULL;
    chunk->previous = memory->chunks;
    *memory = (arena){chunk, (char *)chunk->data, size, memory->total + size, memory->branches};
  }
  void *block = memory->next;
  memory->next += bytes;
  memory->left -= bytes;
  return block;
}

arena *arena_branch(arena *memory) {
  struct arena_branch *branch = arena_alloc(memory, sizeof *branch);
  if (!branch) return NULL;
  branch->previous = memory->branches;
  memory->branches = branch;
  return &branch->memory;
}

void arena_free(arena *memory) {
  for (struct arena_branch *branch = memory->branches; branch; branch = branch->previous) arena_free(&branch->memory);
  for (struct arena_chunk *chunk = memory->chunks, *previous; chunk; chunk = previous) {
    previous = chunk->previous;
    mem_free(chunk);
  }
  *memory = (arena){0};
}

bool grow_array(void *items, size_t *capacity, size_t count, size_t size) {
  if (count <= *capacity) return true;
  size_t larger = count > 2 * *capacity ? count + 16 : 2 * *capacity;
  void *block;
  memcpy(&block, items, sizeof block);
  block = larger <= SIZE_MAX / size ? mem_resize(block, larger * size) : NULL;
  if (!block) return false;
  memcpy(items, &block, sizeof block);
  *capacity = larger;
  return true;
}
