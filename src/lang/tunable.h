// What a tuning changes in a program: the choices of its `tune(...)`s and the schedules of its functions.
#ifndef HONE_LANG_TUNABLE_H
#define HONE_LANG_TUNABLE_H

#include "lang/lang.h"

// A hash of the tokens of the module and of the user's files that it imports, so that comments and layout do not count.
// Tuning files and checkpoints go by it, so it never changes.
uint64_t lang_fingerprint(job *j, const lang_module *module);

typedef struct lang_tunable {
  struct ast *call;
  const char *name; // of the `const` or `let` whose value it is, or NULL
  position at;
  int count;    // of choices
  bool is_used; // by the entry
} lang_tunable;
typedef LIST(lang_tunable) lang_tunables;

// The `tune(...)`s of those files in the order of the source, the module's own first. `entry` may be NULL.
lang_tunables lang_find_tunables(job *j, const lang_module *module, const char *entry);
// The choice in force.
int lang_choice(const lang_tunable *tunable);
// A choice as the source has it.
const char *lang_choice_text(job *j, const lang_tunable *tunable, int choice);

// These two change a module, so they belong between its loading and its first use.
void lang_set_choice(const lang_tunable *tunable, int choice);
// A compilation that inlines the function gets the schedule, unless it has met another. False if there is no such `fn`.
bool lang_set_schedule(job *j, const lang_module *module, const char *function, const ir_schedule *schedule);

#endif
