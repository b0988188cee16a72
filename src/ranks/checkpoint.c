// A checkpoint is a header, the sizes of each value, and then the values' elements one after another. Numbers are in
// the writer's byte order, which the version shows.
#include "ranks/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "device/system.h"
#include "ranks/shared_file.h"

enum { VERSION = 1, CHUNK_BYTES = 1 << 20, LOOP = 0, TURN = 1, VALUES = 2, OPERANDS_A_VALUE = 3 };
static const char magic[8] = "HONECKPT";

typedef struct header {
  char magic[8];
  uint64_t version, program, arguments;
  int64_t loop, turn;
  uint64_t digest; // of the turn and the values
} header;

// One value of a SAVE or a RESTORE.
typedef struct entry {
  const ir_value *kind;
  datum own;
  bool is_divided;
  uint64_t skipped, whole_bytes; // the bytes before this rank's, and those of all ranks
  int64_t sizes[IR_MAX_RANK];    // of the whole
} entry;

static int value_count(const ir_node *node) { return (node->args.count - VALUES) / OPERANDS_A_VALUE; }

static entry entry_of(const ir_node *node, const datum *args, int index) {
  int at = VALUES + OPERANDS_A_VALUE * index;
  entry e = {ir_arg(node, at + 2), args[at + 2], args[at + 1].word.i >= 0, 0, 0, {0}};
  datum whole = e.own, before = e.own;
  if (e.is_divided) whole.sizes[0] = args[at + 1].word.i;
  before.sizes[0] = args[at].word.i;
  e.skipped = e.is_divided ? datum_bytes(&before, e.kind) : 0;
  e.whole_bytes = datum_bytes(&whole, e.kind);
  memcpy(e.sizes, whole.sizes, (size_t)e.kind->rank * sizeof *e.sizes);
  return e;
}

// A sum over elements and their places, so that it does not matter which rank adds which.
static uint64_t digest(ir_type type, const void *elements, uint64_t bytes, uint64_t offset) {
  uint64_t sum = 0, size = (uint64_t)ir_type_size(type);
  for (uint64_t i = 0; i < bytes / size; i++)
    sum += hash_mix(hash_mix(0, offset + i * size), ir_word_load(type, elements, (int64_t)i).u);
  return sum;
}

static bool sum_over_ranks(ranks *r, uint64_t *sum, failure *why) {
  uint64_t *all = mem_alloc((size_t)r->count * sizeof *all);
  if (!all) fail_memory(why);
  bool done = ranks_agree(r, SITE_FILE, (position){0}, why) && all && ranks_gather(r, sum, sizeof *sum, all, why);
  for (int rank = 0; done && rank < r->count; rank++) *sum += rank == r->rank ? 0 : all[rank];
  mem_free(all);
  return done;
}

// Adds a value that lies at `offset` to `*sum`, and writes it there unless `file` is NULL.
static bool put_value(const checkpointer *c, const datum *value, const ir_value *kind, const shared_file *file,
                      uint64_t offset, uint64_t *sum, failure *why) {
  void *chunk = mem_resize(NULL, CHUNK_BYTES);
  if (!chunk) return fail_memory(why);
  if (!kind->rank) ir_word_store(kind->type, chunk, 0, value->word);
  for (uint64_t done = 0, total = datum_bytes(value, kind); done < total && !why->kind; done += CHUNK_BYTES) {
    uint64_t bytes = total - done < CHUNK_BYTES ? total - done : CHUNK_BYTES;
    if (kind->rank && !engine_read(c->engine, value->buffer, done, chunk, bytes, why)) break;
    *sum += digest(kind->type, chunk, bytes, offset + done);
    if (file) shared_file_write(file, offset + done, chunk, bytes, why);
  }
  mem_free(chunk);
  return !why->kind;
}

bool checkpoint_note(checkpointer *c, int place, const datum *argument, const ir_value *kind, int64_t first,
                     failure *why) {
  datum before = *argument;
  before.sizes[0] = first;
  uint64_t offset = hash_mix(0, (uint64_t)place) + (kind->rank ? datum_bytes(&before, kind) : 0);
  return (!kind->rank && c->ranks->rank != 0) || put_value(c, argument, kind, NULL, offset, &c->arguments, why);
}

static bool damaged(const checkpointer *c, failure *why) {
  return fail(why, FAILURE_REFUSED, "cannot resume from %s: it is damaged or cut short", c->wanted->resume);
}

static bool cannot_read(const checkpointer *c, failure *why) {
  return fail(why, FAILURE_REFUSED, "cannot resume from %s: %s", c->wanted->resume, strerror(errno));
}

static bool read_bytes(const checkpointer *c, int file, uint64_t offset, void *to, size_t bytes, failure *why) {
  return system_read_at(file, offset, to, bytes) || (errno ? cannot_read(c, why) : damaged(c, why));
}

// Gives the open file, or -1.
static int open_checkpoint(const checkpointer *c, header *h, failure *why) {
  const char *path = c->wanted->resume;
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0)
    cannot_read(c, why);
  else if (!system_read_at(file, 0, h, sizeof *h) || memcmp(h->magic, magic, sizeof magic) != 0)
    fail(why, FAILURE_REFUSED, "cannot resume from %s: it is no checkpoint", path);
  else if (h->version != VERSION)
    fail(why, FAILURE_REFUSED, "cannot resume from %s: version %" PRIu64 " of the format is unknown", path, h->version);
  else if (h->program != c->program)
    fail(why, FAILURE_REFUSED, "cannot resume from %s: another function wrote it, or one that was tuned otherwise",
         path);
  else if (h->arguments != c->arguments)
    fail(why, FAILURE_REFUSED, "cannot resume from %s: a run with other arguments wrote it", path);
  else if (h->loop < 1)
    damaged(c, why);
  else
    return file;
  if (file >= 0) close(file);
  return -1;
}

