// A context: the state behind a hone_ctx, and the lock and handles through which every public call reaches it.
#ifndef HONE_API_CONTEXT_H
#define HONE_API_CONTEXT_H

#include "api/errors.h"
#include "base/hash_table.h"
#include "exec/program.h"
#include "hone.h"
#include "lang/lang.h"
#include "profile/profile.h"

typedef struct value value;

typedef struct slot {
  value *value; // NULL while the slot is free
  uint64_t generation;
  uint32_t next_free; // from 1
} slot;

typedef struct context {
  hone_ctx *shell;
  engine *engine; // NULL if it could not open, and `why` stays set
  machine *machine;
  const device_info *device;
  failure why; // of the call that holds the lock
  bool exact, traps_nan;
  const lang_setting *settings; // for the next load
  struct ranks *ranks;          // NULL for a process on its own
  bool owns_ranks;
  hash_table rank_programs;

  slot *slots;
  size_t slot_count, slot_capacity;
  uint32_t first_free; // from 1
  value **args;        // what that call has taken from its handles
  size_t arg_count, arg_capacity;

  arena memory; // types and file names
  struct kept_arena *kept;
  hash_table types, files, callees, signatures;
  hash_table names; // the callees of functions, by the names that they have had; it does not own them
  size_t lambdas;   // callees that can be forgotten, and have been made since the last were
  char *key;        // scratch for finding a callee
  size_t key_capacity;
  const struct type *plain_types[IR_TYPE_COUNT][IR_MAX_RANK + 1];
  const lang_module *module;  // all that was loaded
  const lang_module *library; // what the API's own operations call

  struct graph *graph;
  struct verdict *open_verdict; // of the kernels whose checks have not been read yet
  uint64_t failures_before;     // the machine's count before those kernels
  struct verdict *unreported;   // a failure that no call has passed on
  struct loan *returned;        // memory whose owner is told after the unlock
  hone_plan *plans;
  int64_t exports; // DLPack tensors, which keep the engine open past hone_close
  bool closed;

  hone_handler *print_handler, *copy_handler;
  void *print_data, *copy_data;
  hone_copies copies;

  profile *capture; // NULL until the first is started
  profile *profile; // the capture while it is running, else NULL
  double peak;      // the device's bandwidth once it has been measured, else 0
} context;

// hone_open for one of the ranks, which may be NULL and must outlast the context.
hone_ctx *context_open(const char *device, struct ranks *among);

// Locks the context. NULL, after leaving this thread an error, if it cannot be used.
context *context_enter(hone_ctx *ctx);
// Unlocks it, passing `c->why` on to hone_error, and gives the status.
int context_leave(context *c);
// The number under which messages about the context are kept.
uint64_t context_opening(const context *c);

// A buffer that another library has been given. It starts a block from mem_alloc.
typedef struct export_record {
  struct export_record *next;
  context *context;
  buffer *buffer;
} export_record;

// Releases the buffer and frees the block, from any thread, also after the close. It never waits for a call: whoever
// holds the lock does the work on leaving, with the second.
void export_end(export_record *ended);
void exports_take_back(hone_ctx *shell);

// Whether this process is a child that inherited the context.
bool context_is_inherited(const context *c);

// Hands a line to the print handler of the context in `data`.
void context_print(void *data, const char *line);

// Runs a job in an arena of its own, which joins the list if the job succeeds.
bool kept_job(struct kept_arena **list, failure *why, void (*work)(job *, void *), void *data);
void kept_free(struct kept_arena *list);
// The same, for an arena that lasts until the close.
bool context_job(context *c, void (*work)(job *, void *), void *data);

// Locks the context (that of the handles, if `ctx` is NULL) and consumes the handles into `c->args`. On failure it
// gives NULL, with every handle consumed and nothing locked. Leaving frees the arguments that are still there.
context *call_begin(hone_ctx *ctx, int count, const hone_value *handles);
// The same for `first` followed by `count` more.
context *call_begin_with(hone_ctx *ctx, hone_value first, int count, const hone_value *handles);
// Locks the handle's context and gives its value, without consuming it.
context *call_inspect(hone_value handle, value **found);
// Leaves, and gives a handle to `result`, or a failed value if the call has failed.
hone_value call_end(context *c, value *result);
// The failed value for the failure that this thread met last.
hone_value call_failed(void);
// Takes argument `index` out of `c->args`.
value *call_take(context *c, int index);
// A handle that owns `v`. A failed one, with `v` freed, if the call has failed or memory ran out.
hone_value handle_new(context *c, value *v);

// Whether copies are being reported, to the caller or to a profile.
static inline bool context_traces_copies(const context *c) { return c->copies != HONE_COPIES_ALLOW || c->profile; }
// The place in the caller's source, while copies are being reported; else nowhere.
position context_site(context *c, const char *file, int line);

#endif
