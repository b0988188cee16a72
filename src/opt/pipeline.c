// The order of the optimiser's passes.
#include <string.h>

#include "analysis/traits.h"
#include "opt/passes.h"

enum { MOST_NORMALISING_ROUNDS = 64, MOST_FUSION_ROUNDS = 6, MOST_SCHEDULING_ROUNDS = 64 };

void opt_constants(const opt_target *target, ir_constant constants[OPT_CONSTANT_COUNT]) {
  constants[0] = (ir_constant){"GPU", target->gpu};
  constants[1] = (ir_constant){"SUBGROUP", target->subgroup};
  constants[2] = (ir_constant){"WORKERS", target->workers};
  constants[3] = (ir_constant){"EXACT", target->exact};
  constants[4] = (ir_constant){"VECTOR", target->vector_bytes};
  constants[5] = (ir_constant){"MOST_THREADS", target->max_threads};
  constants[6] = (ir_constant){"SHARED_BYTES", target->max_shared_bytes};
  constants[7] = (ir_constant){"PROGRESS", target->progress};
  constants[8] = (ir_constant){"COOPERATIVE", target->cooperative};
  constants[9] = (ir_constant){"UNITS", target->matrix_units};
  constants[10] = (ir_constant){"MODELLED", target->models_units};
  constants[11] = (ir_constant){"FMA", target->fma};
}

void opt_remark_on(const optimiser *o, position at, const char *subject, const char *reason) {
  if (!o->run || !o->run->explains) return;
  for (int i = 0; i < o->run->remarks.count; i++) {
    opt_remark *old = &o->run->remarks.items[i];
    if (!position_equal(old->at, at) || strcmp(old->subject, subject) != 0) continue;
    old->reason = reason;
    return;
  }
  PUSH(o->job, o->run->remarks, ((opt_remark){at, subject, reason}));
}

int64_t opt_knob(const ir_builder *b, const char *name, int64_t most) {
  const ir_schedule *schedule = b->function->schedule;
  int knob = ir_find_knob(name);
  if (schedule && schedule->uses && schedule->uses[knob].most < most) schedule->uses[knob].most = most;
  return !schedule ? 0 : schedule->values[knob] < most ? schedule->values[knob] : most;
}

const ir_function *opt_transform(const optimiser *o, const ir_function *function,
                                 bool (*hook)(ir_rewriter *, const ir_node *), void *data) {
  ir_rewriter *r = ir_rewriter_new(ir_begin(o->job), function);
  r->b->oracle = o->run ? o->run->oracle : NULL;
  r->hook = hook;
  r->data = data;
  return ir_rewrite(r);
}

// A function, and the memory that holds it if that holds nothing else of use.
typedef struct version {
  const ir_function *function;
  arena *memory;
} version;

// Runs passes up to a NULL, and verifies what each makes. Earlier versions of a large function are freed.
static version run_passes(const optimiser *o, version now, opt_pass *const *passes) {
  enum { LARGE = 4096 };
  for (; *passes; passes++) {
    optimiser own = *o;
    if (now.function->node_count >= LARGE && !o->run->explains) own.job = job_branch(o->job);
    version next = {(*passes)(&own, now.function), own.job != o->job ? own.job->memory : NULL}, dead = next;
    if (next.function != now.function) {
      ir_verify(own.job, next.function);
      dead = now;
      now = next;
    }
    if (dead.memory) arena_free(dead.memory);
  }
  return now;
}
#define RUN(o, from, ...) run_passes(o, (version){from, NULL}, (opt_pass *const[]){__VA_ARGS__, NULL}).function

static const ir_function *normalise_once(const optimiser *o, const ir_function *function) {
  static loop_pass *const steps[] = {mask_selections,
                                     join_selections,
                                     untile_nests,
                                     hoist_invariants,
                                     inspect_windows,
                                     convert_choices,
                                     mirror_extremes,
                                     distribute_accumulations,
                                     interchange_accumulations,
                                     carry_totals,
                                     localise_elements,
                                     carry_elements,
                                     coalesce_nests,
                                     gather_slides,
                                     distribute_leaders,
                                     raise_loops,
                                     fuse_views,
                                     localise_rows,
                                     sink_loops,
                                     end_at_latches,
                                     search_ahead,
                                     sort_by_keys,
                                     join_writes,
                                     split_strands,
                                     speculate_recurrences,
                                     NULL};
  return first_change(o, function, steps);
}

