// Brings the arguments into the division that programs expect, finds the rank's program and runs it.
#include "api/distributed.h"

#include "base/clock.h"
#include "base/hash.h"
#include "lang/tunable.h"
#include "opt/distribute/share.h"
#include "ranks/collectives.h"

// A share of a function, compiled.
typedef struct rank_program {
  program *program;
  bool in_parts;     // it takes the extra parameters of opt/distribute/share.h
  bool *is_part;     // by result
  uint64_t identity; // for checkpoints
  int loop_end;
} rank_program;

typedef struct calling {
  context *context;
  ranks *ranks;
  const routine *routine;
  distributed_mode mode;
  arena memory;
  int input_count, array_count;
  struct input {
    const ir_value *kind;
    datum own;
    int64_t first, size; // of an array: where its part starts, and all ranks' rows
  } * inputs;
  rank_program *found;
  failure *why;
} calling;

static void *allocate(calling *c, int count, size_t size) {
  void *made = arena_alloc(&c->memory, (size_t)(count + 1) * size);
  if (!made) fail_memory(c->why);
  return made;
}

static bool take_future(calling *c, future *from, struct input *to) {
  *to = (struct input){.size = from->sizes[0]};
  if (!from->rank) {
    uint64_t element = 0;
    if (!future_read(c->context, from, &element)) return false;
    to->own.word = ir_word_load(from->type, &element, 0);
    return true;
  }
  if (!future_place(c->context, from, 0)) return false;
  to->own.buffer = buffer_share(from->buffer);
  memcpy(to->own.sizes, from->sizes, sizeof from->sizes);
  c->array_count++;
  return true;
}

static bool take_inputs(calling *c, value **args, int count) {
  c->inputs = allocate(c, c->routine->input_count, sizeof *c->inputs);
  if (!c->inputs) return false;
  ir_value *const *param = c->routine->function->body->params.items;
  for (int i = 0; i < count; i++) {
    if (!value_wait(c->context, args[i])) return false;
    for (int k = 0; k < args[i]->type->leaf_count; k++) {
      struct input *taken = &c->inputs[c->input_count];
      if (!take_future(c, args[i]->futures[k], taken)) return false;
      param += args[i]->futures[k]->rank; // its sizes
      taken->kind = *param++;
      c->input_count++;
    }
  }
  return true;
}

// The same on ranks that make the same call: the function's name, the types and the scalars.
static int64_t call_site(const calling *c) {
  uint64_t hash = hash_bytes(c->mode, c->routine->name, strlen(c->routine->name));
  for (int i = 0; i < c->input_count; i++) {
    const struct input *input = &c->inputs[i];
    hash = hash_mix(hash_mix(hash, (uint64_t)input->kind->type << 8 | (uint64_t)input->kind->rank), input->own.word.u);
    if (c->mode == DISTRIBUTED_WHOLE)
      hash = hash_bytes(hash, input->own.sizes, (size_t)input->kind->rank * sizeof(int64_t));
  }
  return (int64_t)(hash_mix(hash, c->context->exact) >> 2) + SITE_NODES;
}

typedef struct evening {
  int count;
  int64_t size;
} evening;

static int want_even_part(const void *data, int rank, stretch wanted[2]) {
  const evening *e = data;
  wanted[0] = (stretch){ranks_first_row(e->count, rank, e->size, e->size),
                        ranks_first_row(e->count, rank + 1, e->size, e->size)};
  return 1;
}

