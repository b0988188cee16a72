// The simplifier's rules for nested parallel nodes. Each is true if it has replaced the node.
#ifndef HONE_OPT_SIMPLIFY_NESTS_H
#define HONE_OPT_SIMPLIFY_NESTS_H

#include "analysis/uses.h"
#include "ir/rewrite.h"

// A map of maps becomes one, if each row does little else.
bool join_maps(ir_rewriter *r, const uses *u, const ir_node *outer);
// So does a reduction of reductions with the same plain operator, if floats may be regrouped or there are none.
bool join_reductions(ir_rewriter *r, const uses *u, const ir_node *outer, bool regroups_floats);
// In a map, a choice between two maps becomes a map of choices.
bool sink_branch(ir_rewriter *r, const uses *u, const ir_node *branch);
// A PUT of a whole array is a map.
bool map_whole_put(ir_rewriter *r, const ir_node *put);
// A map that copies an array is that array.
bool skip_copy(ir_rewriter *r, const uses *u, const ir_node *map);

#endif
