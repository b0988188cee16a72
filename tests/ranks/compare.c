// Runs functions on communicators of 1 to all ranks, and compares each rank's part with the reference's whole result.
// It prints the names of those whose last size ends in a run-time error, as the reference's must too.
// usage: mpirun ranks_compare FILE DEVICE 'ROWS...' FUNCTION...
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hone_mpi.h"

enum { MOST_VALUES = 8, STEPS = 7, INNER_SIZE = 4 };

typedef struct trial {
  hone_ctx *reference, *shared;
  MPI_Comm ranks;
  int rank, count;
  int64_t rows;
  const char *function;
} trial;

// The parts are those of `distribute` for an odd number of rows, and lopsided ones for an even number.
static int64_t first_row(const trial *t, int64_t rank) {
  return t->rows % 2 ? rank * t->rows / t->count : rank * rank * t->rows / t->count / t->count;
}

static hone_value make_array(hone_ctx *ctx, const hone_type *type, int64_t seed, int64_t first, int64_t last) {
  int64_t shape[] = {last - first, INNER_SIZE, INNER_SIZE, INNER_SIZE}, row = 1;
  for (int axis = 1; axis < type->rank; axis++) row *= INNER_SIZE;
  void *data = calloc((size_t)(shape[0] * row + 1), sizeof(int64_t));
  for (int64_t i = 0; data && i < shape[0] * row; i++) {
    int64_t place = first * row + i, number = (place * place * 31 + place * 17 + seed * 5) % 101;
    if (type->dtype == HONE_F32) ((float *)data)[i] = (float)number / 7;
    if (type->dtype == HONE_F64) ((double *)data)[i] = (double)number / 7;
    if (type->dtype == HONE_I64) ((int64_t *)data)[i] = number;
  }
  hone_value made = hone_from(ctx, type->dtype, type->rank, shape, data);
  free(data);
  return made;
}

static hone_value call(const trial *t, bool is_shared) {
  hone_ctx *ctx = is_shared ? t->shared : t->reference;
  const hone_signature *signature = hone_get_signature(ctx, t->function);
  hone_value args[MOST_VALUES];
  for (int i = 0; i < signature->count; i++) {
    const hone_type *type = signature->parameters[i].type;
    args[i] = !type->rank ? hone_i64(ctx, STEPS)
              : is_shared ? make_array(ctx, type, i, first_row(t, t->rank), first_row(t, t->rank + 1))
                          : make_array(ctx, type, i, 0, t->rows);
  }
  return hone_wait((is_shared ? hone_call_distributed : hone_call)(ctx, t->function, signature->count, args));
}

typedef struct contents {
  int64_t shape[HONE_MAX_RANK];
  size_t row_bytes;
  char *bytes;
} contents;

static contents read_value(hone_value value) {
  const hone_type *type = hone_type_of(value);
  contents c = {.row_bytes = hone_dtype_size(type->dtype)};
  hone_shape(value, c.shape);
  for (int axis = 1; axis < type->rank; axis++) c.row_bytes *= (size_t)c.shape[axis];
  if (!type->rank) c.shape[0] = 1;
  c.bytes = malloc((size_t)c.shape[0] * c.row_bytes + 1);
  if (!c.bytes || hone_read(value, c.bytes, (size_t)c.shape[0] * c.row_bytes) != 0) abort();
  return c;
}

static bool is_part_of(const trial *t, hone_value part, hone_value whole) {
  bool is_scalar = hone_type_of(whole)->rank == 0;
  contents own = read_value(part), all = read_value(whole);
  int64_t end = 1, total = 1;
  if (!is_scalar) MPI_Scan(own.shape, &end, 1, MPI_INT64_T, MPI_SUM, t->ranks);
  if (!is_scalar) MPI_Allreduce(own.shape, &total, 1, MPI_INT64_T, MPI_SUM, t->ranks);
  bool same = total == all.shape[0] && own.row_bytes == all.row_bytes &&
              memcmp(own.bytes, all.bytes + (size_t)(end - own.shape[0]) * all.row_bytes,
                     (size_t)own.shape[0] * own.row_bytes) == 0;
  free(own.bytes);
  free(all.bytes);
  return same;
}

static bool agrees(const trial *t, bool *fails) {
  hone_value wholes[MOST_VALUES] = {call(t, false)}, parts[MOST_VALUES];
  char expected[200] = "";
  const char *error = hone_error(t->reference);
  if (error) snprintf(expected, sizeof expected, "%.*s", (int)strcspn(error, ":") + 1, error);
  int line = error ? hone_error_line() : 0;
  parts[0] = call(t, true);
  error = hone_error(t->shared);
  *fails = error || line;
  if (*fails) {
    bool same = error && hone_error_status() == HONE_ERROR_RUN && hone_error_line() == line;
    if (!same)
      fprintf(stderr, "%s, where the reference's error is at %s%d\n", error ? error : "no error", expected, line);
    hone_drop(wholes[0]);
    hone_drop(parts[0]);
    return same;
  }
  int count = hone_type_of(wholes[0])->count;
  if (count && (hone_unpack(wholes[0], count, wholes) != 0 || hone_unpack(parts[0], count, parts) != 0)) abort();
  bool same = true;
  for (int i = 0; i < (count ? count : 1); i++) same &= is_part_of(t, parts[i], wholes[i]);
  return same;
}

static hone_ctx *loaded(hone_ctx *ctx, const char *path) {
  if (hone_set_exact(ctx, true) == 0 && hone_load_file(ctx, path) == 0) return ctx;
  fprintf(stderr, "%s\n", hone_error(ctx));
  exit(2);
}

static int try_all(trial *t, int count, char **words) {
  int failures = 0;
  t->shared = loaded(hone_open_mpi(words[2], t->ranks), words[1]);
  for (int i = 4; i < count; i++)
    for (char *next = words[3]; *next;) {
      t->function = words[i];
      t->rows = strtoll(next, &next, 10);
      bool fails = false, same = agrees(t, &fails);
      if (fails && !*next && t->rank == 0) printf("%s\n", words[i]);
      if (same) continue;
      fprintf(stderr, "%s differs with %lld rows on rank %d of %d\n", words[i], (long long)t->rows, t->rank, t->count);
      failures++;
    }
  hone_close(t->shared);
  return failures;
}

int main(int count, char **words) {
  int provided = 0, rank = 0, size = 0, failures = 0;
  if (count < 5 || MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS) return 2;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  trial t = {.reference = loaded(hone_open("ref"), words[1])};
  // The ranks are cut in two at each place from the middle on, and numbered backwards.
  for (int cut = (size + 1) / 2; cut <= size; cut++) {
    MPI_Comm_split(MPI_COMM_WORLD, rank < cut, -rank, &t.ranks);
    MPI_Comm_rank(t.ranks, &t.rank);
    MPI_Comm_size(t.ranks, &t.count);
    failures += try_all(&t, count, words);
    MPI_Comm_free(&t.ranks);
  }
  hone_close(t.reference);
  MPI_Finalize();
  return failures != 0;
}
