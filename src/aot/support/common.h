/* What every built file needs to describe and check a call. Each argument of an entry point travels as one word. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A scalar or array among the parameters or results. */
typedef struct built_leaf {
  int dtype, bytes, rank;
  int word;         /* the scalar, or the address of the elements */
  int allocated;    /* a result: the word points to a place for that address, and the next one to a place for sizes */
  int64_t sizes[4]; /* a constant, or the complement of a word's number */
} built_leaf;

typedef struct built_call {
  const char *name;
  int param_count, result_count;
  const built_leaf *leaves; /* the parameters, then the results */
} built_call;

#define BUILT_WORD(address) ((uint64_t)(uintptr_t)(address))
#define BUILT_ADDRESS(word) ((void *)(uintptr_t)(word))
#define BUILT_BITS(type, bits, x)                                                                                      \
  (((union {                                                                                                           \
     type number;                                                                                                      \
     bits word;                                                                                                        \
   }){x})                                                                                                              \
       .word)

static int built_fail(char *error, int status, const char *format, ...) {
  va_list values;
  va_start(values, format);
  if (error) vsnprintf(error, HONE_BUILT_ERROR_SIZE, format, values);
  va_end(values);
  return status;
}

/* Gives the leaf's sizes and its number of elements, or -1 if no array can have them. */
static int64_t built_measure(const built_leaf *leaf, const uint64_t *words, int64_t *sizes) {
  const int64_t limit = (int64_t)1 << 48;
  int64_t count = 1;
  for (int axis = 0; axis < leaf->rank; axis++) {
    int64_t size = leaf->sizes[axis];
    sizes[axis] = size = size < 0 ? (int64_t)words[~size] : size;
    if (size < 0 || size >= limit) return -1;
    count = size && count > limit / size ? limit : count * size;
  }
  return count < limit ? count : -1;
}

static int built_check(const built_call *call, const uint64_t *words, char *error) {
  for (int i = 0; i < call->param_count + call->result_count; i++) {
    const built_leaf *leaf = &call->leaves[i];
    int64_t sizes[4], count = leaf->allocated ? 1 : built_measure(leaf, words, sizes);
    int is_address = leaf->rank || i >= call->param_count;
    if (count < 0)
      return built_fail(error, 2, "%s: argument %d has a negative size, or 2^48 elements", call->name, leaf->word + 1);
    if (is_address && count && (!words[leaf->word] || (leaf->allocated && !words[leaf->word + 1])))
      return built_fail(error, 2, "%s: argument %d is NULL", call->name, leaf->word + 1);
  }
  for (int i = 0; i < call->result_count; i++) {
    const built_leaf *leaf = &call->leaves[call->param_count + i];
    if (leaf->allocated) memcpy(BUILT_ADDRESS(words[leaf->word]), &(void *){NULL}, sizeof(void *));
  }
  return 0;
}

static void *built_elements(const built_leaf *leaf, const uint64_t *words) {
  void *elements = BUILT_ADDRESS(words[leaf->word]);
  if (leaf->allocated) memcpy(&elements, BUILT_ADDRESS(words[leaf->word]), sizeof elements);
  return elements;
}

/* Gives an allocated result its memory and its sizes. */
static int built_allocate(const built_leaf *leaf, const uint64_t *words, const int64_t *sizes, char *error) {
  uint64_t bytes = (uint64_t)leaf->bytes;
  for (int axis = 0; axis < leaf->rank; axis++) bytes *= (uint64_t)sizes[axis];
  void *elements = bytes < SIZE_MAX ? malloc((size_t)bytes + 1) : NULL;
  memcpy(BUILT_ADDRESS(words[leaf->word]), &elements, sizeof elements);
  memcpy(BUILT_ADDRESS(words[leaf->word + 1]), sizes, (size_t)leaf->rank * sizeof *sizes);
  return elements ? 0 : built_fail(error, 3, "out of memory");
}

/* Frees the allocated results of a call that has failed. */
static int built_finish(const built_call *call, const uint64_t *words, int status) {
  for (int i = 0; status && i < call->result_count; i++) {
    const built_leaf *leaf = &call->leaves[call->param_count + i];
    if (!leaf->allocated) continue;
    free(built_elements(leaf, words));
    memcpy(BUILT_ADDRESS(words[leaf->word]), &(void *){NULL}, sizeof(void *));
  }
  return status;
}
