// The context of a Lean process: opening it, its counters and its profile.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shim.h"

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(hone_ctx *) opened;

static const char *message_or_latest(const char *message) {
  if (!message) message = hone_error(NULL);
  return message ? message : "the library failed without a message";
}

void shim_stop(const char *message) {
  fprintf(stderr, "hone: %s\n", message_or_latest(message));
  fflush(NULL);
  _Exit(1);
}

lean_obj_res shim_error(const char *message) {
  return lean_io_result_mk_error(lean_mk_io_user_error(lean_mk_string(message_or_latest(message))));
}

lean_obj_res shim_status(int status) { return status ? shim_error(NULL) : lean_io_result_mk_ok(lean_box(0)); }

// Makes sure that a context is open, on `device` unless that is NULL. Gives the result of an `IO Unit`.
static lean_obj_res open_on(const char *device) {
  pthread_mutex_lock(&opening);
  lean_object *result;
  hone_ctx *fresh = opened && !device ? NULL : hone_open(device);
  hone_device wanted, current;
  if (fresh && (hone_get_device(fresh, &wanted) || hone_set_exact(fresh, true))) {
    result = shim_error(NULL);
  } else if (fresh && opened && !hone_get_device(opened, &current) && strcmp(wanted.name, current.name) != 0) {
    char message[128];
    snprintf(message, sizeof message, "cannot open %s: this process already uses %s", wanted.name, current.name);
    result = shim_error(message);
  } else {
    result = shim_status(HONE_OK);
    if (!opened) {
      opened = fresh;
      fresh = NULL;
    }
  }
  hone_close(fresh);
  pthread_mutex_unlock(&opening);
  return result;
}

lean_object *lean_io_error_to_string(lean_object *error);

hone_ctx *shim_context(void) {
  if (opened) return opened;
  lean_object *result = open_on(NULL);
  if (lean_io_result_is_error(result))
    shim_stop(lean_string_cstr(lean_io_error_to_string(lean_io_result_get_error(result))));
  lean_dec(result);
  return opened;
}

LEAN_EXPORT lean_obj_res hone_lean_open(b_lean_obj_arg device) { return open_on(lean_string_cstr(device)); }

LEAN_EXPORT lean_obj_res hone_lean_open_default(void) { return open_on(NULL); }

LEAN_EXPORT lean_obj_res hone_lean_device(void) {
  hone_device device;
  if (hone_get_device(shim_context(), &device)) return shim_error(NULL);
  return lean_io_result_mk_ok(lean_mk_string(device.name));
}

LEAN_EXPORT lean_obj_res hone_lean_stats(void) {
  hone_stats stats = hone_get_stats(shim_context());
  uint64_t counters[] = {stats.launches,    stats.compiles, stats.copies,
                         stats.allocations, stats.uploads,  stats.downloads};
  unsigned count = sizeof counters / sizeof *counters;
  lean_object *record = lean_alloc_ctor(0, count, 0);
  for (unsigned i = 0; i < count; i++) lean_ctor_set(record, i, lean_uint64_to_nat(counters[i]));
  return lean_io_result_mk_ok(record);
}

LEAN_EXPORT lean_obj_res hone_lean_sync(void) { return shim_status(hone_sync(shim_context())); }

LEAN_EXPORT lean_obj_res hone_lean_trace_copies(uint8_t on) {
  return shim_status(hone_on_copy(shim_context(), on ? HONE_COPIES_WARN : HONE_COPIES_ALLOW, NULL, NULL));
}

LEAN_EXPORT lean_obj_res hone_lean_profile_start(void) { return shim_status(hone_profile_start(shim_context())); }

LEAN_EXPORT lean_obj_res hone_lean_profile_stop(void) { return shim_status(hone_profile_stop(shim_context())); }

LEAN_EXPORT lean_obj_res hone_lean_profile_clear(void) { return shim_status(hone_profile_clear(shim_context())); }

LEAN_EXPORT lean_obj_res hone_lean_profile_mark(b_lean_obj_arg name) {
  return shim_status(hone_profile_mark(shim_context(), lean_string_cstr(name)));
}

LEAN_EXPORT lean_obj_res hone_lean_profile_dump(b_lean_obj_arg path) {
  return shim_status(hone_profile_dump(shim_context(), lean_string_cstr(path)));
}
