// What each kind of COLLECTIVE does; ir/collective.h has their operands.
#include "ranks/collectives.h"

#include "base/hash.h"
#include "ir/collective.h"

// One COLLECTIVE on its way.
typedef struct exchange {
  collectives *all;
  ranks *ranks;
  const ir_node *node;
  const datum *args;
  datum *results;
  int64_t site;
  transfer transfer;
  failure *why;
} exchange;

// Ranks may have different devices, and so differently numbered nodes.
static int64_t site_of(const ir_node *node) {
  uint64_t hash = hash_mix(hash_mix((uint64_t)node->attr.kind, (uint64_t)node->at.line), (uint64_t)node->at.column);
  for (int i = 0; i < node->args.count; i++)
    hash = hash_mix(hash, (uint64_t)ir_arg(node, i)->type << 8 | (uint64_t)ir_arg(node, i)->rank);
  return (int64_t)(hash >> 2) + SITE_NODES;
}

static uint64_t row_bytes(const exchange *m, int arg) {
  datum row = m->args[arg];
  row.sizes[0] = 1;
  return datum_bytes(&row, ir_arg(m->node, arg));
}

// Makes an array like an argument, with other rows.
static bool allocate(const exchange *m, int arg, int64_t rows, datum *made) {
  uint64_t bytes = 0;
  if (__builtin_mul_overflow(rows, row_bytes(m, arg), &bytes)) return fail_memory(m->why);
  *made = m->args[arg];
  made->sizes[0] = rows;
  made->buffer = engine_alloc(m->all->engine, bytes, m->why);
  return made->buffer != NULL;
}

static bool complete(exchange *m) {
  transfer_start(&m->transfer, m->site, m->node->at, m->why);
  return transfer_finish(&m->transfer, m->why);
}

static int want_one_stretch(const void *data, int rank, stretch wanted[2]) {
  (void)rank;
  wanted[0] = *(const stretch *)data;
  return 1;
}

static bool distribute(const exchange *m) {
  uint64_t row = row_bytes(m, 0);
  return allocate(m, 0, m->args[2].word.i, m->results) &&
         engine_copy(m->all->engine, m->results->buffer, 0, m->args[0].buffer, m->args[1].word.u * row,
                     m->args[2].word.u * row, m->why);
}

static bool collect(exchange *m) {
  int64_t *starts = mem_alloc((size_t)(m->ranks->count + 1) * sizeof *starts);
  bool going = transfer_measure(m->ranks, m->args, ir_arg(m->node, 0)->rank, m->node->at, starts, m->why);
  stretch all = {0, going ? starts[m->ranks->count] : 0};
  m->results[0].word.i = all.to;
  for (int i = 0; going && i + 1 < m->node->results.count; i++) {
    going = allocate(m, i, all.to, &m->results[i + 1]);
    row_move move = {starts,           0,   all.to, row_bytes(m, i), m->args[i].buffer, m->results[i + 1].buffer,
                     want_one_stretch, &all};
    going = going && transfer_rows(&m->transfer, &move, m->why);
  }
  mem_free(starts);
  return complete(m);
}

static bool fetch_row(exchange *m) {
  int64_t size = m->args[1].word.i, row = m->args[2].word.i;
  stretch one = {row, row};
  if (row >= 0 && row < size) one.to++;
  if (allocate(m, 3, 1, m->results)) {
    row_move move = {
        NULL, m->args[0].word.i, size, row_bytes(m, 3), m->args[3].buffer, m->results->buffer, want_one_stretch, &one};
    transfer_rows(&m->transfer, &move, m->why);
  }
  return complete(m);
}

// What a rank says before a SHIFT, where each may have its own distance and sizes.
typedef struct offer {
  int64_t source, sizes[IR_MAX_RANK];
  ir_word word;
} offer;