// Leaves each rank the rows that `distribute` would give it.
static bool even_out(calling *c, struct input *input) {
  ranks *r = c->ranks;
  engine *e = c->context->engine;
  int64_t *starts = allocate(c, r->count + 1, sizeof *starts);
  if (!transfer_measure(r, &input->own, input->kind->rank, (position){0}, starts, c->why)) return false;
  evening all = {r->count, input->size = starts[r->count]};
  stretch own[2];
  want_even_part(&all, r->rank, own);
  input->first = own->from;
  bool is_even = true;
  for (int rank = 0; rank < r->count; rank++)
    is_even &= starts[rank] == ranks_first_row(r->count, rank, all.size, all.size);
  if (is_even) return true;
  buffer *part = input->own.buffer;
  input->own.sizes[0] = 1;
  uint64_t row_bytes = datum_bytes(&input->own, input->kind);
  input->own.sizes[0] = own->to - own->from;
  input->own.buffer = engine_alloc(e, datum_bytes(&input->own, input->kind), c->why);
  transfer t = {.ranks = r, .engine = e};
  if (input->own.buffer)
    transfer_rows(&t, &(row_move){starts, 0, all.size, row_bytes, part, input->own.buffer, want_even_part, &all},
                  c->why);
  transfer_start(&t, SITE_CALL, (position){0}, c->why);
  bool done = transfer_finish(&t, c->why);
  engine_release(e, part);
  return done;
}

// Its members fill it, so that it can be hashed.
typedef struct program_key {
  const routine *routine;
  int64_t mode, exact, checkpoints;
  share_sizes sizes;
} program_key;

static double elements_of(const struct input *input) {
  double elements = input->kind->rank ? (double)input->size : -1;
  for (int axis = 1; axis < input->kind->rank; axis++) elements *= (double)input->own.sizes[axis];
  return elements;
}

static share_sizes compare_sizes(const calling *c) {
  const struct input *largest = NULL;
  for (const struct input *input = c->inputs; input < c->inputs + c->input_count; input++)
    if (elements_of(input) > (largest ? elements_of(largest) : -1)) largest = input;
  share_sizes sizes = {.largest = largest ? largest->kind->index : -1};
  for (const struct input *input = c->inputs; largest && input < c->inputs + c->input_count; input++) {
    int index = input->kind->index;
    double elements = elements_of(input);
    if (elements <= SHARE_SMALL_ARRAY || 4 * elements < elements_of(largest) || index >= SHARE_PARAMETERS) continue;
    sizes.is_large[index] = true;
    sizes.has_same_rows[index] = input->size == largest->size;
  }
  return sizes;
}

static program_key key_of(const calling *c) {
  return (program_key){c->routine, c->mode, c->context->exact, c->ranks->checkpoints != NULL,
                       c->mode == DISTRIBUTED_SPLIT ? compare_sizes(c) : (share_sizes){0}};
}

// Checkpoints outlive a version of the compiler, so only what the user wrote goes into this.
static uint64_t identify(job *j, const calling *c, const share *s) {
  const lang_module *module = c->context->module;
  uint64_t hash = hash_bytes(s->saved_variables, c->routine->source, strlen(c->routine->source));
  if (!module) return hash;
  lang_tunables tunables = lang_find_tunables(j, module, NULL);
  for (int i = 0; i < tunables.count; i++) hash = hash_mix(hash, (uint64_t)lang_choice(&tunables.items[i]));
  return hash_mix(hash, lang_fingerprint(j, module));
}

static void compile(job *j, void *data) {
  calling *c = data;
  program_key key = key_of(c);
  const ir_function *function = c->routine->function;
  share_request request = {c->ranks->count, key.exact, key.checkpoints, key.sizes, lang_library};
  share_check_collectives(j, function);
  if (key.checkpoints && c->mode != DISTRIBUTED_SPLIT)
    job_fail(j, FAILURE_REFUSED, (position){0},
             "checkpoints need --distribute and a plain function: an `spmd fn` has no state apart from its ranks");
  share s = {0};
  if (c->mode == DISTRIBUTED_SPLIT) s = share_split(j, function, &request);
  // One rank refuses what several would, and then runs the function as it is.
  if (c->ranks->count == 1 && !key.checkpoints)
    s = (share){0};
  else if (c->mode == DISTRIBUTED_PARTS)
    s = share_parts(j, function);
  uint64_t identity = key.checkpoints ? identify(j, c, &s) : 0;
  size_t flags = (size_t)function->body->yields.count * sizeof(bool);
  rank_program *made = mem_alloc(sizeof *made + flags);
  if (!made) job_fail(j, FAILURE_MEMORY, (position){0}, "out of memory");
  *made = (rank_program){NULL, s.function != NULL, (bool *)(made + 1), identity, s.loop_end};
  if (s.function && flags) memcpy(made->is_part, s.is_part, flags);
  made->program = program_compile(c->context->machine, s.function ? s.function : function, key.exact, j->why);
  if (made->program && hash_table_add(&c->context->rank_programs, &key, sizeof key, made)) {
    c->found = made;
    return;
  }
  program_free(made->program);
  mem_free(made);
  fail_memory(j->why);
}

