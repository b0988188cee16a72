// Reads a host program as the steps that a user would name, and finds what makes it slow.
#include <string.h>

#include "analysis/traits.h"
#include "exec/program.h"
#include "explain/explain.h"
#include "opt/lower/lower.h"
#include "profile/profile_label.h"

enum { TYPICAL_COUNT = 64 };

void explain_typical_sizes(const ir_function *function, const bool *known, ir_word *words) {
  // By rank, so that an array has a few million elements.
  static const int64_t sizes[IR_MAX_RANK + 1] = {TYPICAL_COUNT, 1 << 22, 2048, 256, 48, 24, 16, 8, 8};
  ir_values params = function->body->params;
  for (int i = 0; i < params.count; i++) {
    int rank = 0;
    for (int k = 0; k < params.count; k++)
      if (params.items[k]->rank > rank && ir_find(ir_sizes(params.items[k]), params.items[i]) >= 0)
        rank = params.items[k]->rank;
    if (!known[i]) words[i].i = sizes[rank];
  }
}

typedef struct reader {
  job *job;
  outline *outline;
  lowering *lowering;
  const ir_node *loop; // the user's innermost around this place
  int depth, loops;
} reader;

static void add_once(job *j, findings *to, position at, const char *text) {
  at = position_origin(at);
  for (int i = 0; i < to->count; i++)
    if (to->items[i].at.file == at.file && to->items[i].at.line == at.line && strcmp(to->items[i].text, text) == 0)
      return;
  PUSH(j, *to, ((finding){at, text}));
}

static void add_step(const reader *r, outline_step step) {
  step.depth = r->depth;
  step.at = position_origin(step.at);
  PUSH(r->job, r->outline->steps, step);
}

static void warn(const reader *r, position at, const char *text) { add_once(r->job, &r->outline->warnings, at, text); }

static void find_checks(job *j, const ir_region *region, findings *found) {
  static const char *const subjects[] = {
      [IR_CHECK_BOUNDS] = "an index",       [IR_CHECK_DIVISION] = "a divisor",
      [IR_CHECK_SIZE] = "a size",           [IR_CHECK_LIMIT] = "a step",
      [IR_CHECK_REQUIRES] = "a `requires`", [IR_CHECK_ASSERT] = "an `assert`",
      [IR_CHECK_BARRIER] = "a barrier",     [IR_CHECK_SCRATCH] = "the room for a thread's arrays"};
  IR_EACH_NODE(node, region) {
    if (is_check(node)) add_once(j, found, node->at, subjects[node->attr.kind]);
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) find_checks(j, node->regions[slot], found);
  }
}

static bool has_one_thread(const ir_node *launch) {
  for (int axis = 0; axis < IR_ID_COUNT; axis++)
    if (!ir_equals(ir_arg(launch, axis), 1)) return false;
  return true;
}

// A change to an array that is still needed, or that is the caller's, is made to a copy.
// Looks through reshapes, and through the host's loop over the stretches of a long kernel.
static const ir_value *origin_of(const ir_value *array) {
  if (ir_is(array, IR_RESHAPE)) return origin_of(ir_arg(array->node, 0));
  const ir_node *loop = array->node ? NULL : array->region->owner;
  if (!loop || !is_loop(loop) || !(loop->attr.flags & IR_LIBRARY)) return array;
  return origin_of(ir_starts(loop).items[ir_find(ir_carried(loop), array)]);
}

static void note_copy(const reader *r, const ir_node *node, int index) {
  const ir_value *array = ir_arg(node, index), *origin = origin_of(array);
  if (ir_is(array, IR_EMPTY) || ir_is(array, IR_COUNTERS)) return;
  bool is_needed = !can_consume(r->lowering->uses, node, index);
  if (is_needed)
    add_step(r, (outline_step){STEP_COPY, .at = node->at, .text = "the array's old value is used later"});
  else if (!origin->node && !origin->region->parent)
    add_step(r, (outline_step){STEP_COPY, .at = node->at, .text = "if the caller keeps the argument"});
  if (is_needed && r->loop)
    warn(r, node->at, "each turn of a loop copies a whole array, whose old value is used later");
}

static bool runs_over_array(const ir_node *loop) {
  const ir_region *body = loop->parent;
  while (body->parent) body = body->parent;
  const ir_value *end = loop->op == IR_FOR ? split_offset(ir_arg(loop, 1)).base : NULL;
  for (int i = 0; end && i < body->params.count; i++)
    if (ir_find(ir_sizes(body->params.items[i]), end) >= 0) return true;
  return false;
}

static bool resizes_array(const ir_node *loop) {
  for (int i = 0; i < loop->results.count; i++)
    if (!ir_same_values(ir_sizes(ir_carried(loop).items[i]), ir_sizes(ir_nexts(loop).items[i]))) return true;
  return false;
}