static bool broadcast_array(exchange *m, int root, datum *got, uint64_t bytes) {
  engine *e = m->all->engine;
  bool is_root = root == m->ranks->rank, copies = !engine_device(e)->host_memory;
  got->buffer = is_root ? buffer_share(m->args[1].buffer) : engine_alloc(e, bytes, m->why);
  void *data = !got->buffer ? NULL : copies ? mem_alloc(bytes) : got->buffer->memory;
  if (!data) fail_memory(m->why);
  if (data && copies && is_root) engine_read(e, got->buffer, 0, data, bytes, m->why);
  bool done = ranks_agree(m->ranks, m->site, m->node->at, m->why) &&
              ranks_broadcast(m->ranks, root, data, bytes, m->why) &&
              (!copies || is_root || engine_write(e, got->buffer, 0, data, bytes, m->why));
  if (copies) mem_free(data);
  return done;
}

static bool shift_array(exchange *m, const offer *offers, datum *got, uint64_t bytes) {
  int own = m->ranks->rank, source = (int)offers[own].source;
  got->buffer = source == own ? buffer_share(m->args[1].buffer) : engine_alloc(m->all->engine, bytes, m->why);
  bool going = got->buffer && (source == own || transfer_receive(&m->transfer, source, got->buffer, 0, bytes, m->why));
  for (int other = 0; going && other < m->ranks->count; other++)
    if (other != own && offers[other].source == own)
      going = transfer_send(&m->transfer, other, m->args[1].buffer, 0, datum_bytes(&m->args[1], ir_arg(m->node, 1)),
                            m->why);
  return complete(m);
}

static bool receive_value(exchange *m, bool shifts) {
  const ir_value *kind = ir_arg(m->node, 1);
  int count = m->ranks->count;
  offer own = {shifts ? (m->ranks->rank + count - m->args[0].word.i) % count : m->args[0].word.i,
               .word = m->args[1].word};
  memcpy(own.sizes, m->args[1].sizes, sizeof own.sizes);
  offer *offers = mem_alloc((size_t)count * sizeof own);
  if (!offers) return fail_memory(m->why);
  bool done =
      ranks_agree(m->ranks, m->site, m->node->at, m->why) && ranks_gather(m->ranks, &own, sizeof own, offers, m->why);
  datum *got = &m->results[kind->rank];
  got->word = offers[own.source].word;
  for (int axis = 0; axis < kind->rank; axis++)
    m->results[axis].word.i = got->sizes[axis] = offers[own.source].sizes[axis];
  if (done && kind->rank)
    done = shifts ? shift_array(m, offers, got, datum_bytes(got, kind))
                  : broadcast_array(m, (int)own.source, got, datum_bytes(got, kind));
  mem_free(offers);
  return done;
}

static bool gather(const exchange *m) {
  size_t width = (size_t)m->node->args.count, count = (size_t)m->ranks->count;
  ir_word *own = mem_alloc((width + width * count + count) * sizeof *own);
  if (!own) return fail_memory(m->why);
  ir_word *all = own + width, *column = all + width * count;
  for (size_t i = 0; i < width; i++) own[i] = m->args[i].word;
  bool done = ranks_agree(m->ranks, m->site, m->node->at, m->why) &&
              ranks_gather(m->ranks, own, (int)(width * sizeof *own), all, m->why);
  for (size_t i = 0; done && i < width; i++) {
    ir_type type = ir_arg(m->node, (int)i)->type;
    uint64_t bytes = count * (uint64_t)ir_type_size(type);
    for (size_t rank = 0; rank < count; rank++) ir_word_store(type, column, (int64_t)rank, all[rank * width + i]);
    m->results[i] = (datum){.buffer = engine_alloc(m->all->engine, bytes, m->why), .sizes = {(int64_t)count}};
    done = m->results[i].buffer && engine_write(m->all->engine, m->results[i].buffer, 0, column, bytes, m->why);
  }
  mem_free(own);
  return done;
}

enum { SEND_BASE, SEND_SIZE, SEND_BEFORE, SEND_AFTER, SEND_ARRAYS };

