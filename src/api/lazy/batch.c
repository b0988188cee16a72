// Runs a batch: finds the program for its structure, or joins its routines into one, and hands the buffers over.
#include "api/lazy/batch.h"
#include "exec/versions.h"

#include <string.h>

#include "api/copies.h"
#include "api/lazy/shape_eval.h"
#include "ir/rewrite.h"

// What a batch takes and gives, in the graph's scratch arrays.
typedef struct layout {
  const batch *batch;
  const graph *graph;
  size_t key_length;
  int inputs, results, params;
  bool exact;
} layout;

static bool make_room(graph *g, const batch *b) {
  size_t inputs = 0, results = 0;
  for (int place = 0; place < b->count; place++) {
    inputs += (size_t)b->nodes[place]->routine->input_count;
    results += (size_t)b->nodes[place]->routine->result->leaf_count;
  }
  return grow_array(&g->key, &g->key_capacity, 1 + (size_t)b->count + inputs + results, sizeof *g->key) &&
         grow_array(&g->inputs, &g->input_capacity, inputs, sizeof(future *)) &&
         grow_array(&g->results, &g->result_capacity, results, sizeof(future *)) &&
         grow_array(&g->data, &g->data_capacity, 1 + (1 + IR_MAX_RANK) * inputs + results, sizeof *g->data);
}

// The key has each call's routine, where each of its inputs comes from, and which of its results are wanted. Each
// computed input gets its `place` among the batch's.
static layout lay_out(graph *g, const batch *b) {
  layout l = {.batch = b, .graph = g};
  uint64_t *key = g->key;
  g->walk++;
  for (int place = 0; place < b->count; place++) {
    const node *n = b->nodes[place];
    l.exact |= n->exact;
    *key++ = (uintptr_t)n->routine;
    for (int i = 0; i < n->routine->input_count; i++) {
      future *input = n->inputs[i];
      if (!input->node && input->walk != g->walk) {
        input->walk = g->walk;
        input->place = l.inputs;
        g->inputs[l.inputs++] = input;
        l.params += 1 + input->rank;
      }
      *key++ = input->node ? (uint64_t)(input->node->place + 1) << 32 | (uint64_t)input->result
                           : (uint64_t)input->place << 1 | (!input->rank && input->buffer);
    }
    for (int i = 0; i < n->routine->result->leaf_count; i++) {
      *key++ = batch_yields(n->results[i]);
      if (batch_yields(n->results[i])) g->results[l.results++] = n->results[i];
    }
  }
  *key++ = l.exact;
  l.key_length = (size_t)(key - g->key) * sizeof *key;
  return l;
}

static ir_value *declare_input(ir_builder *b, const future *input) {
  if (input->rank || !input->buffer) return declare_leaf(b, (leaf){input->type, input->rank});
  ir_value *on_device = ir_param(b, b->function->body, input->type, IR_VALUES(ir_int(b, 1)));
  return ir_index(b, on_device, IR_VALUES(ir_int(b, 0)));
}

typedef struct joining {
  const layout *layout;
  const ir_function *joined;
} joining;

static void join(job *j, void *data) {
  joining *request = data;
  const layout *l = request->layout;
  ir_builder *b = ir_begin(j);
  ir_values results = {0}, *computed = NEW_ARRAY(j, ir_values, l->batch->count);
  ir_value **inputs = NEW_ARRAY(j, ir_value *, l->inputs);
  for (int i = 0; i < l->inputs; i++) inputs[i] = declare_input(b, l->graph->inputs[i]);
  for (int place = 0; place < l->batch->count; place++) {
    const node *n = l->batch->nodes[place];
    ir_values args = {0};
    for (int i = 0; i < n->routine->input_count; i++) {
      const future *input = n->inputs[i];
      ir_value *arg = input->node ? computed[input->node->place].items[input->result] : inputs[input->place];
      for (int axis = 0; axis < arg->rank; axis++) PUSH(j, args, arg->sizes[axis]);
      PUSH(j, args, arg);
    }
    computed[place] = ir_inline_function(b, n->routine->function, args);
    for (int i = 0; i < computed[place].count; i++)
      if (batch_yields(n->results[i])) PUSH(j, results, computed[place].items[i]);
  }
  request->joined = ir_finish(b, results);
}

const ir_function *batch_of_one(job *j, const routine *r) {
  ir_builder *b = ir_begin(j);
  for (int i = 0; i < r->param_count; i++)
    for (int k = 0; k < r->params[i]->leaf_count; k++) declare_leaf(b, r->params[i]->leaves[k]);
  ir_values computed = ir_inline_function(b, r->function, b->function->body->params), results = {0};
  for (int i = 0; i < computed.count; i++)
    if (r->has_effects || !shape_eval_settles(r->shapes, r->function, i)) PUSH(j, results, computed.items[i]);
  return results.count || r->has_effects ? ir_finish(b, results) : NULL;
}

static void free_program(void *freed) { versions_free(freed); }

void batch_forget_programs(context *c) {
  if (c->open_verdict) verdict_settle(c); // a late error is described by its program
  hash_table_clear(&c->graph->programs, free_program);
}

static const char *batch_name(const batch *b) { return b->nodes[b->count - 1]->routine->name; }

