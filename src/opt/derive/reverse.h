// Reverse mode. A *forward sweep* copies a region, and a *reverse sweep* then visits its nodes backwards, handing each
// result's adjoint on to the operands. The reverse of a node with a region *replays* the forward sweep of that region,
// and takes from the node's *residuals* what would be costly or impossible to compute again. Far more is saved and
// replayed than is needed, and dead code elimination leaves the rest.
//
// The adjoint of an array is a sum of *terms*, each of which says: for all values of some variables, add this value at
// these indices. A read makes a term without variables. When it leaves a map or a reduction, that node's indices become
// its variables. Only when the array's own node is reversed are the terms added up: by solving for the variables where
// the indices allow it, so that a stencil gives a stencil and a product a product, and else by a scatter.
//
// `old` values are those of the function that is differentiated, and all others belong to the one that is being built.
#ifndef HONE_OPT_DERIVE_REVERSE_H
#define HONE_OPT_DERIVE_REVERSE_H

#include "opt/derive/parts.h"

enum { MOST_VARIABLES = 32 };

typedef struct term {
  // A closed region that no node owns. Its parameters are the variables, each below its size in `space`, and it
  // computes the indices and the value. NULL if there are no variables. Terms may share it.
  ir_region *recipe;
  ir_values space, indices;
  ir_value *value;
  bool may_miss; // where the value is zero, the indices may be out of bounds
} term;

typedef struct adjoint {
  gated sum; // NULL for zero; an array's has no gate
  LIST(term) terms;
  bool has_gaps; // it may be zero only because the value was not used there
} adjoint;

// A term with the old value to whose adjoint it belongs. That may be a scalar, and then it has no indices.
typedef struct claim {
  const ir_value *target;
  term term;
  bool has_gaps;
} claim;
typedef LIST(claim) claims;

typedef struct reverser {
  job *job;
  ir_builder *b;
  ir_rewriter *r;          // from old values
  const struct uses *uses; // of old values
  const bool *active;
  const bool *patched;      // by old value: see find_patched
  adjoint *adjoints;        // by old value
  ir_values *residuals;     // by old node, of its latest forward sweep
  struct tape_plan **plans; // by old loop
  bool is_nested;
  bool is_replay; // effects are left out

  ir_rewriter *copier;                    // from new values to new ones
  int *value_stamps, *node_stamps, stamp; // the marks of the latest slice
  int capacity;
} reverser;

static inline bool is_active(const reverser *d, const ir_value *old) { return d->active[old->id]; }
static inline adjoint *adjoint_of(reverser *d, const ir_value *old) { return &d->adjoints[old->id]; }
static inline ir_values shape_of(reverser *d, const ir_value *old) { return ir_get_all(d->r, ir_sizes(old)); }

// reverse.c
// What a forward sweep saves of a node: some of its old results, and then perhaps a NULL for each residual.
typedef ir_values (*saving)(reverser *d, const ir_node *node);
// All of both, but for patched arrays.
ir_values results_and_residuals(reverser *d, const ir_node *node);
// Gives what `saves` picks, node after node. If `saved` is given, it is such a list, and stands in for what is
// computed.
ir_values sweep_forward(reverser *d, const ir_region *region, saving saves, const ir_values *saved);
void sweep_back(reverser *d, const ir_region *region);
// Both ignore a value that is not active.
void add_adjoint(reverser *d, const ir_value *old, adjoint more);
void add_term(reverser *d, const ir_value *old, term t, bool has_gaps);
// The adjoint without terms; it is zero afterwards.
adjoint take_adjoint(reverser *d, const ir_value *old);
// The same as one value, with zeros if there is none.
ir_value *take_value(reverser *d, const ir_value *old);
// The active outer values that a node's regions use.
ir_values active_captures(reverser *d, const ir_node *node);
// Takes their adjoints away, so that a region's own share can be told. `restore_adjoints` forgets that share.
adjoint *set_aside(reverser *d, ir_values old);
void restore_adjoints(reverser *d, ir_values old, const adjoint *kept);
// Whether the value is defined inside every parallel node that is around this node. Then a branch or a loop passes
// its adjoint through as a whole array, and otherwise the terms leave it as they are.
bool is_at_home(const ir_value *old, const ir_node *node);

