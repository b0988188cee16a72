// Copies IR through the simplifying builder, leaving out what is dead. Every pass is such a copy with a hook.
#ifndef HONE_IR_REWRITE_H
#define HONE_IR_REWRITE_H

#include "ir/build.h"

typedef struct ir_rewriter ir_rewriter;

struct ir_rewriter {
  ir_builder *b;
  const ir_function *from;
  ir_value **map;   // the new value for each old one's id
  bool *live_value; // by id; dead results have no new value, and dead yields are NULL
  bool *live_node;
  // Sees each live node, with b->at set. Returns true if it has bound the node's live results itself.
  bool (*hook)(ir_rewriter *, const ir_node *);
  // If set, called instead of the copying of a region's nodes, once its parameters are bound.
  void (*region_hook)(ir_rewriter *, const ir_region *);
  void *data;
};

ir_rewriter *ir_rewriter_new(ir_builder *into, const ir_function *from);
// Makes it copy what is dead too.
void ir_keep_everything(ir_rewriter *r);
// Copies the whole function into the builder's, which is new.
ir_function *ir_rewrite(ir_rewriter *r);
// The first half of that: only makes and binds the parameters.
void ir_copy_params(ir_rewriter *r);
// A copy of `from` in the job's arena, through the hook if there is one.
ir_function *ir_transform(job *j, const ir_function *from, bool (*hook)(ir_rewriter *, const ir_node *), void *data);
// Copies a function's body to the builder's current place, and gives its results.
ir_values ir_inline_function(ir_builder *into, const ir_function *from, ir_values args);

ir_value *ir_get(ir_rewriter *r, const ir_value *old);
ir_values ir_get_all(ir_rewriter *r, ir_values old);
void ir_bind(ir_rewriter *r, const ir_value *old, ir_value *value);
void ir_bind_all(ir_rewriter *r, ir_values old, ir_values values);

// Copies one node, if it is live: through the hook, or as it stands (with the hook for the nodes inside it).
void ir_visit(ir_rewriter *r, const ir_node *node);
void ir_copy_node(ir_rewriter *r, const ir_node *node);
void ir_visit_nodes(ir_rewriter *r, const ir_region *region);
// Copies a region's nodes to the current place, with `args` for its parameters, and gives its yields.
ir_values ir_inline(ir_rewriter *r, const ir_region *region, ir_values args);
// Drops the NULLs of dead yields, and binds `values` to the live ones of `old`.
ir_values ir_compact(job *j, ir_values values);
void ir_bind_live(ir_rewriter *r, ir_values old, ir_values values);
// Those of `members` whose counterpart among a node's `results` is live.
ir_values ir_live_members(ir_rewriter *r, ir_values results, ir_values members);
// Inlines a node's op on its live members, the left ones and then the right ones.
ir_values ir_inline_operator(ir_rewriter *r, const ir_node *node, ir_values args);
// The node's op for its live members, as a closed region; NULL if it has none, or none is live.
ir_region *ir_copy_operator(ir_rewriter *r, const ir_node *node);
// The number of turns for a FOR's from, to and step, or -1 if it is not a constant.
int64_t ir_trip_count(ir_values bounds);
// Copies a loop with other bounds and other starts for its live members.
ir_values ir_copy_loop(ir_rewriter *r, const ir_node *loop, ir_values bounds, ir_values starts);
// Copies a FOR as that many copies of its body.
void ir_unroll(ir_rewriter *r, const ir_node *loop, int64_t trips);

// Whether the node itself must run though nothing uses it: a print, an assert, a store, a barrier.
bool ir_has_effect(const ir_node *node);
// Marks what the function's results and effects need. Both arrays start as false.
void ir_mark_live(job *j, const ir_function *function, bool *live_value, bool *live_node);

#endif
