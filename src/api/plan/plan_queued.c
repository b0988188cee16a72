// A plan on a device with a queue: one run is recorded, and each later one replays it. `ref` just interprets it.
#include "api/plan/plan.h"
#include "base/denormals.h"
#include "exec/serial.h"

// Control that depends on data would need the host. A plan of at most this many bytes runs as one thread instead.
enum { ONE_THREAD_BYTES = 1 << 20 };

typedef struct queued {
  program *program;
  recording *recording; // NULL on `ref`
  bool can_fail;
  datum *data;          // the arguments, then the results
  device_memory *homes; // of the state, while its buffers are away
  bool *overridden;     // by input: its buffer does not hold its setting
} queued;

// The first node at which the host would wait for the device.
static const ir_node *find_wait(const ir_region *region) {
  if (!region) return NULL;
  IR_EACH_NODE(node, region) {
    if (node->op == IR_INDEX) return node;
    for (int r = 0; r < 2 && node->op != IR_LAUNCH; r++) {
      const ir_node *inner = find_wait(node->regions[r]);
      if (inner) return inner;
    }
  }
  return NULL;
}

static const ir_function *as_one_thread(job *j, const hone_plan *plan, const ir_function *function) {
  const context *c = plan->context;
  uint64_t bytes = 0;
  for (int i = 0; i < plan->state_count + plan->input_count + plan->output_count; i++) bytes += plan->state[i].bytes;
  if (bytes <= ONE_THREAD_BYTES) return serial_function(j, function, plan_homes(j, plan), c->exact);
  opt_target target = program_target(c->device, c->exact);
  const ir_node *wait = find_wait(program_optimise(j, function, &target, NULL)->body);
  job_fail(j, FAILURE_REFUSED, wait ? wait->at : plan->at,
           "a plan on %s cannot wait for the device, but the host needs this value to go on", c->device->name);
}

static bool is_elsewhere(const hone_plan *plan, int result) {
  const queued *q = plan->queued;
  device_memory memory = q->data[plan->state_count + plan->input_count + result].buffer->memory;
  for (int i = 0; i < plan->state_count; i++)
    if (i != result && q->homes[i] == memory) return true;
  return false;
}

// Each run must leave the state where the next looks for it. A result that lies in another's home moves out first.
static bool return_home(context *c, hone_plan *plan, datum *results) {
  const queued *q = plan->queued;
  for (int i = 0; i < plan->state_count + plan->output_count; i++) {
    uint64_t bytes = (i < plan->state_count ? &plan->state[i] : &plan->outputs[i - plan->state_count])->bytes;
    if (!bytes || !is_elsewhere(plan, i)) continue;
    buffer *moved = engine_alloc(c->engine, bytes, &c->why);
    bool copied = moved && engine_copy(c->engine, moved, 0, results[i].buffer, 0, bytes, &c->why);
    engine_release(c->engine, copied ? results[i].buffer : moved);
    if (!copied) return false;
    results[i].buffer = moved;
  }
  for (int i = 0; i < plan->state_count; i++)
    if (plan->state[i].bytes && results[i].buffer->memory != q->homes[i] &&
        !engine_copy(c->engine, plan->state[i].buffer, 0, results[i].buffer, 0, plan->state[i].bytes, &c->why))
      return false;
  return true;
}

// The program gets views of the state with one owner each, so that it updates them in place. The outputs keep the
// buffers that it gives.
static bool issue(context *c, hone_plan *plan) {
  queued *q = plan->queued;
  int given = 0, count = plan->state_count + plan->input_count;
  for (; given < count; given++) {
    buffer *own = plan->state[given].buffer;
    buffer *passed = given < plan->state_count ? engine_wrap(c->engine, own->memory, own->capacity, NULL, NULL, &c->why)
                                               : buffer_share(own);
    if (!passed) break;
    q->data[given] = (datum){.buffer = passed};
  }
  for (int i = 0; given < count && i < given; i++) engine_release(c->engine, q->data[i].buffer);
  datum *results = q->data + count;
  if (given < count || !program_run(q->program, q->data, results, &c->why)) return false;
  bool issued = return_home(c, plan, results);
  for (int i = 0; i < plan->state_count; i++) engine_release(c->engine, results[i].buffer);
  for (int i = 0; i < plan->output_count; i++) {
    engine_release(c->engine, plan->outputs[i].buffer);
    plan->outputs[i].buffer = results[plan->state_count + i].buffer;
  }
  return issued;
}

