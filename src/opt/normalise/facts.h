// What follows, within a turn of a loop, from the truth of one condition, such as that the turn goes on.
#ifndef HONE_OPT_NORMALISE_FACTS_H
#define HONE_OPT_NORMALISE_FACTS_H

#include "opt/normalise/recurrences.h"

// Bools, by their truth. One inside an inner loop has it in every turn of that.
typedef struct facts {
  ir_values known[2];
} facts;

facts facts_if(job *j, const ir_value *condition, bool truth);
static inline facts facts_if_going_on(job *j, const ir_node *loop) {
  return facts_if(j, loop->regions[0]->yields.items[0], true);
}
// Adds what follows from one more.
void facts_add(job *j, facts *f, const ir_value *condition, bool truth);
// Whether the bool then surely has this truth.
bool facts_show(const facts *f, const ir_value *condition, bool truth);
// What the value then is, past the choices that are decided and the loops that only pass it on.
ir_value *given(const facts *f, ir_value *value);
// Whether the loop's member then stays what it was at the start.
bool stays_as_it_starts(const facts *f, const ir_node *loop, int member);
// Whether the member is an integer that some turns replace, and that is then known to compare with a constant, as `at`
// is in `while at < 0`. The first turn that changes it is likely to be the last but one.
bool is_sentinel(const facts *f, const ir_node *loop, int member);
// Whether a turn then only adds to the member, terms that need none of the `unknown` members. A float's fixed step is
// no such term, since its rounding counts.
bool only_adds(const facts *f, const ir_node *loop, int member, const taint *taints, taint unknown);
// Binds those results of a node that has just been copied, whose truth is known.
void bind_known(ir_rewriter *r, const facts *f, const ir_node *node);

#endif
