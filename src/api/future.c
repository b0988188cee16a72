// Futures' lives, their verdicts, and the moves of their elements between host and device.
#include "api/future.h"

#include <string.h>

#include "api/lazy/graph.h"

// A smaller new array stays on the host until a kernel needs it; copying a larger one twice would cost too much.
enum { STAGED_BYTES = 1 << 16 };

// It has no owners to count, so that no context writes to it.
static const verdict no_memory = {0, 0, {FAILURE_MEMORY, 0, "out of memory"}};

verdict *verdict_new(const failure *why) {
  verdict *made = mem_resize(NULL, sizeof *made);
  if (!made) return (verdict *)&no_memory;
  made->owners = 1;
  made->first_run = 0;
  made->why.kind = FAILURE_NONE;
  if (why) made->why = *why;
  return made;
}

static verdict *verdict_share(verdict *shared) {
  if (shared && shared->owners) shared->owners++;
  return shared;
}

void verdict_release(verdict *released) {
  if (released && released->owners && --released->owners == 0) mem_free(released);
}

void verdict_remember(context *c, verdict *failed) {
  if (!c->unreported) c->unreported = verdict_share(failed);
}

bool verdict_open(context *c) {
  verdict *open = c->open_verdict ? c->open_verdict : verdict_new(NULL);
  if (open->owners) c->open_verdict = open;
  return c->open_verdict;
}

void verdict_close(context *c, const failure *why) {
  verdict *open = c->open_verdict;
  if (!open) return;
  if (why && why->kind) {
    open->why = *why;
    open->first_run = machine_take_first_spoiled(c->machine);
    verdict_remember(c, open);
  }
  c->open_verdict = NULL;
  verdict_release(open);
}

bool verdict_settle(context *c) {
  if (!c->open_verdict) return machine_sync(c->machine, &c->why);
  failure why;
  why.kind = FAILURE_NONE;
  machine_sync(c->machine, &why);
  verdict_close(c, &why);
  return true;
}

void future_blame(future *suspect, verdict *shared, uint64_t run) {
  if (!shared || future_has_failed(suspect)) return;
  if (run > suspect->run) suspect->run = run;
  verdict_share(shared);
  verdict_release(suspect->verdict);
  suspect->verdict = shared;
}

void verdict_pass_on(context *c, verdict *failed) {
  if (c->why.kind) return;
  c->why = failed->why;
  if (c->unreported != failed) return;
  c->unreported = NULL;
  verdict_release(failed);
}

bool future_check(context *c, const future *checked) {
  if (!future_has_failed(checked)) return true;
  verdict_pass_on(c, checked->verdict);
  return false;
}

loan *loan_new(context *c, void (*release)(void *), void *data) {
  loan *made = mem_alloc(sizeof *made);
  if (made)
    *made = (loan){NULL, c, release, data};
  else
    fail_memory(&c->why);
  return made;
}

void loan_end(void *ended) {
  loan *returned = ended;
  returned->next = returned->context->returned;
  returned->context->returned = returned;
}

void loans_finish(loan *first) {
  for (loan *next; first; first = next) {
    next = first->next;
    if (first->release) first->release(first->data);
    mem_free(first);
  }
}

future *future_new(context *c, leaf kind, const int64_t *sizes) {
  future *made = mem_resize(NULL, sizeof *made); // unlike calloc, this has a fast path for small blocks
  if (!made) {
    fail_memory(&c->why);
    return NULL;
  }
  *made = (future){.owners = 1, .type = kind.type, .rank = kind.rank, .sized = sizes || !kind.rank};
  for (int axis = 0; sizes && axis < kind.rank; axis++) made->sizes[axis] = sizes[axis];
  return made;
}

static void unstage(future *of) {
  if (of->staged.loan)
    loan_end(of->staged.loan);
  else
    mem_free(of->staged.bytes);
  memset(&of->staged, 0, sizeof of->staged);
}

void future_release(context *c, future *released) {
  if (!released || --released->owners) return;
  if (released->node) graph_forget(c, released);
  if (released->buffer) engine_release(c->engine, released->buffer);
  if (released->staged.bytes) unstage(released);
  verdict_release(released->verdict);
  mem_free(released);
}

