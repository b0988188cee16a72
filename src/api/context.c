// Opens, locks and closes contexts, and holds their settings.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/callee.h"
#include "api/copies.h"
#include "api/distributed.h"
#include "api/lazy/graph.h"
#include "api/plan/plan.h"
#include "api/shell.h"

struct kept_arena {
  struct kept_arena *next;
  arena memory;
};

// What hone_open returns when no shell is left.
static hone_ctx overflow;

const char *hone_version(void) { return HONE_VERSION; }

void context_print(void *data, const char *line) {
  const context *c = data;
  if (c->print_handler)
    c->print_handler(c->print_data, line);
  else
    fprintf(stderr, "%s\n", line);
}

static bool is_host_device(const char *name) { return strcmp(name, "cpu") == 0 || strcmp(name, "ref") == 0; }

static bool open_device(context *c, const char *name) {
  if (!name) name = getenv("HONE_DEVICE");
  if (!name || !*name) name = "auto";
  if (!is_host_device(name) && shell_lost_drivers()) {
    if (strcmp(name, "auto") != 0)
      return fail(&c->why, FAILURE_DEVICE, "cannot open %s after a fork, since the parent had started GPU drivers",
                  name);
    name = "cpu";
  }
  if (!is_host_device(name)) shell_note_driver();
  c->engine = engine_open_share(name, c->ranks ? ranks_share(c->ranks) : (device_share){0}, &c->why);
  if (!c->engine) return false;
  c->device = engine_device(c->engine);
  *engine_get_hooks(c->engine) = (engine_hooks){context_print, copies_report, c};
  c->machine = machine_new(c->engine, &c->why);
  return c->machine && graph_open(c);
}

static void close_device(context *c) {
  if (c->machine) machine_free(c->machine);
  c->machine = NULL;
  if (c->exports) return;
  if (c->engine) engine_close(c->engine);
  c->engine = NULL;
}

static int report_unusable(hone_ctx *ctx) {
  if (!ctx) return error_report(0, FAILURE_REFUSED, "the context is NULL");
  if (ctx == &overflow) return error_report(0, FAILURE_MEMORY, "too many contexts are open");
  if (ctx->inherited)
    return error_report(ctx->opening, FAILURE_REFUSED, "the context was opened before a fork; open one in the child");
  return error_report(ctx->opening, FAILURE_REFUSED, "a handler cannot use the context that called it");
}

context *context_enter(hone_ctx *ctx) {
  if (!ctx || ctx == &overflow || !shell_lock(ctx)) {
    report_unusable(ctx);
    return NULL;
  }
  context *c = ctx->context;
  if (c && c->engine) {
    engine_resume(c->engine);
    return c;
  }
  if (c)
    error_keep(ctx->opening, &c->why);
  else if (ctx->opening)
    error_report(ctx->opening, FAILURE_MEMORY, "out of memory");
  else
    error_report(0, FAILURE_REFUSED, "the context was closed");
  shell_unlock(ctx);
  return NULL;
}

// Owners are told of their memory only now, since they may call back or take locks of their own.
static void unlock(context *c) {
  loan *returned = c->returned;
  c->returned = NULL;
  pthread_mutex_t *lock = &c->shell->lock;
  if (c->closed && !c->exports) mem_free(c);
  pthread_mutex_unlock(lock);
  loans_finish(returned);
}

int context_leave(context *c) {
  while (c->arg_count) value_free(c, c->args[--c->arg_count]);
  int status = c->why.kind ? error_keep(c->shell->opening, &c->why) : HONE_OK;
  c->why.kind = FAILURE_NONE;
  hone_ctx *shell = c->shell;
  unlock(c);
  if (shell->ended_exports) exports_take_back(shell);
  return status;
}

uint64_t context_opening(const context *c) { return c->shell->opening; }

bool context_is_inherited(const context *c) { return c->shell->inherited; }

static void set_context(hone_ctx *ctx, context *c) {
  pthread_mutex_lock(&ctx->interrupting);
  ctx->context = c;
  pthread_mutex_unlock(&ctx->interrupting);
}

