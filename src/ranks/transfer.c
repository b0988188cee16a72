// Transfers. The network sees only host memory, so a GPU's bytes pass through a copy there.
#include "ranks/transfer.h"

#include <inttypes.h>

typedef struct message {
  struct message *next;
  bool is_sent;
  int peer;
  void *data;
  uint64_t bytes, offset;
  buffer *target; // where `data` goes after it has come, if it is a copy
} message;

static message *add_message(transfer *t, message model, bool needs_copy, failure *why) {
  message *added = arena_alloc(&t->memory, sizeof *added);
  if (needs_copy) model.data = arena_alloc(&t->memory, model.bytes);
  if (!added || !model.data) {
    fail_memory(why);
    return NULL;
  }
  *added = model;
  *(t->last ? &t->last->next : &t->first) = added;
  t->last = added;
  return added;
}

bool transfer_send(transfer *t, int peer, const buffer *from, uint64_t offset, uint64_t bytes, failure *why) {
  if (!bytes) return true;
  bool copies = t->lets_go || !engine_device(t->engine)->host_memory;
  message model = {.is_sent = true, .peer = peer, .data = copies ? NULL : (char *)from->memory + offset, bytes};
  const message *added = add_message(t, model, copies, why);
  return added && (!copies || engine_read(t->engine, from, offset, added->data, bytes, why));
}

bool transfer_receive(transfer *t, int peer, buffer *to, uint64_t offset, uint64_t bytes, failure *why) {
  bool copies = !engine_device(t->engine)->host_memory;
  message model = {
      .peer = peer, .data = copies ? NULL : (char *)to->memory + offset, bytes, offset, copies ? to : NULL};
  return !bytes || add_message(t, model, copies, why);
}

static int64_t start_of(const transfer *t, const row_move *move, int rank) {
  return move->starts ? move->starts[rank] : ranks_first_row(t->ranks->count, rank, move->base, move->size);
}

static int owner_of(const transfer *t, const row_move *move, int64_t row) {
  int low = 0, high = t->ranks->count - 1;
  while (low < high) {
    int middle = low + (high - low + 1) / 2;
    if (start_of(t, move, middle) <= row)
      low = middle;
    else
      high = middle - 1;
  }
  return low;
}

// Lists this rank's share in bringing `wanted` to `receiver`, at row `place` of its target.
static bool list_stretch(transfer *t, const row_move *move, int receiver, stretch wanted, int64_t place, failure *why) {
  int own = t->ranks->rank;
  int64_t first = start_of(t, move, own), last = start_of(t, move, own + 1);
  while (wanted.from < wanted.to) {
    int64_t row = (wanted.from % move->size + move->size) % move->size;
    bool is_own = row >= first && row < last;
    // Of another's wishes, only the own rows matter.
    int owner = is_own ? own : receiver == own ? owner_of(t, move, row) : -1;
    int64_t end = owner >= 0 ? start_of(t, move, owner + 1) : row < first ? first : move->size;
    int64_t rows = end - row < wanted.to - wanted.from ? end - row : wanted.to - wanted.from;
    uint64_t bytes = (uint64_t)rows * move->row_bytes, to = (uint64_t)place * move->row_bytes;
    uint64_t from = (uint64_t)(row - first) * move->row_bytes;
    if (is_own && receiver == own && !engine_copy(t->engine, move->target, to, move->part, from, bytes, why))
      return false;
    if (is_own && receiver != own && !transfer_send(t, receiver, move->part, from, bytes, why)) return false;
    if (!is_own && receiver == own && !transfer_receive(t, owner, move->target, to, bytes, why)) return false;
    wanted.from += rows;
    place += rows;
  }
  return true;
}

bool transfer_rows(transfer *t, const row_move *move, failure *why) {
  for (int receiver = 0; move->size && receiver < t->ranks->count; receiver++) {
    stretch wanted[2];
    int64_t place = 0;
    for (int i = 0, count = move->wants(move->data, receiver, wanted); i < count; i++) {
      if (!list_stretch(t, move, receiver, wanted[i], place, why)) return false;
      place += wanted[i].to - wanted[i].from;
    }
  }
  return true;
}

bool transfer_start(transfer *t, int64_t site, position at, failure *why) {
  if (!ranks_agree(t->ranks, site, at, why)) return false;
  hone_ranks *n = t->ranks->network;
  t->started = t->first != NULL;
  for (int sends = 0; sends < 2; sends++)
    for (const message *m = t->first; m; m = m->next) {
      if (m->is_sent != sends) continue;
      const char *error = sends ? n->send(n, m->peer, m->data, m->bytes) : n->receive(n, m->peer, m->data, m->bytes);
      if (!ranks_check(t->ranks, error, why)) return false;
    }
  return true;
}

bool transfer_finish(transfer *t, failure *why) {
  if (t->started) ranks_check(t->ranks, t->ranks->network->wait(t->ranks->network), why);
  for (const message *m = t->first; m && t->started && !why->kind; m = m->next)
    if (m->target) engine_write(t->engine, m->target, m->offset, m->data, m->bytes, why);
  arena_free(&t->memory);
  *t = (transfer){.ranks = t->ranks, .engine = t->engine, .lets_go = t->lets_go};
  return !why->kind;
}

bool transfer_measure(ranks *r, const datum *part, int rank, position at, int64_t *starts, failure *why) {
  int64_t own[IR_MAX_RANK] = {0}, (*all)[IR_MAX_RANK] = mem_alloc((size_t)r->count * sizeof own);
  memcpy(own, part->sizes, (size_t)rank * sizeof *own);
  if (!all || !starts) fail_memory(why);
  bool met =
      ranks_agree(r, SITE_NODES + at.line, at, why) && all && starts && ranks_gather(r, own, sizeof own, all, why);
  for (int other = 0; met && other < r->count; other++) {
    starts[0] = 0;
    starts[other + 1] = starts[other] + all[other][0];
    for (int axis = 1; axis < rank && met; axis++)
      if (all[other][axis] != all[0][axis])
        met = fail_at(why, FAILURE_RUN, at,
                      "size mismatch between the ranks' parts: axis %d has size %" PRId64 " on rank 0 and %" PRId64
                      " on rank %d",
                      axis, all[0][axis], all[other][axis], other);
    if (met && starts[other + 1] >= IR_SIZE_LIMIT)
      met = fail_at(why, FAILURE_RUN, at, "the ranks' parts have a size of 2^48 or more together");
  }
  mem_free(all);
  return met;
}