// A change to an inner loop opens the way for the one around it. What each round leaves is joined into maps again.
static const ir_function *normalise(const optimiser *o, const ir_function *function) {
  for (int round = 0; round < MOST_NORMALISING_ROUNDS; round++) {
    const ir_function *before = function;
    function = RUN(o, function, normalise_once);
    if (function == before) break;
    function = RUN(o, function, tidy, count_loops, remove_checks, tidy, fuse_sole_readers, tidy, put_in_place);
  }
  return function;
}

// For a function that has just been simplified. Each pass copies all its kernels, which is most of the time to compile.
static const ir_function *simplify_if_changed(const optimiser *o, const ir_function *function, opt_pass *pass) {
  version made = run_passes(o, (version){function, NULL}, (opt_pass *const[]){pass, NULL});
  return made.function == function ? function : run_passes(o, made, (opt_pass *const[]){simplify, NULL}).function;
}

static const ir_function *split_arrays(const optimiser *o, const ir_function *function) {
  return simplify_if_changed(o, function, keep_in_registers);
}

// Each round can open the way for the next: a fused producer has fewer readers, and a nest may have become one map.
static const ir_function *fuse_in_rounds(const optimiser *o, const ir_function *function, bool is_simplified) {
  for (int round = 0; round < MOST_FUSION_ROUNDS && ir_contains(function->body, is_parallel); round++) {
    int before = function->node_count;
    function = round || is_simplified ? simplify_if_changed(o, function, fuse) : RUN(o, function, fuse, simplify);
    if (function->node_count == before || round == MOST_FUSION_ROUNDS - 1) function = RUN(o, function, merge, simplify);
    if (function->node_count == before) break;
  }
  return function;
}

static const ir_function *fuse_fully(const optimiser *o, const ir_function *function) {
  return fuse_in_rounds(o, function, false);
}

static const ir_function *fuse_again(const optimiser *o, const ir_function *function) {
  return fuse_in_rounds(o, function, true);
}

// Each round goes one level of rows deeper.
static const ir_function *fuse_into_rows(const optimiser *o, const ir_function *function) {
  for (const ir_function *moved; (moved = RUN(o, function, move_into_rows)) != function;)
    function = RUN(o, moved, fuse_fully);
  return function;
}

static const ir_function *share_sums(const optimiser *o, const ir_function *function) {
  const ir_function *written = RUN(o, function, write_out_short_axes);
  return written == function ? function : RUN(o, written, merge_inner, fuse, simplify);
}

static const ir_function *fuse_rows(const optimiser *o, const ir_function *function) {
  const ir_function *joined = RUN(o, function, join_rows);
  return joined == function ? function : RUN(o, joined, simplify, fuse_again);
}

// A product and its sum must meet before they can fuse, and must have fused before either is copied.
static const ir_function *contract(const optimiser *o, const ir_function *function) {
  if (o->target->exact || !o->target->fma) return function;
  return RUN(o, function, fuse_sole_readers, simplify, fuse_products);
}

// Assignments to edges and sources cost a pass each as maps, unless the loop is then blocked in time.
static const ir_function *make_stencils(const optimiser *o, const ir_function *function) {
  const ir_function *mapped = RUN(o, function, map_assignments);
  if (mapped == function) return function;
  mapped = RUN(o, mapped, simplify, fuse_again, remove_checks, simplify);
  return count_stencils(o, mapped) > count_stencils(o, function) ? mapped : function;
}

static int count_steps(const ir_region *region) {
  int count = 0;
  if (!region || (region->owner && is_launch(region->owner))) return 0;
  IR_EACH_NODE(node, region)
  count +=
      is_parallel(node) || node->op == IR_UPDATE ? 1 : count_steps(node->regions[0]) + count_steps(node->regions[1]);
  return count;
}

// In a persistent kernel they cost a barrier each, unless they fuse.
static const ir_function *absorb_edges(const optimiser *o, const ir_function *function) {
  const ir_function *mapped = RUN(o, function, map_touch_ups);
  if (mapped == function) return function;
  mapped = RUN(o, mapped, simplify, fuse_again, remove_checks, simplify);
  return count_steps(mapped->body) < count_steps(function->body) ? mapped : function;
}

