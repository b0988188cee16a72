// Reports the copies that sharing forces, naming the writer and the other holder.
#ifndef HONE_API_COPIES_H
#define HONE_API_COPIES_H

#include "api/lazy/batch.h"

// Sets the first policy from HONE_COPIES.
bool copies_from_environment(context *c);

// The place of a handle or pending call that holds the array, other than the nodes of `running`, which may be NULL.
position copies_find_holder(const context *c, const future *array, const batch *running);

// The engine's hook, with the context as `data`. False if the policy refuses the copy.
bool copies_report(void *data, uint64_t bytes, position writer, position holder, failure *why);

// A copy of a shared array, which a call at `writer` is about to change; counted and reported.
future *copies_force(context *c, future *shared, uint64_t room, position writer);

#endif
