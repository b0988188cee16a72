// Records calls, and chooses which of them run together.
#include "api/distributed.h"
#include "api/lazy/batch.h"
#include "api/lazy/shape_eval.h"

enum {
  BATCH_CODE = 2048,
  BATCH_WORDS = 160,
  LARGE_INPUTS = 10,
  MOST_PROGRAMS = 1024,
  READERS_SOUGHT = 256, // how far back a write looks for pending calls that read the old value
};

bool graph_open(context *c) {
  c->graph = mem_alloc(sizeof *c->graph);
  if (!c->graph) return fail_memory(&c->why);
  // Half of a kernel's arguments are left for results and temporaries.
  int64_t words = c->device->max_argument_bytes / 16;
  c->graph->limit = (weight){BATCH_NODES, BATCH_CODE, words > 0 && words < BATCH_WORDS ? (int)words : BATCH_WORDS};
  c->graph->bytes_a_word = c->device->memory_bytes / 8 / (uint64_t)c->graph->limit.words;
  return true;
}

void graph_close(context *c) {
  graph *g = c->graph;
  if (!g) return;
  batch_forget_programs(c);
  mem_free(g->key);
  mem_free(g->inputs);
  mem_free(g->results);
  mem_free(g->data);
  mem_free(g);
}

// Releasing an input may finish its node in turn, but no deeper than one batch.
void node_finish(context *c, node *finished, verdict *failed) {
  if (finished == c->graph->urgent) {
    c->graph->urgent = NULL;
    if (failed) verdict_pass_on(c, failed);
  }
  if (finished->older) finished->older->newer = finished->newer;
  *(finished->newer ? &finished->newer->older : &c->graph->newest) = finished->older;
  for (int i = 0; i < finished->routine->result->leaf_count; i++) {
    if (!finished->results[i]) continue;
    finished->results[i]->node = NULL;
    future_blame(finished->results[i], failed, UINT64_MAX);
  }
  for (int i = 0; i < finished->routine->input_count; i++) future_release(c, finished->inputs[i]);
  finished->routine->callee->users--;
  mem_free(finished);
}

void graph_forget(context *c, const future *unwanted) {
  node *n = unwanted->node;
  n->results[unwanted->result] = NULL;
  if (--n->live == 0) node_finish(c, n, NULL);
}

static bool is_within(weight w, weight limit) {
  return w.nodes <= limit.nodes && w.code <= limit.code && w.words <= limit.words;
}

static void add_weight(weight *to, weight more) {
  *to = (weight){to->nodes + more.nodes, to->code + more.code, to->words + more.words};
}

// A large array counts for more, so that pending calls keep alive either a modest part of the memory or few arrays.
static int input_words(const graph *g, const future *input) {
  uint64_t bytes = input->rank ? future_bytes(input) : 0, most = (uint64_t)g->limit.words / LARGE_INPUTS;
  uint64_t extra = bytes / (g->bytes_a_word + 1);
  return 1 + input->rank + (int)(extra < most ? extra : most);
}

static void begin_batch(graph *g, batch *b) {
  b->count = 0;
  b->weight = (weight){0};
  g->walk++;
}

static bool add_node(const graph *g, batch *b, node *n) {
  if (n->walk == g->walk) return true;
  if (b->count == BATCH_NODES) return false;
  n->walk = g->walk;
  b->nodes[b->count++] = n;
  add_weight(&b->weight, (weight){1, n->routine->function->node_count, 0});
  return true;
}

// Adds the node with all that it waits for. False, with the batch spoiled, if that makes too many nodes.
static bool add_closure(const graph *g, batch *b, node *root) {
  int next = b->count;
  if (!add_node(g, b, root)) return false;
  for (; next < b->count; next++) {
    const node *n = b->nodes[next];
    for (int i = 0; i < n->routine->input_count; i++) {
      future *input = n->inputs[i];
      if (input->node && !add_node(g, b, input->node)) return false;
      if (input->node || input->walk == g->walk) continue;
      input->walk = g->walk;
      b->weight.words += input_words(g, input);
    }
  }
  return true;
}

// Adds a further root if the batch can take it.
static bool try_root(graph *g, batch *b, node *root) {
  int count = b->count;
  if (root->walk == g->walk || (add_closure(g, b, root) && (!count || is_within(b->weight, g->limit)))) return true;
  node *kept[BATCH_NODES];
  for (int i = 0; i < count; i++) kept[i] = b->nodes[i];
  begin_batch(g, b);
  for (int i = 0; i < count; i++) add_closure(g, b, kept[i]);
  return false;
}