bool checkpoint_begin(checkpointer *c, failure *why) {
  c->last_time = clock_now();
  if (!sum_over_ranks(c->ranks, &c->arguments, why)) return false;
  if (!c->wanted->resume) return true;
  header h = {0};
  int file = open_checkpoint(c, &h, why);
  if (file < 0) return false;
  close(file);
  c->awaited_loop = h.loop;
  return true;
}

bool checkpoint_end(const checkpointer *c, failure *why) { return !c->awaited_loop || damaged(c, why); }

// The file has four sizes for each value. Any further ones are mixed into the last.
typedef struct stored_sizes {
  int64_t words[4];
} stored_sizes;

static stored_sizes sizes_to_store(const entry *e) {
  stored_sizes stored = {{e->sizes[0], e->sizes[1], e->sizes[2], e->sizes[3]}};
  for (int axis = 4; axis < e->kind->rank; axis++)
    stored.words[3] = (int64_t)hash_mix((uint64_t)stored.words[3], (uint64_t)e->sizes[axis]);
  return stored;
}

static uint64_t sizes_offset(int index) { return sizeof(header) + (uint64_t)index * sizeof(stored_sizes); }

bool checkpoint_save(checkpointer *c, const ir_node *node, const datum *args, failure *why) {
  // The loops before the one to resume run again, and must not replace its checkpoint.
  if (!c->wanted->path || c->awaited_loop) return true;
  bool is_due = (double)(clock_now() - c->last_time) >= c->wanted->seconds * 1e9, is_first = c->ranks->rank == 0;
  if (!ranks_vote(c->ranks, SITE_FILE, node->at, &is_due, why)) return false;
  if (!is_due) return true;
  header h = {{0}, VERSION, c->program, c->arguments, args[LOOP].word.i, args[TURN].word.i, 0};
  memcpy(h.magic, magic, sizeof magic);
  shared_file file;
  bool going = shared_file_open(&file, c->ranks, c->wanted->path, why);
  uint64_t offset = sizes_offset(value_count(node));
  for (int i = 0; going && i < value_count(node); i++) {
    entry e = entry_of(node, args, i);
    stored_sizes sizes = sizes_to_store(&e);
    going = (!is_first || shared_file_write(&file, sizes_offset(i), &sizes, sizeof sizes, why)) &&
            (!(is_first || e.is_divided) || put_value(c, &e.own, e.kind, &file, offset + e.skipped, &h.digest, why));
    offset += e.whole_bytes;
  }
  if (sum_over_ranks(c->ranks, &h.digest, why) && is_first) {
    h.digest = hash_mix(h.digest, (uint64_t)h.turn);
    shared_file_write(&file, 0, &h, sizeof h, why);
  }
  bool saved = shared_file_close(&file, why);
  c->last_time = clock_now();
  return saved;
}

static bool get_value(const checkpointer *c, int file, const entry *e, uint64_t offset, datum *value, uint64_t *sum,
                      failure *why) {
  uint64_t total = datum_bytes(&e->own, e->kind);
  *value = e->own;
  value->buffer = e->kind->rank ? engine_alloc(c->engine, total, why) : NULL;
  void *chunk = mem_resize(NULL, CHUNK_BYTES);
  if (!chunk) return fail_memory(why);
  for (uint64_t done = 0; done < total && !why->kind; done += CHUNK_BYTES) {
    uint64_t bytes = total - done < CHUNK_BYTES ? total - done : CHUNK_BYTES;
    if (!read_bytes(c, file, offset + done, chunk, bytes, why)) break;
    if (e->is_divided || c->ranks->rank == 0) *sum += digest(e->kind->type, chunk, bytes, offset + done);
    if (e->kind->rank)
      engine_write(c->engine, value->buffer, done, chunk, bytes, why);
    else
      value->word = ir_word_load(e->kind->type, chunk, 0);
  }
  mem_free(chunk);
  return !why->kind;
}

bool checkpoint_restore(checkpointer *c, const ir_node *node, const datum *args, datum *results, failure *why) {
  if (args[LOOP].word.i != c->awaited_loop) {
    results[0] = args[TURN];
    for (int i = 0; i < value_count(node); i++) {
      results[1 + i] = entry_of(node, args, i).own;
      buffer_share(results[1 + i].buffer);
    }
    return true;
  }
  header h = {0};
  int file = open_checkpoint(c, &h, why);
  uint64_t offset = sizes_offset(value_count(node)), sum = 0;
  for (int i = 0; !why->kind && i < value_count(node); i++) {
    entry e = entry_of(node, args, i);
    stored_sizes sizes, wanted = sizes_to_store(&e);
    if (read_bytes(c, file, sizes_offset(i), &sizes, sizeof sizes, why) && memcmp(&sizes, &wanted, sizeof sizes) != 0)
      damaged(c, why);
    if (!why->kind) get_value(c, file, &e, offset + e.skipped, &results[1 + i], &sum, why);
    offset += e.whole_bytes;
  }
  if (file >= 0) close(file);
  results[0].word.i = h.turn;
  c->awaited_loop = 0;
  return sum_over_ranks(c->ranks, &sum, why) && (hash_mix(sum, (uint64_t)h.turn) == h.digest || damaged(c, why));
}