// reverse_branches.c
void forward_if(reverser *d, const ir_node *node);
void reverse_if(reverser *d, const ir_node *node);

// reverse_parallel.c
void forward_map(reverser *d, const ir_node *node);
void reverse_parallel(reverser *d, const ir_node *node);
// A map that is `array` from these starts on, without as many leading axes as `sizes` lacks.
ir_value *block_of(ir_builder *b, ir_value *array, ir_values starts, ir_values sizes);

// checkpoints.c and reverse_loops.c
void forward_loop(reverser *d, const ir_node *node);
void reverse_loop(reverser *d, const ir_node *node);

// patches.c
// By value: whether it is a version of an array of which each turn of a loop changes a small part. A turn saves what it
// reads of such an array, rather than all of it.
const bool *find_patched(job *j, const ir_function *function);
bool reads_patched(const reverser *d, const ir_node *node);
// Whether a block of this size is all of an axis but for a border.
bool spans_axis(const ir_value *size, const ir_value *axis_size);
bool is_small_put(const ir_node *put);
// Whether the UPDATE or PUT is a loop's only use of an array that starts as a constant, and writes another part in each
// turn. Then nothing reads the adjoint of what it overwrites, which need not be cleared.
bool is_output_write(const reverser *d, const ir_node *write);
// Makes the parallel nodes that read parts of such arrays read copies of those parts.
const ir_function *isolate_reads(job *j, const ir_function *function);

// slices.c: copies the code on which some values depend to another place.
typedef struct slice {
  LIST(const ir_node *) nodes; // in order
  ir_values inputs;            // what they use and do not define
} slice;

// All that is needed of `inner`, and of `outer` the nodes that `copies` admits; either region may be NULL, and so may
// `copies`, for all. With `checks` the regions' CHECKs are needed too.
typedef struct slicing {
  const ir_region *inner, *outer;
  bool (*copies)(const ir_node *node, const void *data);
  const void *data;
  bool checks;
} slicing;
slice slice_for(reverser *d, slicing how, ir_values roots);
// With `values` for those inputs that are among `replaced`. Gives the new roots.
ir_values copy_slice(reverser *d, const slice *s, ir_values replaced, ir_values values, ir_values roots);
// Whether doing it again for each term costs only a few scalar operations.
bool is_light(const ir_node *node);
// Whether it is made by scalar operations on integers from the `allowed` values and those outside the region.
bool is_arithmetic(const ir_value *value, const ir_region *region, ir_values allowed);

// lift.c
// Moves the captured values' adjoints into claims.
claims take_claims(reverser *d, ir_values captured);
term term_of_array(ir_builder *b, ir_value *array);
// Closes the open reverse body of a parallel node, and adds its claims to the adjoints around it.
void lift_from_parallel(reverser *d, const ir_node *node, ir_values space, claims all);
// The values within `region` that the claims need, but for `index` and for the integer arithmetic of `body`.
ir_values exports_for(reverser *d, claims all, const ir_region *region, const ir_region *body, ir_value *index);
// These add claims to the adjoints, once the `exports` are at hand outside: as they are, or as arrays with one more
// axis.
void lift_from_branch(reverser *d, claims all, const ir_region *branch, ir_value *condition, ir_values exports,
                      ir_values outside);
void lift_from_loop(reverser *d, claims all, const ir_region *region, ir_value *index, ir_values exports,
                    ir_values outside, ir_value *count);

// gather.c: the array `base`, or zeros if it is NULL, with the terms added.
ir_value *add_up_terms(reverser *d, ir_type type, ir_values shape, const adjoint *a, bool *has_gaps);

#endif
