/* What every built file needs to describe and check a call. Each argument of an entry point travels as one word. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUILT_MOST_AXES = 8 };

/* A scalar or array among the parameters or results. */
typedef struct built_leaf {
  int dtype, bytes, rank;
  int word;      /* the scalar, or the address of the elements */
  int allocated; /* a result: the word points to a place for that address, and the next one to a place for sizes */
  int64_t sizes[BUILT_MOST_AXES]; /* a constant, or the complement of a word's number */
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
    int64_t sizes[BUILT_MOST_AXES], count = leaf->allocated ? 1 : built_measure(leaf, words, sizes);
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

/* The bytes of the caller's memory that an array parameter or a result stands for. */
static size_t built_extent(const built_leaf *leaf, const uint64_t *words) {
  int64_t sizes[BUILT_MOST_AXES];
  return leaf->allocated ? 0 : (size_t)built_measure(leaf, words, sizes) * (size_t)leaf->bytes;
}

static int built_overlap(const built_leaf *a, const built_leaf *b, const uint64_t *words) {
  size_t first = built_extent(a, words), second = built_extent(b, words);
  return first && second && words[a->word] < words[b->word] + second && words[b->word] < words[a->word] + first;
}

/* Fills `apart` with the parameters' words, but with a copy in place of each array that a result would overwrite. Call
 * built_release afterwards, also if it fails. */
static int built_separate(const built_call *call, const uint64_t *words, uint64_t *apart, char *error) {
  int count = call->param_count + call->result_count;
  int used = 0; /* a parameter that is also an earlier array's size comes before that array */
  for (int i = 0; i < call->param_count; i++)
    if (call->leaves[i].word >= used) used = call->leaves[i].word + 1;
  memcpy(apart, words, (size_t)used * sizeof *words);
  for (int i = 0; i < count; i++) {
    const built_leaf *leaf = &call->leaves[i];
    int is_result = i >= call->param_count, other = is_result ? i + 1 : leaf->rank ? call->param_count : count;
    while (other < count && !built_overlap(leaf, &call->leaves[other], words)) other++;
    if (other == count) continue;
    if (is_result)
      return built_fail(error, 2, "%s: the results in arguments %d and %d overlap", call->name, leaf->word + 1,
                        call->leaves[other].word + 1);
    void *copy = malloc(built_extent(leaf, words));
    if (!copy) return built_fail(error, 3, "out of memory");
    apart[leaf->word] = BUILT_WORD(memcpy(copy, BUILT_ADDRESS(words[leaf->word]), built_extent(leaf, words)));
  }
  return 0;
}

static void built_release(const built_call *call, const uint64_t *words, const uint64_t *apart) {
  for (int i = 0; i < call->param_count; i++)
    if (apart[call->leaves[i].word] != words[call->leaves[i].word]) free(BUILT_ADDRESS(apart[call->leaves[i].word]));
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