void hone_interrupt(hone_ctx *ctx) {
  if (!ctx || ctx == &overflow || ctx->inherited) return;
  pthread_mutex_lock(&ctx->interrupting);
  if (ctx->context && ctx->context->engine) engine_interrupt(ctx->context->engine);
  pthread_mutex_unlock(&ctx->interrupting);
}

// A context that fails with `refusal`, if that is set.
static hone_ctx *open_context(const char *device, ranks *among, bool owns_ranks, const failure *refusal) {
  hone_ctx *ctx = shell_claim();
  context *c = ctx ? mem_alloc(sizeof *c) : NULL;
  if (!c && among) {
    failure why = {0};
    fail_memory(&why);
    ranks_start(among, SITE_OPEN, &why);
    if (owns_ranks) ranks_free(among);
  }
  if (!ctx) {
    report_unusable(&overflow);
    return &overflow;
  }
  if (c) {
    c->shell = ctx;
    c->ranks = among;
    c->owns_ranks = owns_ranks;
    if (refusal) c->why = *refusal;
    bool opened = !c->why.kind && copies_from_environment(c) && open_device(c, device);
    if ((among && !ranks_start(among, SITE_OPEN, &c->why)) || !opened) close_device(c);
  }
  pthread_mutex_lock(&ctx->lock);
  set_context(ctx, c);
  ctx->first_generation = ctx->next_generation;
  ctx->traces = c && c->copies != HONE_COPIES_ALLOW;
  shell_unlock(ctx);
  c = context_enter(ctx); // reports what went wrong
  if (c) context_leave(c);
  return ctx;
}

hone_ctx *hone_open(const char *device) { return open_context(device, NULL, false, NULL); }

hone_ctx *context_open(const char *device, ranks *among) { return open_context(device, among, false, NULL); }

hone_ctx *hone_open_ranks(const char *device, hone_ranks *ranks) {
  failure why = {0};
  if (!ranks)
    fail(&why, FAILURE_REFUSED, "there are no ranks: MPI must be running, and the communicator an intracommunicator");
  return open_context(device, ranks ? ranks_new(ranks, &why) : NULL, true, &why);
}

static void free_contents(context *c) {
  plans_close(c);
  for (size_t i = 0; i < c->slot_count; i++) value_free(c, c->slots[i].value);
  mem_free(c->slots);
  mem_free(c->args);
  mem_free(c->key);
  distributed_close(c);
  graph_close(c);
  verdict_release(c->open_verdict);
  verdict_release(c->unreported);
  close_device(c);
  profile_free(c->capture);
  hash_table_clear(&c->types, NULL);
  hash_table_clear(&c->files, NULL);
  hash_table_clear(&c->signatures, NULL);
  callees_free(c);
  kept_free(c->kept);
  arena_free(&c->memory);
}

void hone_close(hone_ctx *ctx) {
  if (!ctx || ctx == &overflow || ctx->inherited) return;
  if (!shell_lock(ctx)) {
    report_unusable(ctx);
    return;
  }
  context *c = ctx->context;
  uint64_t opening = atomic_exchange(&ctx->opening, 0);
  set_context(ctx, NULL);
  ctx->traces = false;
  if (c) {
    free_contents(c);
    c->closed = true;
    unlock(c);
    exports_take_back(ctx);
  } else {
    shell_unlock(ctx);
  }
  if (!opening) return;
  error_forget(opening);
  shell_return(ctx);
}

// A closed context goes on using its shell's lock, which any later owner of the shell merely shares.
void exports_take_back(hone_ctx *shell) {
  while (shell->ended_exports && pthread_mutex_trylock(&shell->lock) == 0) {
    export_record *ended = shell->ended_exports;
    while (ended && !atomic_compare_exchange_weak(&shell->ended_exports, &ended, ended->next)) {
    }
    if (!ended) {
      pthread_mutex_unlock(&shell->lock);
      continue;
    }
    context *c = ended->context;
    engine_release_exported(c->engine, ended->buffer);
    mem_free(ended);
    c->exports--;
    if (c->closed) close_device(c);
    unlock(c);
  }
}