static bool find_program(calling *c) {
  program_key key = key_of(c);
  c->found = hash_table_find(&c->context->rank_programs, &key, sizeof key);
  if (c->found) return true;
  arena scratch = {0};
  int64_t start = clock_now();
  job_run(&scratch, c->why, compile, c);
  arena_free(&scratch);
  profile_add_span(c->context->profile, ROW_COMPILE, c->routine->name, start, 0);
  return c->found != NULL;
}

static bool begin_checkpoints(const calling *c, checkpointer *saver) {
  for (int i = 0; i < c->input_count && !c->why->kind; i++) {
    const struct input *input = &c->inputs[i];
    if (input->kind->index != c->found->loop_end)
      checkpoint_note(saver, i, &input->own, input->kind, input->first, c->why);
  }
  return checkpoint_begin(saver, c->why);
}

// The program's arguments take over the inputs' buffers.
static void lay_out(calling *c, datum *args) {
  for (int i = 0; c->found->in_parts && i < c->input_count; i++)
    if (c->inputs[i].kind->rank) *args++ = (datum){.word.i = c->inputs[i].own.sizes[0]};
  for (int i = 0; i < c->input_count; i++) {
    struct input *input = &c->inputs[i];
    for (int axis = 0; axis < input->kind->rank; axis++)
      *args++ = (datum){.word.i = axis ? input->own.sizes[axis] : input->size};
    *args++ = input->own;
    input->own.buffer = NULL;
  }
}

// Takes over the results' buffers.
static value *make_result(const calling *c, const datum *results) {
  const type *of = c->routine->result;
  value *made = value_new(c->context, of);
  for (int i = 0; i < of->leaf_count; i++) {
    future *part = made ? future_new(c->context, of->leaves[i], results[i].sizes) : NULL;
    if (!part) {
      engine_release(c->context->engine, results[i].buffer);
      continue;
    }
    part->word = results[i].word;
    part->buffer = results[i].buffer;
    part->maker = c->routine->name;
    // An array that every rank has counts as rank 0's part.
    if (c->mode != DISTRIBUTED_WHOLE && !c->found->is_part[i] && c->ranks->rank) part->sizes[0] = 0;
    if (!part->rank && part->buffer && c->context->device->host_memory) {
      part->word = ir_word_load(part->type, part->buffer->memory, 0);
      engine_release(c->context->engine, part->buffer);
      part->buffer = NULL;
    }
    made->futures[i] = part;
  }
  return made;
}

static value *run(calling *c) {
  context *owner = c->context;
  for (int i = 0; c->mode != DISTRIBUTED_WHOLE && i < c->input_count; i++)
    if (c->inputs[i].kind->rank && !even_out(c, &c->inputs[i])) return NULL;
  if (!find_program(c)) return NULL;
  checkpointer saver = {c->ranks->checkpoints, c->ranks, owner->engine, .program = c->found->identity};
  datum *args = allocate(c, c->array_count + c->routine->function->body->params.count, sizeof *args);
  datum *results = allocate(c, c->routine->result->leaf_count, sizeof *results);
  if (!args || !results || (saver.wanted && !begin_checkpoints(c, &saver))) return NULL;
  lay_out(c, args);
  collectives all;
  collectives_begin(&all, c->ranks, owner->engine, owner->machine, &saver);
  profile_name_transfers(owner->profile, c->routine->name);
  bool ran = program_run(c->found->program, args, results, c->why);
  collectives_end(&all, c->why);
  if (!ran) return NULL;
  if (machine_sync(owner->machine, c->why) && saver.wanted) checkpoint_end(&saver, c->why);
  return make_result(c, results);
}

