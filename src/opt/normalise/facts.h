// What follows, within a turn of a loop, from the truth of one condition, such as that the turn goes on.
#ifndef HONE_OPT_NORMALISE_FACTS_H
#define HONE_OPT_NORMALISE_FACTS_H

#include "opt/normalise/loops.h"

// Bools, by their truth. One inside an inner loop has it in every turn of that.
typedef struct facts {
  ir_values known[2];
} facts;

facts facts_if(job *j, const ir_value *condition, bool truth);
static inline facts facts_if_going_on(job *j, const ir_node *loop) {
  return facts_if(j, loop->regions[0]->yields.items[0], true);
}
// Whether the bool then surely has this truth.
bool facts_show(const facts *f, const ir_value *condition, bool truth);
// What the value then is, past the choices that are decided and the loops that only pass it on.
ir_value *given(const facts *f, ir_value *value);
// Whether the loop's member then stays what it was at the start.
bool stays_as_it_starts(const facts *f, const ir_node *loop, int member);
// Binds those results of a node that has just been copied, whose truth is known.
void bind_known(ir_rewriter *r, const facts *f, const ir_node *node);

#endif
