// The optimiser's passes, which pipeline.c puts in order. Each leaves the old function as it was.
#ifndef HONE_OPT_PASSES_H
#define HONE_OPT_PASSES_H

#include "ir/rewrite.h"
#include "opt/opt.h"

typedef const ir_function *opt_pass(const optimiser *o, const ir_function *function);
// One that works from normalise/survey.h. It gives NULL if it changes nothing.
typedef struct survey survey;
typedef const ir_function *loop_pass(survey *all);
// The result of the first pass, up to a NULL, that changes something; or else the function itself.
const ir_function *first_change(const optimiser *o, const ir_function *function, loop_pass *const *passes);

// simplify/
// Unifies sizes, joins nested TABULATEs and drops dead work, until nothing changes.
opt_pass tidy;
// The same, and it also unrolls short loops, maps and reductions.
opt_pass simplify;
// Replaces the integers, such as sizes, that nested branches and loops only pass on.
opt_pass settle_invariants;
// Gives one size to the arrays that a loop or a branch always leaves equally long.
opt_pass merge_equal_sizes;
// Makes constants of the tiny sizes of this call that a long loop works with.
opt_pass fix_small_sizes;
// Removes the CHECKs and branches that range analysis decides.
opt_pass remove_checks;

// normalise/
// Turns counted WHILEs into FORs, and computes counters from a loop's index.
opt_pass count_loops;
// Tests before a nest whether its CHECKs of indices will pass, and takes them out of it.
opt_pass hoist_checks;
// The same for single maps too, so that their errors are raised even if nothing needs their elements.
opt_pass hoist_all_checks;
// Reduces under a mask what would first be selected.
loop_pass mask_selections;
// Makes one FILTER of those that have one mask.
loop_pass join_selections;
// Moves reductions, sorts and costly maps out of the loop that they do not depend on.
loop_pass hoist_invariants;
// Make a loop carry one element of an array, or one row, or the element that the next turn reads.
loop_pass localise_elements, localise_rows, carry_elements;
// Turns the branches that decide a running extreme into selects.
loop_pass convert_choices;
// Turns round a running extreme that is spelt by when it stays.
loop_pass mirror_extremes;
// Ends a long loop once a flag says that the rest of its turns would do nothing.
loop_pass end_at_latches;
// For a nest that only adds to an array: makes one nest for each kind of place, moves inward the loop that the places
// do not follow, and carries the totals of places that stay still.
loop_pass distribute_accumulations, interchange_accumulations, carry_totals;
// Lets a loop's turns run side by side if a test finds that the stretches which they change lie apart.
loop_pass inspect_windows;
// Makes one loop of a GPU's ragged nest that scatters.
loop_pass coalesce_nests;
// Gives a loop of its own to the element that each turn assigns before a block.
loop_pass distribute_leaders;
// Makes a map of a loop that changes overlapping blocks at regular steps.
loop_pass gather_slides;
// Turns the innermost loops that can be into parallel nodes.
loop_pass raise_loops;
// Moves a loop inside the maps that are its turns, where raising cannot: for several arrays that need one another.
loop_pass sink_loops;
// Finds the turn at which a long loop ends early by a parallel search.
loop_pass search_ahead;
// Sorts the turns of a GPU's loop that keeps something for each key, so that a scan can follow that.
loop_pass sort_by_keys;
// Makes one assignment of those in the two sides of a branch, in a GPU's long loop.
loop_pass join_writes;
// Gives a GPU's thread each of the recurrences that a lag interleaves.
loop_pass split_strands;
// Finds the states of a GPU's long recurrence in chunks, from guesses.
loop_pass speculate_recurrences;
// Makes one loop of a loop over tiles and the one within each.
loop_pass untile_nests;
// Deals out the turns of a loop that is left, if they only add to what it carries.
opt_pass privatise_loops;
// Gives an array that a loop appends to room to grow.
opt_pass amortise_appends;
// Gives each turn its own work array, where none reads what another wrote.
opt_pass renew_work_arrays;
// Undoes an update by another, where the old array would otherwise be copied.
opt_pass undo_updates;
// Reads from a scan the reductions over all that comes before or after each element.
opt_pass scan_running_totals;
// Writes out a map's axis of a few elements, if its sums share work along it.
opt_pass write_out_short_axes;
// Reads from a table a math function that depends on only one index of a large nest.
opt_pass tabulate_math;
// Reads from tables what a long chain of shifts and exclusive ors makes of a CPU loop's integer, as in a CRC.
opt_pass tabulate_bits;
// Turns constant powers into products and roots.
opt_pass expand_powers;
// Turn a loop's assignments into maps: of all but an array's border, and of any part if that may make a stencil.
opt_pass map_interiors, map_assignments;
// The same for an assignment to a small array that a map has just made, into which that may then fuse.
opt_pass map_touch_ups;