value *distributed_call(context *owner, const routine *r, value **args, int count, distributed_mode mode) {
  calling c = {owner, owner->ranks, r, r && r->is_spmd && mode == DISTRIBUTED_SPLIT ? DISTRIBUTED_PARTS : mode,
               .why = &owner->why};
  // The errors of earlier kernels must not be taken for this call's.
  bool ready = r && take_inputs(&c, args, count) && (!owner->open_verdict || verdict_settle(owner));
  for (int i = 0; i < count; i++) {
    value_free(owner, args[i]);
    args[i] = NULL;
  }
  value *result = ranks_start(c.ranks, ready ? call_site(&c) : SITE_CALL, c.why) && ready ? run(&c) : NULL;
  for (int i = 0; i < c.input_count; i++) engine_release(owner->engine, c.inputs[i].own.buffer);
  arena_free(&c.memory);
  if (ranks_agree(c.ranks, SITE_END, (position){0}, c.why)) return result;
  value_free(owner, result);
  return NULL;
}

// The other ranks are on their way into the call.
static void report_lost_call(hone_ctx *ctx) {
  context *c = ctx ? context_enter(ctx) : NULL;
  if (!c) return;
  failure why = {0};
  fail(&why, FAILURE_REFUSED, "an argument of the call had failed, or was no value");
  if (c->ranks) ranks_start(c->ranks, SITE_CALL, &why);
  context_leave(c);
}

hone_value distributed_call_source(hone_ctx *ctx, const char *source, int count, const hone_value *values,
                                   distributed_mode mode) {
  context *c = call_begin(ctx, count, values);
  if (!c) {
    hone_value failed = call_failed();
    report_lost_call(ctx);
    return failed;
  }
  if (!c->ranks) {
    c->ranks = ranks_new(NULL, &c->why);
    c->owns_ranks = true;
  }
  if (!c->ranks) return call_end(c, NULL);
  return call_end(c,
                  distributed_call(c, routine_find(c, callee_find(c, source), c->args, count), c->args, count, mode));
}

hone_value hone_call_distributed(hone_ctx *ctx, const char *source, int count, const hone_value *values) {
  return distributed_call_source(ctx, source, count, values, DISTRIBUTED_SPLIT);
}

static void free_program(void *item) {
  program_free(((rank_program *)item)->program);
  mem_free(item);
}

void distributed_forget_programs(context *c) { hash_table_clear(&c->rank_programs, free_program); }

void distributed_close(context *c) {
  distributed_forget_programs(c);
  if (c->owns_ranks) ranks_free(c->ranks);
  c->ranks = NULL;
}

hone_value distributed_blank(hone_ctx *ctx, hone_dtype dtype, int rank, const int64_t *shape) {
  context *c = context_enter(ctx);
  if (!c) return call_failed();
  future *made = future_describe(c, dtype, rank, shape, shape);
  if (made) made->buffer = engine_alloc(c->engine, future_bytes(made), &c->why);
  return call_end(c, value_of_future(c, made));
}

int distributed_copy(hone_value array, uint64_t offset, void *data, uint64_t bytes, bool writes) {
  value *v = NULL;
  context *c = call_inspect(array, &v);
  if (!c) return error_status();
  profile_name_transfers(c->profile, writes ? "hone_from" : "hone_read");
  if (writes)
    engine_write(c->engine, v->futures[0]->buffer, offset, data, bytes, &c->why);
  else if (value_wait(c, v) && future_place(c, v->futures[0], 0))
    engine_read(c->engine, v->futures[0]->buffer, offset, data, bytes, &c->why);
  return context_leave(c);
}
