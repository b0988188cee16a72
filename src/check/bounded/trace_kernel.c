// Traces a launch. A block's threads go through each node that waits together, and through all others one by one.
#include <limits.h>

#include "check/bounded/trace.h"

// Some of a block's threads, in order.
typedef LIST(int) team;

typedef struct block {
  tracer *tracer;
  cell *locals;
  int thread_count, local_count, last_local;
  ir_values shared;
} block;

static tracer *as_thread(const block *b, int thread) {
  b->tracer->locals = b->locals + (size_t)thread * (size_t)b->local_count;
  b->tracer->place.thread = thread;
  return b->tracer;
}

void trace_access(tracer *t, const ir_node *node) {
  static const ir_op combiners[] = {[IR_ATOMIC_ADD] = IR_ADD, [IR_ATOMIC_MIN] = IR_MIN, [IR_ATOMIC_MAX] = IR_MAX};
  ir_type type = ir_arg(node, 0)->type;
  version *target = trace_get(t, ir_arg(node, 0)).array;
  bool fresh = node->attr.flags & IR_FRESH;
  if (t->fix) trace_touch(t, node);
  if (node->op == IR_LOAD) {
    cell loaded = trace_load(t, node);
    *trace_slot(t, ir_result(node, 0)) = fresh ? trace_opaque(t, type) : loaded;
    return;
  }
  cell given = trace_get(t, ir_arg(node, node->args.count - 1));
  ir_op op = IR_CONST;
  // What depends on the order of the threads is left unknown.
  if (node->op == IR_ATOMIC) {
    *trace_slot(t, ir_result(node, 0)) = trace_opaque(t, type);
    if (!target->atomic_kind) target->atomic_kind = 1 + node->attr.kind;
    if (node->attr.kind <= IR_ATOMIC_MAX && target->atomic_kind == 1 + node->attr.kind) op = combiners[node->attr.kind];
  }
  if (fresh || (node->op == IR_ATOMIC && op == IR_CONST)) given = trace_opaque(t, type);
  trace_store(t, node, target->cells, t->guard, op, given);
}

static void together(const block *b, const ir_region *region, team threads);

static void branch_together(const block *b, const ir_node *node, team threads) {
  team sides[2] = {{0}};
  for (int i = 0; i < threads.count; i++) {
    team *side = &sides[!trace_known(as_thread(b, threads.items[i]), ir_arg(node, 0))];
    PUSH(b->tracer->pool->job, *side, threads.items[i]);
  }
  for (int side = 0; side < 2; side++) {
    together(b, node->regions[side], sides[side]);
    for (int i = 0; i < sides[side].count; i++) {
      tracer *t = as_thread(b, sides[side].items[i]);
      for (int k = 0; k < node->results.count; k++)
        *trace_slot(t, ir_result(node, k)) = trace_get(t, node->regions[side]->yields.items[k]);
    }
  }
}

static void loop_together(const block *b, const ir_node *node, team threads) {
  threads.items = job_copy(b->tracer->pool->job, threads.items, (size_t)threads.count, sizeof(int));
  for (bool first = true; threads.count; first = false) {
    int kept = 0;
    for (int i = 0; i < threads.count; i++) {
      tracer *t = as_thread(b, threads.items[i]);
      cell runs = first ? trace_enter(t, node) : trace_advance(t, node);
      if ((runs.term ? trace_need(t, runs.term, node) : runs.word).u) threads.items[kept++] = threads.items[i];
    }
    threads.count = kept;
    together(b, node->regions[0], threads);
  }
}

static void exchange(const block *b, const ir_node *node, team threads) {
  term_pool *p = b->tracer->pool;
  int lanes = ir_lanes(b->tracer->function->ir);
  for (int i = 0; i < threads.count; i++) {
    int first = threads.items[i] / lanes * lanes;
    cell received = {0};
    if (node->op == IR_SHUFFLE) {
      int source =
          first + (int)((uint64_t)trace_known(as_thread(b, threads.items[i]), ir_arg(node, 1)) % (uint64_t)lanes);
      received = trace_get(as_thread(b, source < b->thread_count ? source : first), ir_arg(node, 0));
    }
    for (int lane = 0; node->op == IR_BALLOT && lane < lanes && first + lane < b->thread_count; lane++) {
      term *votes = cell_term(p, IR_BOOL, trace_get(as_thread(b, first + lane), ir_arg(node, 0)));
      cell bit = trace_select(b->tracer, votes, IR_U64, (cell){.word.u = (uint64_t)1 << lane}, (cell){0});
      received = trace_apply(b->tracer, IR_OR, IR_U64, received, bit);
    }
    *trace_slot(as_thread(b, threads.items[i]), ir_result(node, 0)) = received;
  }
}

