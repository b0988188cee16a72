// What a hone_ctx points to. Shells are never freed, so that a stale context or handle can be told from a live one.
#ifndef HONE_API_SHELL_H
#define HONE_API_SHELL_H

#include <pthread.h>
#include <stdatomic.h>

#include "api/context.h"

struct hone_ctx {
  pthread_mutex_t lock;
  uint32_t number;                             // from 1; what its handles hold
  bool claimed;                                // under the registry's lock
  bool inherited;                              // it was open in the parent at a fork
  atomic_bool traces;                          // copies are being reported
  _Atomic uint64_t opening;                    // 0 while closed
  context *context;                            // NULL while closed, and if memory ran out at the open
  pthread_mutex_t interrupting;                // with `lock`, guards `context`
  struct export_record *_Atomic ended_exports; // they wait for the lock
  uint64_t first_generation, next_generation;
};

// An unused shell, or NULL if too many contexts are open.
hone_ctx *shell_claim(void);
void shell_return(hone_ctx *shell);
// NULL for a number that no shell has.
hone_ctx *shell_find(uint32_t number);
// False, with no message, if it is inherited or this thread holds it.
bool shell_lock(hone_ctx *shell);
// Then takes back the exports that have ended meanwhile.
void shell_unlock(hone_ctx *shell);

// GPU drivers do not survive a fork. The first notes that one may have been started; the second tells a child so.
void shell_note_driver(void);
bool shell_lost_drivers(void);

#endif