static void read_kernel(const reader *r, const ir_node *launch) {
  job *j = r->job;
  for (int i = IR_ID_COUNT; i < launch->args.count; i++) note_copy(r, launch, i);
  bool is_own = !(launch->attr.flags & IR_LIBRARY), is_alone = has_one_thread(launch);
  outline_step step = {STEP_KERNEL, .at = launch->at, .schedule = is_own ? "kernel" : launch->attr.schedule};
  if (!step.schedule) step.schedule = "map";
  step.text = is_own ? "as written" : is_alone ? "one thread" : launch->attr.work ? launch->attr.work : "parallel";
  position_list places = launch_sources(j, launch);
  for (int i = 0; i < places.count; i++) {
    const char *line = quoted_line(j, places.items[i]);
    add_once(j, &step.sources, places.items[i], line + strspn(line, " \t"));
  }
  find_checks(j, launch->regions[0], &step.checks);
  const lowered *code = lower_launch(r->lowering, launch, true);
  for (int i = 0; i < code->copies.count; i++) {
    add_once(j, &step.copies, code->copies.items[i], "an array, in each turn of a loop");
    warn(r, code->copies.items[i], "a kernel copies a whole array in each turn of a loop");
  }
  add_step(r, step);
  bool is_serial = strcmp(step.schedule, "serial") == 0;
  if (is_serial) warn(r, launch->at, "this loop runs in one thread");
  if (r->loop && is_alone && (is_serial || strcmp(step.schedule, "scalar") == 0))
    warn(r, r->loop->at, "each turn of this loop launches a kernel of one thread");
  else if (r->loops > 1)
    warn(r, r->loop->at, "kernels are launched in each turn of a nest of loops");
  else if (r->loop && runs_over_array(r->loop))
    warn(r, r->loop->at, "a kernel is launched for each element or row of an array");
  if (r->loop && resizes_array(r->loop))
    warn(r, r->loop->at, "each turn of this loop builds an array of a new size, which copies all of it");
}

static void read_region(const reader *r, const ir_region *region);

// One with no step inside is left out.
static void read_nested(const reader *r, const ir_node *node, int slot, outline_step head) {
  reader inner = *r;
  inner.depth++;
  if (head.kind == STEP_LOOP) inner.loop = node;
  inner.loops += head.kind == STEP_LOOP;
  add_step(r, head);
  int count = r->outline->steps.count;
  read_region(&inner, node->regions[slot]);
  r->outline->steps.count -= r->outline->steps.count == count;
}

static bool are_alike(const outline_step *a, const outline_step *b) {
  return a->kind == b->kind && (a->kind != STEP_KERNEL || strcmp(a->schedule, b->schedule) == 0);
}

// Branches that differ only in a schedule's details are told as one.
static void read_branches(const reader *r, const ir_node *node) {
  int first = r->outline->steps.count;
  read_nested(r, node, 0, (outline_step){STEP_BRANCH, .at = node->at, .text = "if a condition holds"});
  int count = r->outline->steps.count - first;
  read_nested(r, node, 1, (outline_step){STEP_BRANCH, .at = node->at, .text = "if a condition does not hold"});
  bool same = count && r->outline->steps.count == first + 2 * count;
  outline_step *steps = same ? r->outline->steps.items + first : NULL;
  for (int i = 1; i < count && same; i++)
    same = are_alike(&steps[i], &steps[count + i]) && position_equal(steps[i].at, steps[count + i].at);
  if (!same) return;
  for (int i = 1; i < count; i++) {
    steps[i - 1] = steps[i];
    steps[i - 1].depth--;
  }
  r->outline->steps.count = first + count - 1;
}

static void read_region(const reader *r, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    bool is_repeated = node->op == IR_FOR || node->op == IR_WHILE;
    if (is_launch(node)) read_kernel(r, node);
    if (node->op == IR_UPDATE) note_copy(r, node, 0);
    if (node->op == IR_INDEX && r->lowering->target.gpu) {
      add_step(r, (outline_step){STEP_WAIT, .at = node->at, .text = "the host needs a value from the device"});
      if (r->loop) warn(r, r->loop->at, "each turn of this loop waits for a value from the device");
    }
    if (is_repeated && node->attr.flags & IR_LIBRARY)
      read_region(r, node->regions[0]);
    else if (is_repeated)
      read_nested(r, node, 0, (outline_step){STEP_LOOP, .at = node->at, .text = "the host starts each turn"});
    if (node->op == IR_IF) read_branches(r, node);
  }
}

outline explain_outline(job *j, const ir_function *function, const ir_word *words, const opt_target *target) {
  outline o = {.parameters = function->body->params, .words = words};
  opt_run run = {.oracle = ir_oracle_new(j, function, words), .explains = true};
  const ir_function *host = ir_transform(j, program_optimise(j, function, target, &run), NULL, NULL);
  read_region(&(reader){.job = j, .outline = &o, .lowering = lowering_new(j, host, target)}, host->body);
  for (int i = 0; i < run.remarks.count; i++) {
    opt_remark remark = run.remarks.items[i];
    if (!remark.reason || !remark.at.file) continue;
    add_once(j, &o.remarks, remark.at,
             strcmp(remark.subject, OPT_LOOP) == 0
                 ? job_format(j, "this loop stays sequential: %s", remark.reason)
                 : job_format(j, "`%s` was passed over: %s", remark.subject, remark.reason));
  }
  return o;
}