int64_t future_elements(const future *of) {
  uint64_t count = 1; // an empty array's other sizes may overflow on the way
  for (int axis = 0; axis < of->rank; axis++) count *= (uint64_t)of->sizes[axis];
  return (int64_t)count;
}

bool future_is_private(const future *of) {
  return of->owners == 1 && !of->staged.loan && (!of->buffer || (of->buffer->owners == 1 && !of->buffer->read_only));
}

static void copy_elements(const future *of, void *to, const void *from) {
  uint64_t bytes = future_bytes(of);
  if (of->type == IR_BOOL)
    for (uint64_t i = 0; i < bytes; i++) ((uint8_t *)to)[i] = ((const uint8_t *)from)[i] != 0;
  else if (bytes)
    memcpy(to, from, bytes);
}

bool future_fill(context *c, future *to, const void *from) {
  uint64_t bytes = future_bytes(to);
  bool is_bool = to->type == IR_BOOL;
  if (!c->device->host_memory && (bytes <= STAGED_BYTES || is_bool)) {
    if (!grow_array(&to->staged.bytes, &to->staged.capacity, bytes + 1, 1)) return fail_memory(&c->why);
    copy_elements(to, to->staged.bytes, from);
    return true;
  }
  profile_name_transfers(c->profile, "hone_from");
  to->buffer = engine_alloc(c->engine, bytes, &c->why);
  if (!to->buffer || (bytes && !engine_write(c->engine, to->buffer, 0, from, bytes, &c->why))) return false;
  if (is_bool) copy_elements(to, to->buffer->memory, to->buffer->memory);
  return true;
}

// The number of bytes that the buffer holds.
static uint64_t stored_bytes(const future *of) { return of->staged.bytes ? of->staged.offset : future_bytes(of); }

static buffer *copy_stored(context *c, const future *from, uint64_t room) {
  buffer *copy = engine_alloc(c->engine, room, &c->why);
  uint64_t bytes = stored_bytes(from);
  if (!copy || !bytes || engine_copy(c->engine, copy, 0, from->buffer, 0, bytes, &c->why)) return copy;
  engine_release(c->engine, copy);
  return NULL;
}

bool future_place(context *c, future *placed, uint64_t room) {
  uint64_t bytes = future_bytes(placed), stored = stored_bytes(placed);
  if (room < bytes) room = bytes;
  if (!placed->buffer || placed->buffer->capacity < room) {
    // An array that has outgrown its buffer is being pushed to. Doubling keeps that linear.
    buffer *larger = copy_stored(c, placed, room < 2 * stored ? 2 * stored : room);
    if (!larger) return false;
    engine_release(c->engine, placed->buffer);
    placed->buffer = larger;
  }
  if (!placed->staged.bytes) return true;
  if (bytes > stored && !engine_write(c->engine, placed->buffer, stored, placed->staged.bytes, bytes - stored, &c->why))
    return false;
  unstage(placed);
  return true;
}

char *future_host_bytes(const context *c, const future *of, uint64_t offset) {
  if (of->staged.bytes) return offset >= of->staged.offset ? of->staged.bytes + (offset - of->staged.offset) : NULL;
  return c->device->host_memory && of->buffer ? (char *)of->buffer->memory + offset : NULL;
}

bool future_read(context *c, const future *from, void *to) {
  if (from->verdict && from->verdict == c->open_verdict) verdict_settle(c);
  if (!future_check(c, from)) return false;
  if (!from->rank && !from->buffer) {
    ir_word_store(from->type, to, 0, from->word);
    return true;
  }
  uint64_t bytes = future_bytes(from), stored = stored_bytes(from);
  if (bytes > stored) memcpy((char *)to + stored, from->staged.bytes, bytes - stored);
  profile_name_transfers(c->profile, from->maker ? from->maker : "hone_read");
  return !stored || engine_read(c->engine, from->buffer, 0, to, stored, &c->why);
}

future *future_clone(context *c, future *from, uint64_t room) {
  future *clone = future_place(c, from, 0) ? future_new(c, (leaf){from->type, from->rank}, from->sizes) : NULL;
  if (!clone) return NULL;
  future_blame(clone, from->verdict, from->run);
  clone->buffer = copy_stored(c, from, room > future_bytes(from) ? room : future_bytes(from));
  if (clone->buffer) return clone;
  future_release(c, clone);
  return NULL;
}