static void together(const block *b, const ir_region *region, team threads) {
  for (const ir_node *node = region->first; node && threads.count;) {
    const ir_node *end = node;
    int length = 1;
    for (; end && !ir_node_contains(end, is_wait); end = end->next) length++;
    trace_spend(b->tracer, (int64_t)length * threads.count);
    for (int i = 0; i < threads.count; i++) {
      tracer *t = as_thread(b, threads.items[i]);
      for (const ir_node *step = node; step != end; step = step->next) trace_node(t, step);
    }
    if (!end) return;
    if (end->op == IR_IF)
      branch_together(b, end, threads);
    else if (end->op == IR_FOR || end->op == IR_WHILE)
      loop_together(b, end, threads);
    else if (end->op == IR_SHUFFLE || end->op == IR_BALLOT)
      exchange(b, end, threads);
    else if (end->op != IR_BARRIER)
      term_give_up(b->tracer->pool, "line %d waits inside a parallel operation", end->at.line);
    b->tracer->place.barriers += end->op == IR_BARRIER;
    node = end->next;
  }
}

static void note_locals(block *b, ir_values values) {
  for (int i = 0; i < values.count; i++) {
    int id = values.items[i]->id;
    if (id < b->tracer->first_local) b->tracer->first_local = id;
    if (id > b->last_local) b->last_local = id;
  }
}

static void survey(block *b, const ir_region *region) {
  note_locals(b, region->params);
  IR_EACH_NODE(node, region) {
    note_locals(b, node->results);
    if (node->op == IR_SHARED) PUSH(b->tracer->pool->job, b->shared, ir_result(node, 0));
    for (int i = 0; i < 2 && node->regions[i]; i++) survey(b, node->regions[i]);
  }
}

static void set_ids(tracer *t, ir_value *const *ids, const int64_t *sizes, int64_t number) {
  for (int axis = 0; axis < 3; axis++) {
    *trace_slot(t, ids[axis]) = (cell){.word.i = number % sizes[axis]};
    number /= sizes[axis];
  }
}

static int64_t volume(tracer *t, const ir_node *node, int first, int64_t *sizes) {
  int64_t count = 1;
  for (int axis = 0; axis < 3; axis++) {
    sizes[axis] = trace_known(t, ir_arg(node, first + axis));
    if (sizes[axis] <= 0) return 0;
    if (__builtin_mul_overflow(count, sizes[axis], &count) || count > INT_MAX) trace_spend(t, INT64_MAX / 2);
  }
  return count;
}

static void bind_references(block *b, const ir_node *node, team threads) {
  tracer *t = b->tracer;
  for (int k = 0; k < node->results.count + b->shared.count; k++) {
    bool shared = k >= node->results.count;
    const ir_value *value =
        shared ? b->shared.items[k - node->results.count] : node->regions[0]->params.items[IR_ID_COUNT + k];
    cell reference = shared ? (cell){.array = version_new(t, trace_count(t, value))} : trace_get(t, ir_result(node, k));
    // Where reading it is a fault, its value does not matter.
    cell garbage = shared && !t->fix ? trace_opaque(t, value->type) : cell_of(term_number(t->pool, value->type, 0));
    for (int64_t i = 0; shared && i < reference.array->count; i++) reference.array->cells[i] = garbage;
    for (int i = 0; i < threads.count; i++) *trace_slot(as_thread(b, i), value) = reference;
  }
}

void trace_launch(tracer *t, const ir_node *node) {
  job *j = t->pool->job;
  const ir_region *body = node->regions[0];
  if (t->kernel_depth != INT_MAX) term_give_up(t->pool, "line %d launches a kernel from another", node->at.line);
  for (int i = 0; i < node->results.count; i++)
    *trace_slot(t, ir_result(node, i)) =
        (cell){.array = version_copy(t, trace_get(t, ir_arg(node, IR_ID_COUNT + i)).array)};
  int64_t grid[3], sizes[3], blocks = volume(t, node, 0, grid);
  block b = {t, .thread_count = (int)volume(t, node, 3, sizes)};
  if (b.thread_count > MOST_BLOCK_THREADS) trace_fault(t, node, t->guard);
  if (!blocks || !b.thread_count) return;
  t->launches = true;
  t->first_local = INT_MAX;
  survey(&b, body);
  b.local_count = b.last_local - t->first_local + 1;
  trace_spend(t, (int64_t)b.thread_count * b.local_count / 4);
  b.locals = NEW_ARRAY(j, cell, (size_t)b.thread_count * (size_t)b.local_count);
  team threads = {0};
  for (int i = 0; i < b.thread_count; i++) PUSH(j, threads, i);
  t->kernel_depth = body->depth;
  for (int64_t number = 0; number < blocks; number++) {
    t->place.block = number;
    bind_references(&b, node, threads);
    for (int i = 0; i < threads.count; i++) {
      set_ids(as_thread(&b, i), body->params.items, sizes, i);
      set_ids(t, body->params.items + 3, grid, number);
    }
    together(&b, body, threads);
  }
  t->kernel_depth = INT_MAX;
}