static versions *add_versions(context *c, const layout *l, failure *why) {
  arena scratch = {0};
  joining request = {l, NULL};
  versions *made =
      job_run(&scratch, why, join, &request) ? versions_new(c->machine, request.joined, l->exact, why) : NULL;
  arena_free(&scratch);
  if (!made || hash_table_add(&c->graph->programs, c->graph->key, l->key_length, made)) return made;
  versions_free(made);
  fail_memory(why);
  return NULL;
}

// Without a share of their buffers.
static void describe_inputs(const layout *l, datum *args) {
  for (int i = 0; i < l->inputs; i++) {
    const future *input = l->graph->inputs[i];
    for (int axis = 0; axis < input->rank; axis++) *args++ = (datum){.word.i = input->sizes[axis]};
    *args++ = (datum){.word = input->word, .buffer = input->buffer};
  }
}

static program *find_program(context *c, const layout *l, failure *why) {
  graph *g = c->graph;
  describe_inputs(l, g->data);
  versions *all = hash_table_find(&g->programs, g->key, l->key_length);
  program *found = all ? versions_find(all, g->data) : NULL;
  if (found) return found;
  int64_t start = clock_now();
  if (!all) all = add_versions(c, l, why);
  if (all) found = versions_add(all, g->data, why);
  profile_add_span(c->profile, ROW_COMPILE, batch_name(l->batch), start, 0);
  return found;
}

static bool place_inputs(context *c, const layout *l, failure *why) {
  for (int i = 0; i < l->inputs; i++) {
    future *input = l->graph->inputs[i];
    if (!input->staged.bytes || future_place(c, input, 0)) continue;
    *why = c->why;
    c->why.kind = FAILURE_NONE;
    return false;
  }
  return true;
}

static void note_writers(context *c, const layout *l) {
  graph *g = c->graph;
  for (int place = 0; place < l->batch->count; place++) {
    const node *n = l->batch->nodes[place];
    if (!n->routine->writes) continue;
    g->writers[g->writer_count].routine = n->routine;
    g->writers[g->writer_count++].site = n->site;
  }
  for (int i = 0; i < l->inputs; i++) {
    const future *input = g->inputs[i];
    if (input->rank) input->buffer->holder = copies_find_holder(c, input, l->batch);
  }
}

// Oldest first, so that no node is freed for want of readers before its turn.
static void finish_nodes(context *c, const batch *b, verdict *failed) {
  for (int place = 0; place < b->count; place++) node_finish(c, b->nodes[place], failed);
}

static void store_result(context *c, future *to, const datum *from) {
  to->word = from->word;
  to->buffer = from->buffer;
  to->sized = true;
  for (int axis = 0; axis < to->rank; axis++) to->sizes[axis] = from->sizes[axis];
  if (!to->rank && to->buffer && c->device->host_memory) {
    to->word = ir_word_load(to->type, to->buffer->memory, 0);
    engine_release(c->engine, to->buffer);
    to->buffer = NULL;
  }
}

// Brings the open verdict up to date after a run, and says whether the run is good as far as is known.
static bool judge(context *c, bool ran, failure *why) {
  bool found_failure = machine_failures(c->machine) != c->failures_before;
  if (found_failure) {
    fail(why, FAILURE_RUN, "an earlier kernel failed");
    verdict_close(c, why);
  }
  if (!machine_may_have_failed(c->machine)) {
    verdict_close(c, NULL);
    return ran && !found_failure;
  }
  if (ran && !found_failure && !c->device->host_memory && verdict_open(c)) return true;
  // The kernels' own error came first, if they have one.
  failure late;
  late.kind = FAILURE_NONE;
  if (!machine_sync(c->machine, &late)) *why = late;
  verdict_close(c, &late);
  return !why->kind;
}

void batch_run(context *c, const batch *b) {
  graph *g = c->graph;
  failure why;
  why.kind = FAILURE_NONE;
  layout l = {0};
  program *found = NULL;
  profile_name_transfers(c->profile, batch_name(b));
  if (make_room(g, b)) {
    l = lay_out(g, b);
    if (place_inputs(c, &l, &why)) found = find_program(c, &l, &why);
  } else {
    fail_memory(&why);
  }
  bool urgent = false;
  if (found) {
    for (int place = 0; place < b->count; place++) urgent |= b->nodes[place] == g->urgent;
    for (int i = 0; i < l.params; i++) buffer_share(g->data[i].buffer);
    if (context_traces_copies(c)) note_writers(c, &l);
    // The nodes go first, so that an input that nobody else holds reaches the program with a single owner.
    finish_nodes(c, b, NULL);
    datum *results = g->data + l.params;
    if (!c->open_verdict) {
      c->failures_before = machine_failures(c->machine);
      machine_take_first_spoiled(c->machine); // older errors have been dealt with
    }
    bool ran = program_run(found, g->data, results, &why);
    g->writer_count = 0;
    for (int i = 0; ran && i < l.results; i++) store_result(c, g->results[i], &results[i]);
    if (judge(c, ran, &why)) {
      for (int i = 0; c->open_verdict && i < l.results; i++)
        future_blame(g->results[i], c->open_verdict, machine_runs(c->machine));
      return;
    }
  }
  verdict *failed = verdict_new(&why);
  verdict_remember(c, failed);
  if (!found) finish_nodes(c, b, failed);
  for (int i = 0; found && i < l.results; i++) future_blame(g->results[i], failed, UINT64_MAX);
  if (urgent) verdict_pass_on(c, failed);
  verdict_release(failed);
}