static void finish_gathering(batch *b) {
  // The walk met the newest first, so reversing leaves little to sort.
  for (int low = 0, high = b->count - 1; low < high; low++, high--) {
    node *swapped = b->nodes[low];
    b->nodes[low] = b->nodes[high];
    b->nodes[high] = swapped;
  }
  for (int i = 1; i < b->count; i++) {
    node *n = b->nodes[i];
    int place = i;
    for (; place > 0 && b->nodes[place - 1]->sequence > n->sequence; place--) b->nodes[place] = b->nodes[place - 1];
    b->nodes[place] = n;
  }
  for (int place = 0; place < b->count; place++) {
    node *n = b->nodes[place];
    n->place = place;
    for (int i = 0; i < n->routine->input_count; i++) n->inputs[i]->uses = 0;
    for (int i = 0; i < n->routine->result->leaf_count; i++)
      if (n->results[i]) n->results[i]->uses = 0;
  }
  for (int place = 0; place < b->count; place++)
    for (int i = 0; i < b->nodes[place]->routine->input_count; i++) b->nodes[place]->inputs[i]->uses++;
}

static bool reads(const node *n, const future *array) {
  for (int i = 0; i < n->routine->input_count; i++)
    if (n->inputs[i] == array) return true;
  return false;
}

// An array that a pending call still has to read would be copied by a write. Running that call first spares the copy.
static void add_readers(graph *g, batch *b) {
  future *contested[BATCH_NODES];
  int count = 0;
  for (int place = 0; place < b->count; place++) {
    const node *n = b->nodes[place];
    for (int i = 0; n->routine->writes && i < n->routine->input_count && count < BATCH_NODES; i++)
      if (n->inputs[i]->rank && n->inputs[i]->owners > n->inputs[i]->uses) contested[count++] = n->inputs[i];
  }
  if (!count) return;
  node *other = g->newest;
  for (int sought = 0; other && sought < READERS_SOUGHT; sought++, other = other->older)
    for (int i = 0; i < count && other->walk != g->walk; i++)
      if (other != g->newborn && reads(other, contested[i]) && !try_root(g, b, other)) break;
  finish_gathering(b);
}

static bool yields_any(const node *n) {
  for (int i = 0; i < n->routine->result->leaf_count; i++)
    if (batch_yields(n->results[i])) return true;
  return false;
}

// A failure spoils all of a batch's results. So where one of them does not depend on some call that can fail, this
// gives the first node with a result, to be run by itself.
static node *node_to_shield(const batch *b) {
  uint64_t fallible = 0, needs[BATCH_NODES];
  for (int place = 0; place < b->count; place++) fallible |= (uint64_t)b->nodes[place]->fallible << place;
  node *first = NULL;
  for (int place = 0; fallible && place < b->count; place++) {
    node *n = b->nodes[place];
    needs[place] = (uint64_t)1 << place;
    for (int i = 0; i < n->routine->input_count; i++)
      if (n->inputs[i]->node) needs[place] |= needs[n->inputs[i]->node->place];
    if (!yields_any(n)) continue;
    if (!first) first = n;
    if (fallible & ~needs[place]) return first;
  }
  return NULL;
}

// Fails one call whose input has failed since it was made, if there is one.
static bool pass_failure_on(context *c, const batch *b) {
  for (int place = 0; place < b->count; place++) {
    node *n = b->nodes[place];
    for (int i = 0; i < n->routine->input_count; i++) {
      if (!future_has_failed(n->inputs[i])) continue;
      node_finish(c, n, n->inputs[i]->verdict);
      return true;
    }
  }
  return false;
}

// Finishes at least one of the batch's nodes.
static void advance(context *c, batch *b, bool waits) {
  graph *g = c->graph;
  if (waits && c->open_verdict) verdict_settle(c);
  if (g->programs.count >= MOST_PROGRAMS) batch_forget_programs(c);
  finish_gathering(b);
  add_readers(g, b);
  if (pass_failure_on(c, b)) return;
  for (node *first; (first = node_to_shield(b));) {
    begin_batch(g, b);
    add_closure(g, b, first);
    finish_gathering(b);
  }
  engine_keep_queue_short(c->engine, waits);
  batch_run(c, b);
}

void graph_start(context *c, future *const *futures, int count, bool waits) {
  for (int first = 0; first < count; first++)
    while (futures[first]->node) {
      batch b;
      begin_batch(c->graph, &b);
      for (int i = first; i < count; i++)
        if (futures[i]->node && !try_root(c->graph, &b, futures[i]->node)) break;
      advance(c, &b, waits);
    }
}

static void advance_towards(context *c, node *goal, bool waits) {
  batch b;
  begin_batch(c->graph, &b);
  add_closure(c->graph, &b, goal);
  advance(c, &b, waits);
}

void graph_start_all(context *c, bool waits) {
  while (c->graph->newest) advance_towards(c, c->graph->newest, waits);
}

static node *find_reader(const graph *g, const future *read) {
  node *n = g->newest;
  for (int sought = 0; n && sought < READERS_SOUGHT; sought++, n = n->older)
    if (reads(n, read)) return n;
  return NULL;
}

void graph_start_readers(context *c, const future *read) {
  for (node *reader; (reader = find_reader(c->graph, read));) advance_towards(c, reader, false);
}

