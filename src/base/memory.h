// Heap memory and arenas. Every allocation of the library goes through mem_alloc or mem_aligned.
#ifndef HONE_BASE_MEMORY_H
#define HONE_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// Zeroed memory, or NULL.
void *mem_alloc(size_t bytes);
// Uninitialised memory at a multiple of `alignment`, a power of two, or NULL.
void *mem_aligned(size_t alignment, size_t bytes);
// A larger or smaller block with the same start, or NULL with the old block intact.
void *mem_resize(void *block, size_t bytes);
char *mem_string(const char *string);
void mem_free(void *block);

// Many small allocations that are freed together. A zeroed arena is empty.
typedef struct arena {
  struct arena_chunk *chunks;
  char *next;
  size_t left;
  size_t total;
  struct arena_branch *branches;
} arena;

// Zeroed memory aligned for any type, or NULL.
void *arena_alloc(arena *memory, size_t bytes);
// An empty arena that is freed with `memory`, or earlier; or NULL.
arena *arena_branch(arena *memory);
void arena_free(arena *memory);

// Makes `*items`, a heap array of `*capacity` items, hold at least `count`. False if memory ran out.
bool grow_array(void *items, size_t *capacity, size_t count, size_t size);

#endif
