// Lowers a whole function to one kernel for one CPU thread.
#include "exec/serial.h"

#include "analysis/range.h"
#include "exec/program.h"

static opt_target one_core(bool exact) {
  device_info typical = program_typical_device(EMIT_C);
  typical.workers = 1;
  typical.max_shared_bytes = 1 << 20;
  opt_target target = program_target(&typical, exact);
  target.scalar = true;
  target.fma = false;
  return target;
}

const ir_function *serial_function(job *j, const ir_function *function, const int *in_place, bool exact) {
  opt_target target = one_core(exact);
  return opt_serialise(j, serial_without_launches(j, function, &target), in_place);
}

serial serial_lower(job *j, const ir_function *function, const int *in_place, bool exact, bool fma) {
  opt_target target = one_core(exact);
  target.fma = fma;
  serial s = {.host = program_optimise(j, serial_function(j, function, in_place, exact), &target, NULL)};
  lowering *l = lowering_new(j, s.host, &target);
  IR_EACH_NODE(node, s.host->body) {
    if (node->op != IR_LAUNCH) continue;
    if (s.kernel) job_fail(j, FAILURE_INTERNAL, node->at, "a serial function has several kernels");
    s.kernel = lower_launch(l, node, false);
  }
  s.sites = l->sites;
  return s;
}

typedef struct demand {
  int64_t elements;
  const ir_node *unbounded;
} demand;

// A piece of scratch memory is less than twice its largest array, and leaves less than its own size behind.
static void add_demand(ranges *known, const ir_node *node, void *data) {
  enum { MOST_ELEMENTS = 1 << 24 };
  demand *d = data;
  if (node->op != IR_CHECK || node->attr.kind != IR_CHECK_SCRATCH || d->unbounded) return;
  wide_int most = range_of(known, ir_arg(node, node->args.count - 1)).high;
  if (4 * most > MOST_ELEMENTS - d->elements)
    d->unbounded = node;
  else if (most > 0)
    d->elements += 4 * (int64_t)most;
}

int64_t serial_most_scratch(job *j, const serial *s, position *unbounded) {
  demand d = {0};
  if (s->kernel->open_scratch) walk_ranges(j, s->kernel->kernel.function, NULL, add_demand, &d);
  if (d.unbounded) *unbounded = d.unbounded->at;
  return d.unbounded ? -1 : s->kernel->fixed_scratch + d.elements;
}

void serial_refuse_prints(job *j, const ir_region *region, const char *what) {
  if (!region) return;
  IR_EACH_NODE(node, region) {
    if (node->op == IR_PRINT) job_fail(j, FAILURE_REFUSED, node->at, "%s cannot print", what);
    for (int r = 0; r < 2; r++) serial_refuse_prints(j, node->regions[r], what);
  }
}

const ir_value *serial_origin(const ir_value *array) {
  while (ir_is(array, IR_RESHAPE)) array = ir_arg(array->node, 0);
  return array;
}
