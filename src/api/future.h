// A future is one scalar or one array of scalars, computed or not. Values and pending calls share futures, and what a
// shared future holds never changes. Calls that return bool or a pointer set `c->why` when they fail.
#ifndef HONE_API_FUTURE_H
#define HONE_API_FUTURE_H

#include "api/type.h"

// Whether some work succeeded. Kernels report late, so their futures share `c->open_verdict` until the device is asked.
typedef struct verdict {
  int64_t owners;
  uint64_t first_run; // a failure is only of the futures of this run and later ones
  failure why;
} verdict;

// A caller's memory, and whom to tell when Hone is done with it.
typedef struct loan {
  struct loan *next;
  context *context;
  void (*release)(void *);
  void *data;
} loan;

typedef struct future {
  int64_t owners;
  ir_type type;
  int rank;
  bool sized; // `sizes` are known, as they always are once it is computed
  int64_t sizes[IR_MAX_RANK];
  verdict *verdict;  // NULL if it is known to be good
  uint64_t run;      // the machine's number for the latest work that it depends on
  struct node *node; // the pending call that will compute it, as its result number `result`
  int result;
  const char *maker; // the name of that call, for profiles, or NULL

  ir_word word;   // a scalar without a buffer
  buffer *buffer; // an array, or a scalar that is still on the device
  // On a device with its own memory, the bytes from `offset` on may wait here to be uploaded together.
  struct {
    char *bytes;
    uint64_t offset;
    size_t capacity;
    loan *loan; // if `bytes` is the caller's
  } staged;

  // Scratch for the graph's walk with this number.
  uint64_t walk;
  int uses, place;
} future;

future *future_new(context *c, leaf kind, const int64_t *sizes); // `sizes` may be NULL
static inline future *future_share(future *shared) {
  shared->owners++;
  return shared;
}
void future_release(context *c, future *released); // accepts NULL

int64_t future_elements(const future *of);
static inline uint64_t future_bytes(const future *of) {
  return (uint64_t)future_elements(of) * (uint64_t)ir_type_size(of->type);
}
static inline bool future_has_failed(const future *of) {
  return of->verdict && of->verdict->why.kind && of->run >= of->verdict->first_run;
}
static inline bool future_is_trusted(const context *c, const future *of) {
  return !of->node && (!of->verdict || (of->verdict != c->open_verdict && !future_has_failed(of)));
}
// Whether it is a scalar whose `word` is its good value.
static inline bool future_is_known(const context *c, const future *of) {
  return !of->rank && !of->buffer && future_is_trusted(c, of);
}
// Whether a computed array may be changed where it lies.
bool future_is_private(const future *of);

// Passes on its failure, if it has one.
bool future_check(context *c, const future *checked);
// Makes it share a verdict on that run, unless the verdict is NULL or the future has failed already.
void future_blame(future *suspect, verdict *shared, uint64_t run);

// The rest take computed futures.

// Gives a new array its elements. A bool may be any byte.
bool future_fill(context *c, future *to, const void *from);
// Puts all of an array into its buffer, with room for at least `room` bytes.
bool future_place(context *c, future *placed, uint64_t room);
// The host address of the bytes from `offset` on, or NULL if they are not all on the host.
char *future_host_bytes(const context *c, const future *of, uint64_t offset);
// Waits for the future's verdict and copies it out.
bool future_read(context *c, const future *from, void *to);
// An equal future with a buffer of its own, of at least `room` bytes.
future *future_clone(context *c, future *from, uint64_t room);

verdict *verdict_new(const failure *why); // never NULL: without memory, it says that instead
void verdict_release(verdict *released);  // accepts NULL
// Waits for the device and closes the open verdict. It fails only where no future takes the blame.
bool verdict_settle(context *c);
// Makes sure that there is an open verdict. False if memory ran out.
bool verdict_open(context *c);
// Closes it, if there is one, with this outcome; NULL is success.
void verdict_close(context *c, const failure *why);
// Makes a failed verdict the call's failure, unless it has one.
void verdict_pass_on(context *c, verdict *failed);
// Keeps a failure for hone_sync, unless a call passes it on before.
void verdict_remember(context *c, verdict *failed);

// NULL if memory ran out, when the caller must release the memory itself.
loan *loan_new(context *c, void (*release)(void *), void *data);
void loan_end(void *ended);
// Calls the owners back, outside the lock.
void loans_finish(loan *first);

#endif