// Keeps the node within one batch, by running what it waits for if need be.
static void weigh(context *c, node *n) {
  graph *g = c->graph;
  n->weight = (weight){1, n->routine->function->node_count, 0};
  for (int i = 0; i < n->routine->input_count && is_within(n->weight, g->limit); i++) {
    const node *before = n->inputs[i]->node;
    add_weight(&n->weight, before ? before->weight : (weight){0, 0, input_words(g, n->inputs[i])});
  }
  if (is_within(n->weight, g->limit)) return;
  // That sum counts twice what two inputs share.
  batch b;
  begin_batch(g, &b);
  if (!add_closure(g, &b, n) || !is_within(b.weight, g->limit)) {
    g->newborn = n;
    graph_start(c, n->inputs, n->routine->input_count, false);
    g->newborn = NULL;
    begin_batch(g, &b);
    add_closure(g, &b, n);
  }
  n->weight = b.weight;
}

// It takes the arguments' futures.
static node *new_node(context *c, const routine *r, value **args, position site) {
  node *n = mem_resize(NULL, sizeof *n + (size_t)(r->input_count + r->result->leaf_count) * sizeof(future *));
  if (!n) {
    fail_memory(&c->why);
    return NULL;
  }
  graph *g = c->graph;
  *n = (node){.routine = r, .older = g->newest, .sequence = ++g->calls, .site = site, .exact = c->exact};
  if (g->newest) g->newest->newer = n;
  g->newest = n;
  r->callee->users++;
  n->results = n->inputs + r->input_count;
  for (int i = 0; i < r->result->leaf_count; i++) n->results[i] = NULL;
  future **input = n->inputs;
  for (int i = 0; i < r->param_count; i++) {
    if (!n->site.file) n->site = args[i]->site;
    for (int k = 0; k < args[i]->type->leaf_count; k++) *input++ = args[i]->futures[k];
    mem_free(args[i]);
    args[i] = NULL;
  }
  return n;
}

static future *pending_future(context *c, node *n, int result, bool shapes_hold) {
  const routine *r = n->routine;
  const ir_value *yielded = r->function->body->yields.items[result];
  int64_t sizes[IR_MAX_RANK];
  bool sized = shapes_hold;
  for (int axis = 0; axis < yielded->rank; axis++) {
    ir_word size;
    sized &= shape_eval_scalar(r->shapes, yielded->sizes[axis], &size) && size.i >= 0;
    sizes[axis] = size.i;
  }
  future *made = future_new(c, r->result->leaves[result], sized ? sizes : NULL);
  if (!made) return NULL;
  made->node = n;
  made->result = result;
  made->maker = r->name;
  n->results[result] = made;
  n->live++;
  return made;
}

static future *result_future(context *c, node *n, int result, shape_eval_outcome outcome) {
  const routine *r = n->routine;
  if (outcome != SHAPE_EVAL_SAFE || r->has_effects) return pending_future(c, n, result, outcome != SHAPE_EVAL_DOOMED);
  int echoed = shape_eval_echo(r->shapes, result);
  if (echoed >= 0) return future_share(n->inputs[echoed]);
  ir_word word;
  if (!shape_eval_scalar(r->shapes, r->function->body->yields.items[result], &word))
    return pending_future(c, n, result, true);
  future *made = future_new(c, r->result->leaves[result], NULL);
  if (made) made->word = word;
  return made;
}

// Runs a node that may have no result to start it by, and passes on a failure that is found at once.
static void run_now(context *c, node *n) {
  graph *g = c->graph;
  g->urgent = n;
  weigh(c, n);
  while (g->urgent) advance_towards(c, g->urgent, false);
}

value *graph_call(context *c, callee *called, value **args, int count, position site) {
  const routine *r = routine_find(c, called, args, count);
  if (r && r->has_collectives) return distributed_call(c, r, args, count, DISTRIBUTED_WHOLE);
  value *result = r ? value_new(c, r->result) : NULL;
  node *n = result ? new_node(c, r, args, site) : NULL;
  if (!n) {
    value_free(c, result);
    for (int i = 0; i < count; i++) {
      value_free(c, args[i]);
      args[i] = NULL;
    }
    return NULL;
  }
  result->site = n->site;
  n->live = 1; // this call's own share, while the results are being made
  shape_eval_outcome outcome = shape_eval_run(c, r->shapes, n->inputs);
  n->fallible = outcome != SHAPE_EVAL_SAFE;
  for (int i = 0; i < r->result->leaf_count && !c->why.kind; i++) result->futures[i] = result_future(c, n, i, outcome);
  // A call with an effect runs now, so that it cannot be dropped.
  if (!c->why.kind && (r->has_effects || outcome == SHAPE_EVAL_DOOMED))
    run_now(c, n);
  else if (c->why.kind || --n->live == 0)
    node_finish(c, n, NULL);
  else
    weigh(c, n);
  if (!c->why.kind) return result;
  value_free(c, result);
  return NULL;
}