static bool host_has_parallel_nodes(const ir_region *region) {
  if (!region) return false;
  IR_EACH_NODE(node, region) {
    if (is_parallel(node)) return true;
    if (!is_launch(node) && (host_has_parallel_nodes(node->regions[0]) || host_has_parallel_nodes(node->regions[1])))
      return true;
  }
  return false;
}

// Fission may bring a chain to light. Without a call's sizes, one that does not always pay would be tried in each part.
static const ir_function *schedule_later_chains(const optimiser *o, const ir_function *function) {
  return o->run->oracle && host_has_parallel_nodes(function->body) ? schedule_chains(o, function) : function;
}

// A schedule may leave simpler parallel nodes, which get schedules in their turn.
static const ir_function *schedule_fully(const optimiser *o, const ir_function *function) {
  for (int round = 0;; round++) {
    function = round ? RUN(o, function, serialise_loops) : RUN(o, function, simplify, serialise_loops);
    if (!host_has_parallel_nodes(function->body)) return function;
    if (round == MOST_SCHEDULING_ROUNDS)
      job_fail(o->job, FAILURE_REFUSED, (position){0}, "parallel operations nest more than %d deep",
               MOST_SCHEDULING_ROUNDS);
    function = RUN(o, function, schedule, simplify, split_arrays, fuse_again, schedule_later_chains);
  }
}

static const ir_function *sequentialise(const optimiser *o, const ir_function *function) {
  if (ir_contains(function->body, is_parallel)) function = RUN(o, function, schedule_inner, simplify);
  return split_arrays(o, function);
}

// `hone emit --after` takes these names, and docs/architecture.md describes them.
static const struct {
  const char *name;
  opt_pass *passes[12];
} pipeline[] = {
    {"routines", {choose_routines}},
    // CHECKs go before fusion too, since they count towards a producer's cost.
    {"simplify",
     {choose_subgroup, settle_invariants, fix_small_sizes, tidy, count_loops, expand_powers, remove_checks, tidy}},
    {"checks", {hoist_checks, tidy}},
    {"updates", {undo_updates, amortise_appends, tidy, renew_work_arrays, remove_checks, tidy}},
    {"normalise", {put_in_place, normalise, privatise_loops, simplify}},
    {"interiors", {map_interiors}},
    {"contract", {contract}},
    {"fuse",
     {fuse_fully, scan_running_totals, fuse_into_rows, share_sums, fuse_epilogues, remove_checks, simplify,
      split_arrays}},
    {"block", {make_stencils, block_time, absorb_edges, schedule_sweeps}},
    {"in-place", {tabulate_math, split_row_totals, put_past_slices}},
    {"skew", {skew_nests, block_substitutions}},
    {"persist", {persist_loops}},
    {"schedule", {carry_with_sorts, schedule_chains, read_both_ways, fuse_rows, schedule_fully}},
    {"sequentialise", {sequentialise, remove_checks, simplify, tabulate_bits}},
    {"host", {move_host_math, flatten_blocks, fit_blocks, size_shared, place_scalars}},
};

const char *opt_pass_name(int index) { return index < (int)COUNT_OF(pipeline) ? pipeline[index].name : NULL; }

const ir_function *optimise(const optimiser *o, const ir_function *function) {
  ir_verify(o->job, function);
  version now = {function, NULL};
  for (size_t i = 0; i < COUNT_OF(pipeline); i++) {
    now = run_passes(o, now, pipeline[i].passes);
    if (o->run->last_pass && strcmp(o->run->last_pass, pipeline[i].name) == 0) break;
  }
  return now.function;
}

const ir_function *opt_before_deriving(job *j, const ir_function *function) {
  const optimiser o = {.job = j, .target = &(opt_target){.gpu = true}, .run = &(opt_run){0}};
  return RUN(&o, function, settle_invariants, tidy, count_loops, remove_checks, tidy, hoist_all_checks, tidy,
             put_in_place, normalise, simplify, fuse, simplify, split_arrays, normalise, fuse, simplify, share_sums,
             remove_checks, tidy);
}