void export_end(export_record *ended) {
  hone_ctx *shell = ended->context->shell;
  if (shell->inherited) return;
  export_record *first = shell->ended_exports;
  do ended->next = first;
  while (!atomic_compare_exchange_weak(&shell->ended_exports, &first, ended));
  exports_take_back(shell);
}

bool kept_job(struct kept_arena **list, failure *why, void (*work)(job *, void *), void *data) {
  arena memory = {0};
  struct kept_arena *kept = arena_alloc(&memory, sizeof *kept);
  if (!kept) return fail_memory(why);
  if (!job_run(&memory, why, work, data)) {
    arena_free(&memory);
    return false;
  }
  *kept = (struct kept_arena){*list, memory};
  *list = kept;
  return true;
}

void kept_free(struct kept_arena *list) {
  for (struct kept_arena *next; list; list = next) {
    next = list->next;
    arena memory = list->memory; // the record lies in its own arena
    arena_free(&memory);
  }
}

bool context_job(context *c, void (*work)(job *, void *), void *data) {
  return kept_job(&c->kept, &c->why, work, data);
}

const char *hone_error(hone_ctx *ctx) { return error_take(ctx ? ctx->opening : 0, !ctx); }

static hone_device describe(const device_info *info) {
  hone_device device = {.memory_bytes = info->memory_bytes, .is_gpu = info->is_gpu};
  snprintf(device.name, sizeof device.name, "%s", info->name);
  snprintf(device.description, sizeof device.description, "%s", info->description);
  return device;
}

typedef struct listing {
  hone_device *devices;
  int count, capacity;
} listing;

static void list_device(void *data, const device_info *info, const char *missing) {
  listing *list = data;
  if (missing) return;
  if (list->count < list->capacity) list->devices[list->count] = describe(info);
  list->count++;
}

int hone_list_devices(hone_device *devices, int capacity) {
  listing list = {devices, 0, devices ? capacity : 0};
  if (shell_lost_drivers()) {
    error_report(0, FAILURE_DEVICE, "cannot list devices after a fork, since the parent had started GPU drivers");
    return 0;
  }
  shell_note_driver();
  device_list(list_device, &list);
  return list.count;
}

int hone_get_device(hone_ctx *ctx, hone_device *device) {
  if (device) *device = (hone_device){0};
  context *c = context_enter(ctx);
  if (!c) return error_status();
  if (device)
    *device = describe(c->device);
  else
    fail(&c->why, FAILURE_REFUSED, "the place for the device's description is NULL");
  return context_leave(c);
}

hone_stats hone_get_stats(hone_ctx *ctx) {
  context *c = context_enter(ctx);
  if (!c) return (hone_stats){0};
  const engine_stats *counted = engine_counters(c->engine);
  hone_stats stats = {.launches = counted->launches,
                      .compiles = counted->compiles,
                      .copies = counted->copies,
                      .allocations = counted->allocations,
                      .uploads = counted->uploads,
                      .downloads = counted->downloads};
  context_leave(c);
  return stats;
}

int hone_set_exact(hone_ctx *ctx, bool exact) {
  context *c = context_enter(ctx);
  if (!c) return error_status();
  c->exact = exact;
  if (exact) program_can_be_exact(c->device, &c->why);
  return context_leave(c);
}

int hone_set_trap_nan(hone_ctx *ctx, bool traps) {
  context *c = context_enter(ctx);
  if (!c) return error_status();
  c->traps_nan = traps;
  return context_leave(c);
}

int hone_on_print(hone_ctx *ctx, hone_handler *handler, void *data) {
  context *c = context_enter(ctx);
  if (!c) return error_status();
  c->print_handler = handler;
  c->print_data = data;
  return context_leave(c);
}

int hone_on_copy(hone_ctx *ctx, hone_copies policy, hone_handler *handler, void *data) {
  context *c = context_enter(ctx);
  if (!c) return error_status();
  if ((unsigned)policy > HONE_COPIES_ERROR) {
    fail(&c->why, FAILURE_REFUSED, "%d is no policy for copies", (int)policy);
  } else {
    c->copies = policy;
    c->copy_handler = handler;
    c->copy_data = data;
    ctx->traces = context_traces_copies(c);
  }
  return context_leave(c);
}