// fuse/
// Computes a TABULATE's elements where they are read.
opt_pass fuse;
// The same, where there is only one such place, so that nothing is computed in two.
opt_pass fuse_sole_readers;
// That again, since rows and slices must become indices before a loop's dependences can be seen.
loop_pass fuse_views;
// Moves a map into the library's kernel whose results it reads.
opt_pass fuse_epilogues;
// Moves a map of elements into the map of rows that it reads.
opt_pass move_into_rows;
// Decides which products are fused into the sums that they are added to.
opt_pass fuse_products;
// Computes a PUT's elements inside it, where it reads nothing that another of them overwrites.
opt_pass put_in_place;
// The same, and also where a copy of a row or a column makes that so.
opt_pass put_past_slices;
// Takes the totals out of a map of rows that is put back into its array.
opt_pass split_row_totals;
// Makes one pass of maps and reductions over the same index space.
opt_pass merge;
// The same, only inside parallel nodes.
opt_pass merge_inner;
// On a CPU, reads a large matrix once for the totals along its rows and down its columns.
opt_pass read_both_ways;
// On a GPU, makes one map over rows of the maps and reductions that pass results on within each.
opt_pass join_rows;

// schedule/
// Makes a loop of stencils take several steps in each pass over memory.
opt_pass block_time;
// How many loops that would take.
int count_stencils(const optimiser *o, const ir_function *function);
// Gives a GPU's thread each line of a loop whose turns assign rows.
opt_pass schedule_sweeps;
// Makes a GPU's ARGSORT move the arrays that are read in its order.
opt_pass carry_with_sorts;
// Replaces each ROUTINE with its version for the device, or else with its region.
opt_pass choose_routines;
// Makes one kernel of a product, what is done to its rows, and a product of those.
opt_pass schedule_chains;
// Turns the host's sequential loops over elements into kernels of one thread.
opt_pass serialise_loops;
// Turns the host's parallel nodes into LAUNCHes, which may leave new parallel nodes around them.
opt_pass schedule;
// Turns the parallel nodes inside kernels into loops, but for TABULATE, PUT and REDUCE, which lowering does.
opt_pass schedule_inner;

// wavefront/
// Runs a nest whose cells need those above and to the left along its diagonals.
opt_pass skew_nests;
// Takes the turns of a triangular solve a block at a time, with a parallel step for what the earlier blocks give.
opt_pass block_substitutions;

// persistent/
// Makes one kernel of a GPU's loop of small array steps, and a launch of any device's independent loop.
opt_pass persist_loops;

// lower/
// Replaces the small arrays of kernels that are only indexed by constants with their elements.
opt_pass keep_in_registers;
// Has the device compute the math functions that the host shares with kernels.
opt_pass move_host_math;
// Splits the blocks of Hone's own choosing that are too large for the device.
opt_pass fit_blocks;
// Chooses how much room the shared arrays get whose sizes are known only at their launch.
opt_pass size_shared;
// Gives the function the device's subgroups.
opt_pass choose_subgroup;
// Gives one axis to the blocks that use subgroups, since drivers differ in how they cut up others.
opt_pass flatten_blocks;
// Keeps scalars that only kernels need on the device.
opt_pass place_scalars;

// Passes over lowered kernels.
// Lets a block go on to its barriers, and end together, when one of its threads fails a CHECK.
ir_function *guard_barriers(job *j, const ir_function *kernel);
// Asks ahead for what a user's loop will read down a column.
ir_function *prefetch_columns(job *j, const ir_function *kernel);
// Joins loads and stores of neighbours.
ir_function *widen_accesses(job *j, const ir_function *kernel);

// ir_transform, with the run's oracle.
const ir_function *opt_transform(const optimiser *o, const ir_function *function,
                                 bool (*hook)(ir_rewriter *, const ir_node *), void *data);
// Records why something is slower than it might be. A later remark on the same subject and place replaces it.
void opt_remark_on(const optimiser *o, position at, const char *subject, const char *reason);

// The tuned value of a knob of ir/knobs.c, at most `most`; or 0 if the choice is the optimiser's.
int64_t opt_knob(const ir_builder *b, const char *name, int64_t most);
// The values of `loop_team`.
enum { LOOP_AS_LAUNCHES = 1, LOOP_IN_BLOCK, LOOP_IN_GRID };

// Closes the region from ir_open_kernel and launches it with one thread.
static inline ir_values launch_one_thread(ir_builder *b, ir_values arrays, const char *schedule_name) {
  ir_value *one = ir_int(b, 1);
  ir_region *body = ir_close(b, IR_NONE);
  ir_attr attr = {.flags = IR_LIBRARY, .schedule = schedule_name};
  return ir_launch(b, IR_VALUES(one, one, one, one, one, one), arrays, body, attr);
}

#endif
