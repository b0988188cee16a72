// The optimiser's passes. Each makes a new function and leaves the old one as it was.
#ifndef HONE_OPT_PASSES_H
#define HONE_OPT_PASSES_H

#include "ir/rewrite.h"
#include "opt/opt.h"

// Unifies sizes, unrolls short loops over arrays, joins nested TABULATEs and drops dead work, until nothing changes.
ir_function *simplify(job *j, const ir_function *function);
// Replaces the integers, such as sizes, that nested branches and loops only pass on.
ir_function *settle_invariants(job *j, const ir_function *function);
// Turns a loop's assignments of all but an array's border into maps.
ir_function *map_interiors(job *j, const ir_function *function);
// Computes a TABULATE's elements where they are read.
ir_function *fuse(job *j, const ir_function *function, const opt_target *target);
// Makes one pass of maps and reductions over the same index space.
ir_function *merge(job *j, const ir_function *function, const opt_target *target);
// Removes the CHECKs and branches that range analysis decides.
ir_function *remove_checks(job *j, const ir_function *function);
// Replaces the small arrays of kernels that are only indexed by constants with their elements, and simplifies.
ir_function *keep_in_registers(job *j, ir_function *function);
// Makes a loop of stencils take several steps in each pass over memory.
ir_function *block_time(job *j, const ir_function *function, const opt_target *target, ir_library *library);
// Turns the host's sequential loops over elements into kernels of one thread.
ir_function *serialise_loops(job *j, const ir_function *function, const opt_target *target);
// Turns the host's parallel nodes into LAUNCHes, which may leave new parallel nodes around them.
ir_function *schedule(job *j, const ir_function *function, const opt_target *target, ir_library *library);
// Turns the parallel nodes inside kernels into loops, but for TABULATE, PUT and REDUCE, which lowering does.
ir_function *schedule_inner(job *j, const ir_function *function, const opt_target *target, ir_library *library);
// Keeps scalars that only kernels need on the device.
ir_function *place_scalars(job *j, const ir_function *function);

// Passes over lowered kernels.
// Lets a block go on to its barriers, and end together, when one of its threads fails a CHECK.
ir_function *guard_barriers(job *j, const ir_function *kernel);
// Joins loads and stores of neighbours.
ir_function *widen_accesses(job *j, const ir_function *kernel);

// Closes the region from ir_open_kernel and launches it with one thread.
static inline ir_values launch_one_thread(ir_builder *b, ir_values arrays) {
  ir_value *one = ir_int(b, 1);
  ir_region *body = ir_close(b, IR_NONE);
  return ir_launch(b, NULL, IR_VALUES(one, one, one, one, one, one), arrays, body, IR_LIBRARY);
}

#endif
