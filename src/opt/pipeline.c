// The order of the optimiser's passes.
#include "analysis/traits.h"
#include "opt/passes.h"

enum { MOST_FUSION_ROUNDS = 6, MOST_SCHEDULING_ROUNDS = 64 };

void opt_constants(const opt_target *target, ir_constant constants[OPT_CONSTANT_COUNT]) {
  constants[0] = (ir_constant){"GPU", target->gpu};
  constants[1] = (ir_constant){"SUBGROUP", target->subgroups ? IR_SUBGROUP : 0};
  constants[2] = (ir_constant){"WORKERS", target->workers};
  constants[3] = (ir_constant){"EXACT", target->exact};
  constants[4] = (ir_constant){"VECTOR", target->vector_bytes};
}

static bool is_parallel(const ir_node *node) { return ir_is_parallel(node->op); }

static bool host_has_parallel_nodes(const ir_region *region) {
  if (!region) return false;
  IR_EACH_NODE(node, region) {
    if (is_parallel(node)) return true;
    if (!is_launch(node) && (host_has_parallel_nodes(node->regions[0]) || host_has_parallel_nodes(node->regions[1])))
      return true;
  }
  return false;
}

// Each round can open the way for the next: a fused producer has fewer readers, and a nest may have become one map.
static ir_function *fuse_fully(job *j, ir_function *function, const opt_target *target) {
  for (int round = 0; round < MOST_FUSION_ROUNDS && ir_contains(function->body, is_parallel); round++) {
    int before = function->node_count;
    function = simplify(j, fuse(j, function, target));
    if (function->node_count == before || round == MOST_FUSION_ROUNDS - 1)
      function = simplify(j, merge(j, function, target));
    if (function->node_count == before) break;
  }
  return function;
}

ir_function *optimise(job *j, const ir_function *source, const opt_target *target, ir_library *library) {
  ir_verify(j, source);
  // CHECKs go before fusion too, since they count towards a producer's cost.
  ir_function *function = simplify(j, remove_checks(j, simplify(j, settle_invariants(j, source))));
  function = remove_checks(j, fuse_fully(j, map_interiors(j, function), target));
  function = block_time(j, keep_in_registers(j, simplify(j, function)), target, library);
  for (int round = 0;; round++) {
    function = serialise_loops(j, simplify(j, function), target);
    if (!host_has_parallel_nodes(function->body)) break;
    if (round == MOST_SCHEDULING_ROUNDS)
      job_fail(j, FAILURE_REFUSED, (position){0}, "parallel operations nest more than %d deep", MOST_SCHEDULING_ROUNDS);
    function = fuse_fully(j, keep_in_registers(j, simplify(j, schedule(j, function, target, library))), target);
  }
  if (ir_contains(function->body, is_parallel))
    function = keep_in_registers(j, simplify(j, schedule_inner(j, function, target, library)));
  function = simplify(j, remove_checks(j, function));
  if (target->gpu) function = ir_transform(j, place_scalars(j, function), NULL, NULL);
  ir_verify(j, function);
  return function;
}