static int want_rim(const void *data, int rank, stretch wanted[2]) {
  const exchange *m = data;
  int64_t base = m->args[SEND_BASE].word.i, size = m->args[SEND_SIZE].word.i;
  int64_t before = m->args[SEND_BEFORE].word.i, after = m->args[SEND_AFTER].word.i;
  int64_t first = ranks_first_row(m->ranks->count, rank, base, size);
  int64_t last = ranks_first_row(m->ranks->count, rank + 1, base, size);
  wanted[0] = (stretch){first - before, first + before + after};
  wanted[1] = (stretch){last - before - after, last + after};
  return first < last ? 2 : 0;
}

static bool send_rims(exchange *m) {
  collectives *c = m->all;
  int count = (m->node->args.count - SEND_ARRAYS) / 2;
  c->rims = mem_alloc((size_t)count * sizeof *c->rims);
  if (!c->rims) return fail_memory(m->why);
  c->rim_count = count;
  stretch own[2];
  int64_t rows = want_rim(m, m->ranks->rank, own) ? own[0].to - own[0].from + own[1].to - own[1].from : 0;
  for (int i = 0; i < count; i++) {
    int arg = SEND_ARRAYS + 2 * i + 1;
    if (!allocate(m, arg, rows, &c->rims[i])) return false;
    row_move move = {NULL,
                     m->args[SEND_BASE].word.i,
                     m->args[arg - 1].word.i,
                     row_bytes(m, arg),
                     m->args[arg].buffer,
                     c->rims[i].buffer,
                     want_rim,
                     m};
    if (!transfer_rows(&c->exchange, &move, m->why)) return false;
  }
  return transfer_start(&c->exchange, m->site, m->node->at, m->why);
}

// Ends the exchange, and gives its rims to `results` unless that is NULL.
static bool receive_rims(collectives *c, datum *results, failure *why) {
  engine_flush(c->engine); // a GPU works on the interior meanwhile
  bool done = transfer_finish(&c->exchange, why);
  for (int i = 0; i < c->rim_count; i++)
    if (results)
      results[i] = c->rims[i];
    else
      engine_release(c->engine, c->rims[i].buffer);
  mem_free(c->rims);
  c->rims = NULL;
  c->rim_count = 0;
  return done;
}

static bool run(void *data, const ir_node *node, const datum *args, datum *results, failure *why) {
  collectives *c = data;
  exchange m = {c, c->ranks, node, args, results, site_of(node), {.ranks = c->ranks, .engine = c->engine}, why};
  // What a failed kernel has left must not reach another rank, or a file.
  bool sends = ir_needs_all_ranks(node) && node->attr.kind != IR_COLLECTIVE_RECEIVE;
  if (sends && machine_may_have_failed(c->machine) && !machine_sync(c->machine, why)) return false;
  switch ((ir_collective_kind)node->attr.kind) {
  case IR_COLLECTIVE_RANK: results->word.i = c->ranks->rank; return true;
  case IR_COLLECTIVE_DISTRIBUTE: return distribute(&m);
  case IR_COLLECTIVE_COLLECT:
  case IR_COLLECTIVE_COUNT: return collect(&m);
  case IR_COLLECTIVE_SHIFT: return receive_value(&m, true);
  case IR_COLLECTIVE_BROADCAST: return receive_value(&m, false);
  case IR_COLLECTIVE_GATHER: return gather(&m);
  case IR_COLLECTIVE_ROW: return fetch_row(&m);
  case IR_COLLECTIVE_SEND: return send_rims(&m);
  case IR_COLLECTIVE_RECEIVE: return receive_rims(c, results, why);
  case IR_COLLECTIVE_SAVE: return checkpoint_save(c->checkpointer, node, args, why);
  default: return checkpoint_restore(c->checkpointer, node, args, results, why);
  }
}

void collectives_begin(collectives *c, ranks *r, engine *e, machine *m, checkpointer *checkpoints) {
  *c = (collectives){r, e, m, checkpoints, .exchange = {.ranks = r, .engine = e, .lets_go = true}};
  machine_on_collective(m, run, c);
}

void collectives_end(collectives *c, failure *why) {
  receive_rims(c, NULL, why);
  machine_on_collective(c->machine, NULL, NULL);
}