static bool compile(context *c, hone_plan *plan, const ir_function *function) {
  queued *q = plan->queued;
  q->program = program_compile(c->machine, function, c->exact, &c->why);
  if (!q->program || c->device->kind == DEVICE_REF) return q->program;
  program_flush_denormals(q->program);
  if (!verdict_settle(c) || !engine_start_recording(c->engine, &c->why)) return false;
  issue(c, plan);
  q->recording = engine_end_recording(c->engine, &c->why);
  q->can_fail = machine_may_have_failed(c->machine);
  return machine_sync(c->machine, &c->why) && !c->why.kind;
}

void plan_prepare_queued(job *j, hone_plan *plan, const ir_function *function) {
  context *c = plan->context;
  queued *q = NEW(j, queued);
  q->data = NEW_ARRAY(j, datum, 2 * plan->state_count + plan->input_count + plan->output_count);
  q->homes = NEW_ARRAY(j, device_memory, plan->state_count);
  q->overridden = NEW_ARRAY(j, bool, plan->input_count);
  plan->queued = q;
  for (int i = 0; i < plan->state_count; i++) q->homes[i] = plan->state[i].buffer->memory;
  for (int i = 0; i < plan->input_count; i++)
    if (!(plan->inputs[i].buffer = engine_alloc(c->engine, plan->inputs[i].bytes, j->why))) job_stop(j);
  plan_check_memory(j, plan, function);
  if (compile(c, plan, function)) return;
  // A recording refuses a wait without a line; what the program itself is refused for has one.
  if (c->why.kind != FAILURE_REFUSED || c->why.line || !q->program) job_stop(j);
  c->why.kind = FAILURE_NONE;
  plan_release_queued(plan);
  if (!compile(c, plan, as_one_thread(j, plan, function))) job_stop(j);
}

void plan_release_queued(hone_plan *plan) {
  if (!plan->queued) return;
  if (plan->context->open_verdict) verdict_settle(plan->context);
  engine_free_recording(plan->context->engine, plan->queued->recording);
  program_free(plan->queued->program);
  plan->queued->recording = NULL;
  plan->queued->program = NULL;
}

static bool upload_inputs(context *c, hone_plan *plan, const void *const *inputs) {
  for (int i = 0; i < plan->input_count; i++) {
    bool fresh, *overridden = &plan->queued->overridden[i];
    const void *latest = plan_setting(&plan->settings[i], &fresh), *given = inputs ? inputs[i] : NULL;
    if (!plan->inputs[i].bytes || !(given || fresh || *overridden)) continue;
    *overridden = true;
    if (!engine_write(c->engine, plan->inputs[i].buffer, 0, given ? given : latest, plan->inputs[i].bytes, &c->why))
      return false;
    *overridden = given != NULL;
  }
  return true;
}

static bool run(context *c, hone_plan *plan) {
  const queued *q = plan->queued;
  if (!q->recording) {
    uint64_t mode = denormals_flush();
    bool ran = issue(c, plan);
    denormals_restore(mode);
    return ran;
  }
  if (!engine_replay(c->engine, q->recording, &c->why)) return false;
  if (q->can_fail) machine_expect_errors(c->machine);
  return !q->can_fail || machine_sync(c->machine, &c->why);
}

int plan_run_queued(hone_plan *plan, const void *const *inputs, void *const *outputs) {
  context *c = context_enter(plan->shell);
  if (!c) return error_status();
  profile_name_transfers(c->profile, "hone_plan_run");
  if (c->open_verdict) verdict_settle(c);
  if (upload_inputs(c, plan, inputs)) plan->spoiled = !run(c, plan);
  for (int i = 0; i < plan->output_count && !c->why.kind; i++)
    if (plan->outputs[i].bytes)
      engine_read(c->engine, plan->outputs[i].buffer, 0, outputs[i], plan->outputs[i].bytes, &c->why);
  return context_leave(c);
}
