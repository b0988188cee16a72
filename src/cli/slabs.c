// Takes a rank's slabs between files and the device a piece at a time, so that the host never holds one twice.
#include <sys/stat.h>

#include "api/distributed.h"
#include "cli/io/formats.h"
#include "cli/io/npy.h"
#include "cli/io/output.h"
#include "cli/ranks.h"
#include "ranks/shared_file.h"
#include "ranks/transfer.h"

enum { PIECE_BYTES = 1 << 20 };

static stretch own_rows(const ranks *r, int64_t size) {
  return (stretch){ranks_first_row(r->count, r->rank, size, size), ranks_first_row(r->count, r->rank + 1, size, size)};
}

static size_t row_bytes(io_array array) {
  array.sizes[0] = 1;
  return io_bytes(&array);
}

typedef struct loading {
  const invocation *call;
  const row_source *source;
  io_array slab; // without data
  hone_value value;
  int64_t first, done, rows, rounded;
} loading;

static void load_piece(job *j, void *data) {
  loading *l = data;
  io_array piece = l->source->rows(j, l->source, l->first + l->done, l->rows);
  piece = io_convert_rows(j, l->source->name, piece, l->first + l->done, l->slab.type, &l->rounded);
  cli_require(j, l->call,
              distributed_copy(l->value, (uint64_t)l->done * row_bytes(piece), piece.data, io_bytes(&piece), true) ==
                  0);
}

static int64_t sum_over_ranks(job *j, ranks *r, int64_t own) {
  int64_t *all = NEW_ARRAY(j, int64_t, r->count), sum = 0;
  if (!ranks_start(r, SITE_FILE, j->why) || !ranks_gather(r, &own, sizeof own, all, j->why)) job_stop(j);
  for (int rank = 0; rank < r->count; rank++) sum += all[rank];
  return sum;
}

hone_value cli_load_slab(job *j, const invocation *call, const row_source *source, const hone_type *type, text *notes) {
  const io_array *whole = &source->shape;
  if (type) io_require_rank(j, source->name, whole, type->rank);
  stretch own = own_rows(call->ranks, whole->sizes[0]);
  loading l = {.call = call, .source = source, .slab = *whole, .first = own.from};
  l.slab.sizes[0] = own.to - own.from;
  if (type) l.slab.type = type->dtype;
  l.value = distributed_blank(call->ctx, l.slab.type, l.slab.rank, l.slab.sizes);
  cli_require(j, call, !hone_failed(l.value));
  int64_t most = PIECE_BYTES / (int64_t)(row_bytes(*whole) + 1) + 1;
  for (; l.done < l.slab.sizes[0] && io_count(&l.slab); l.done += l.rows) {
    l.rows = l.slab.sizes[0] - l.done < most ? l.slab.sizes[0] - l.done : most;
    if (!cli_try(j->why, load_piece, &l)) job_stop(j);
  }
  if (l.slab.type != whole->type)
    io_note_rounding(notes, source->name, whole, l.slab.type, sum_over_ranks(j, call->ranks, l.rounded));
  return l.value;
}

static io_array file_rows(job *j, const row_source *source, int64_t first, int64_t count) {
  return npy_rows(j, source->data, first, count);
}

bool cli_npy_source(job *j, const char *path, row_source *source, text *notes) {
  struct stat status;
  if (io_format_of(path) != &io_npy || stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return false;
  io_array shape;
  const npy_header *header = npy_survey(j, path, &shape, notes);
  if (header) *source = (row_source){path, shape, file_rows, header};
  return header != NULL;
}

void cli_keep_slabs(const invocation *call, io_value *value) {
  for (int i = 0; value->is_record && i < value->count; i++) cli_keep_slabs(call, &value->members[i]);
  io_array *array = &value->array;
  if (!array->rank) return;
  stretch own = own_rows(call->ranks, array->sizes[0]);
  if (!value->is_record && own.from) array->data = (char *)array->data + (size_t)own.from * row_bytes(*array);
  array->sizes[0] = own.to - own.from;
}

// Where each rank's part starts, and then the size.
static const int64_t *measure(job *j, ranks *r, const io_array *part) {
  int64_t *starts = NEW_ARRAY(j, int64_t, r->count + 1);
  datum shape = {0};
  memcpy(shape.sizes, part->sizes, sizeof shape.sizes);
  // A result that is all rank 0's may have other sizes elsewhere, where it has no rows.
  if (!transfer_measure(r, &shape, 1, (position){0}, starts, j->why)) job_stop(j);
  return starts;
}

void cli_save_slab(job *j, const invocation *call, const char *path, hone_value part) {
  ranks *r = call->ranks;
  const hone_type *type = hone_type_of(part);
  io_array whole = {.type = type->dtype, .rank = type->rank};
  cli_require(j, call, hone_shape(part, whole.sizes) == 0);
  const int64_t *starts = measure(j, r, &whole);
  size_t total = io_bytes(&whole), skipped = (size_t)starts[r->rank] * row_bytes(whole);
  whole.sizes[0] = starts[r->count];
  io_content header = npy_plain_header(j, &whole);
  void *piece = job_alloc(j, PIECE_BYTES, 1);
  shared_file *file = NEW(j, shared_file);
  bool going = shared_file_open(file, r, r->rank == 0 ? io_stage_empty(j, path) : path, j->why);
  file->name = path;
  going = going && (r->rank != 0 || shared_file_write(file, 0, header.bytes, header.length, j->why));
  for (size_t done = 0; going && done < total; done += PIECE_BYTES) {
    size_t bytes = total - done < PIECE_BYTES ? total - done : PIECE_BYTES;
    going = distributed_copy(part, done, piece, bytes, false) == 0
                ? shared_file_write(file, header.length + skipped + done, piece, bytes, j->why)
                : fail(j->why, FAILURE_DEVICE, "%s", hone_error(call->ctx));
  }
  hone_drop(part);
  if (!shared_file_close(file, j->why)) job_stop(j);
}

void cli_join_parts(job *j, const invocation *call, io_value *value) {
  ranks *r = call->ranks;
  for (int i = 0; value->is_record && i < value->count; i++) cli_join_parts(j, call, &value->members[i]);
  if (!value->array.rank || r->count == 1) return;
  io_array part = value->array, *whole = &value->array;
  const int64_t *starts = measure(j, r, &part);
  if (r->rank == 0) whole->sizes[0] = starts[r->count];
  if (value->is_record) return;
  if (r->rank == 0) *whole = io_new(j, "the result", part.type, part.rank, whole->sizes);
  if (r->rank == 0 && io_bytes(&part)) memcpy(whole->data, part.data, io_bytes(&part));
  hone_ranks *n = r->network;
  bool going = ranks_agree(r, SITE_RESULT, (position){0}, j->why) &&
               (r->rank == 0 || ranks_check(r, n->send(n, 0, part.data, io_bytes(&part)), j->why));
  for (int other = 1; going && r->rank == 0 && other < r->count; other++) {
    size_t from = (size_t)starts[other] * row_bytes(part), to = (size_t)starts[other + 1] * row_bytes(part);
    going = ranks_check(r, n->receive(n, other, (char *)whole->data + from, to - from), j->why);
  }
  if (!going || !ranks_check(r, n->wait(n), j->why)) job_stop(j);
}
