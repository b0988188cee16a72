// Random loops full of index arithmetic, branches and inner loops must give the same as vectors and as plain C.
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "support/emitted.h"

#include <cmocka.h>

#include "base/hash.h"

enum { INPUTS = 256, MOST_TURNS = 150, COLUMNS = 8, PRIVATE = 4, KERNELS = 8, RUNS = 40 };

typedef struct maker {
  ir_builder *b;
  uint64_t state;
  ir_type data;             // of what is loaded and stored
  ir_values indices, terms; // in scope: i64 values that count, and values of the type `data`
  ir_value *in, *out, *turn, *private;
  ir_values fixed; // i64 arguments
} maker;

static int below(uint64_t *state, int bound) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (int)((*state >> 33) % (uint64_t)bound);
}

static int roll(maker *m, int bound) { return below(&m->state, bound); }
static ir_value *pick(maker *m, ir_values values) { return values.items[roll(m, values.count)]; }
static ir_value *bound(maker *m) { return roll(m, 2) ? pick(m, m->fixed) : ir_int(m->b, roll(m, 70) - 3); }

static ir_value *with_bound(maker *m, ir_op op, ir_type type) {
  ir_value *moving = ir_cast(m->b, type, pick(m, m->indices)), *fixed = ir_cast(m->b, type, bound(m));
  return roll(m, 3) ? ir_binary(m->b, op, moving, fixed) : ir_binary(m->b, op, fixed, moving);
}

static ir_type index_type(maker *m) { return (ir_type[]){IR_I64, IR_I64, IR_I64, IR_I32, IR_U32, IR_U64}[roll(m, 6)]; }

static ir_value *condition(maker *m) {
  ir_op op = IR_EQ + roll(m, 4);
  if (roll(m, 3)) return with_bound(m, op, index_type(m));
  ir_value *left = pick(m, m->terms);
  return ir_binary(m->b, op, left, pick(m, m->terms));
}

static ir_value *new_index(maker *m) {
  static const ir_op ops[] = {IR_ADD, IR_ADD, IR_SUB, IR_SUB, IR_MUL, IR_MIN,
                              IR_MAX, IR_DIV, IR_REM, IR_MOD, IR_AND, IR_SHL};
  if (roll(m, 8)) {
    ir_op op = ops[roll(m, COUNT_OF(ops))];
    return ir_cast(m->b, IR_I64, with_bound(m, op, index_type(m)));
  }
  ir_value *test = condition(m), *yes = pick(m, m->indices), *no = pick(m, m->indices);
  return roll(m, 2) ? ir_select(m->b, test, yes, no) : ir_binary(m->b, IR_ADD, yes, no);
}

static ir_value *new_load(maker *m) {
  ir_builder *b = m->b;
  ir_value *index = pick(m, m->indices), *otherwise = pick(m, m->terms);
  ir_value *inside = ir_binary(b, IR_LT, ir_cast(b, IR_U64, index), ir_number(b, IR_U64, INPUTS));
  if (!roll(m, 25)) {
    ir_add(b, IR_CHECK, IR_VALUES(inside, index), (ir_attr){.word.u = 1, .text = "{}"});
    return ir_load(b, m->in, IR_VALUES(index), 0);
  }
  ir_open_branch(b);
  return end_branch(b, inside, IR_VALUES(ir_load(b, m->in, IR_VALUES(index), 0)), IR_VALUES(otherwise)).items[0];
}

static ir_values statements(maker *m, int count, int depth);

static ir_values new_if(maker *m, int depth) {
  ir_value *test = condition(m);
  ir_open_branch(m->b);
  ir_region *yes = ir_close(m->b, statements(m, roll(m, 5), depth));
  ir_open_branch(m->b);
  return ir_if(m->b, test, yes, ir_close(m->b, statements(m, roll(m, 3), depth)));
}

static ir_values new_loop(maker *m, int depth) {
  ir_builder *b = m->b;
  ir_value *from = roll(m, 2) ? pick(m, m->indices) : bound(m), *to = ir_binary(b, IR_ADD, from, ir_int(b, roll(m, 9)));
  ir_value *step = ir_int(b, 1 + roll(m, 3));
  if (!roll(m, 3)) {
    // So long a step makes few turns, wherever the loop starts.
    to = bound(m);
    step = ir_int(b, INT64_MAX / 3);
  }
  ir_loop *loop = ir_begin_for(b, from, to, step);
  PUSH(b->job, m->indices, loop->index);
  PUSH(b->job, m->indices, ir_carry(b, loop, m->indices.items[roll(m, m->indices.count - 1)]));
  PUSH(b->job, m->terms, ir_carry(b, loop, pick(m, m->terms)));
  ir_value *go_on = roll(m, 2) ? ir_bool(b, true) : condition(m);
  ir_values lasts = ir_end_loop(b, loop, go_on, statements(m, 1 + roll(m, 4), depth));
  m->indices.count -= 2;
  m->terms.count--;
  return lasts;
}

static void new_access(maker *m) {
  ir_builder *b = m->b;
  ir_value *term = pick(m, m->terms), *place = roll(m, 2) ? pick(m, m->indices) : bound(m);
  place = ir_binary(b, IR_AND, place, ir_int(b, PRIVATE - 1));
  int kind = roll(m, 4);
  if (kind == 0) {
    ir_store(b, m->private, IR_VALUES(place), term, 0);
  } else if (kind == 1) {
    PUSH(b->job, m->terms, ir_load(b, m->private, IR_VALUES(place), 0));
  } else {
    place = ir_binary(b, IR_ADD, m->turn, ir_int(b, (int64_t)MOST_TURNS * (1 + roll(m, COLUMNS - 1))));
    ir_store(b, m->out, IR_VALUES(place), term, 0);
  }
}

// Gives an index and a term, which depends on every term that they made.
static ir_values statements(maker *m, int count, int depth) {
  ir_builder *b = m->b;
  int indices = m->indices.count, terms = m->terms.count;
  for (int i = 0; i < count; i++) {
    int kind = roll(m, depth ? 10 : 8);
    if (kind < 3) {
      PUSH(b->job, m->indices, new_index(m));
    } else if (kind < 5) {
      PUSH(b->job, m->terms, new_load(m));
    } else if (kind < 7) {
      PUSH(b->job, m->terms, ir_cast(b, m->data, kind == 5 ? pick(m, m->indices) : condition(m)));
    } else if (kind == 7) {
      new_access(m);
    } else {
      ir_values results = kind == 8 ? new_if(m, depth - 1) : new_loop(m, depth - 1);
      PUSH(b->job, m->indices, results.items[0]);
      PUSH(b->job, m->terms, results.items[1]);
    }
  }
  ir_value *index = m->indices.items[m->indices.count - 1], *term = pick(m, m->terms);
  for (int i = terms; i < m->terms.count; i++)
    term = ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, term, ir_number(b, m->data, 3)), m->terms.items[i]);
  m->indices.count = indices;
  m->terms.count = terms;
  return ir_join(b->job, IR_VALUES(index, term), IR_NONE);
}

// Takes from, to, three more numbers, the input and the output, whose first element gets a total.
static ir_function *random_kernel(job *j, int seed) {
  ir_builder *b = begin_kernel(j);
  maker m = {.b = b, .state = hash_mix(1, (uint64_t)seed)};
  m.data = (ir_type[]){IR_I32, IR_I32, IR_U8, IR_I16, IR_I64, IR_F32}[roll(&m, 6)];
  for (int i = 0; i < 5; i++) PUSH(j, m.fixed, ir_param(b, b->region, IR_I64, IR_NONE));
  m.in = buffer_param(b, m.data);
  m.out = buffer_param(b, m.data);
  ir_value *zero = ir_number(b, m.data, 0);
  ir_op join = m.data == IR_F32 ? IR_MAX : IR_ADD;
  ir_region *op = ir_open_operator(b, IR_VALUES(zero));
  ir_close(b, IR_VALUES(ir_binary(b, join, op->params.items[0], op->params.items[1])));
  ir_loop *loop = ir_begin_for(b, m.fixed.items[0], m.fixed.items[1], ir_int(b, 1));
  loop->flags = IR_LANES;
  loop->combine = op;
  ir_value *total = ir_carry(b, loop, zero);
  m.turn = ir_binary(b, IR_SUB, loop->index, m.fixed.items[0]);
  m.private = ir_reference(b, IR_LOCAL, m.data, IR_VALUES(ir_int(b, PRIVATE)));
  for (int i = 0; i < PRIVATE; i++) ir_store(b, m.private, IR_VALUES(ir_int(b, i)), zero, 0);
  PUSH(j, m.indices, loop->index);
  PUSH(j, m.terms, ir_load(b, m.in, IR_VALUES(m.turn), 0));
  ir_value *term = statements(&m, 2 + roll(&m, 12), 2).items[1];
  ir_store(b, m.out, IR_VALUES(ir_binary(b, IR_ADD, m.turn, ir_int(b, 1))), term, 0);
  total = ir_end_loop(b, loop, ir_bool(b, true), IR_VALUES(ir_binary(b, join, total, term))).items[0];
  ir_store(b, m.out, IR_VALUES(ir_int(b, 0)), total, 0);
  return ir_finish(b, IR_NONE);
}

static int64_t random_argument(uint64_t *state) {
  static const int64_t centres[] = {INT32_MAX, UINT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
  int64_t centre = below(state, 4) ? 60 : centres[below(state, COUNT_OF(centres))];
  return (int64_t)((uint64_t)centre + (uint64_t)below(state, 160) - 80);
}

static void compare_runs(emitted_target *t, device_kernel *vector, device_kernel *plain, ir_type type, int seed) {
  uint64_t state = (uint64_t)seed, in[INPUTS], out[2][COLUMNS * MOST_TURNS];
  for (int i = 0; i < INPUTS; i++) ir_word_store(type, in, i, ir_word_of_float(type, below(&state, 20)));
  for (int run = 0; run < RUNS; run++) {
    emitted_arg args[7] = {[5] = {0, in, sizeof in}};
    for (int i = 0; i < 5; i++) args[i].scalar = random_argument(&state);
    int64_t from = args[0].scalar, turns = below(&state, MOST_TURNS), reported = 0;
    args[1].scalar = from > INT64_MAX - turns ? INT64_MAX : from + turns;
    memset(out, 0, sizeof out);
    int failed[2];
    for (int side = 0; side < 2; side++) {
      args[6] = (emitted_arg){0, out[side], sizeof out[side]};
      failed[side] = emitted_run(t, side ? vector : plain, 1, args, 7, &reported);
    }
    if (failed[0] != failed[1] ||
        (failed[0] ? (uint64_t)reported < INPUTS : memcmp(out[0], out[1], sizeof out[0]) != 0))
      job_fail(t->job, FAILURE_RUN, (position){0}, "kernel %d differs in run %d", seed, run);
  }
}

static void check_random_loops(emitted_target *t) {
  const char *setting = getenv("HONE_TEST_BATCHES");
  int batches = setting ? atoi(setting) : getenv("HONE_SLOW") ? 8 : 2, vectorised = 0;
  const char *seeds = getenv("HONE_RANDOM_SEEDS");
  int first = seeds ? atoi(seeds) % (1 << 24) : 0;
  emit_options exact = t->options, plain = {.language = EMIT_PLAIN_C, .exact = true};
  exact.exact = true;
  for (int batch = first; batch < first + batches; batch++) {
    ir_kernel kernels[KERNELS];
    for (int i = 0; i < KERNELS; i++)
      kernels[i] = (ir_kernel){NULL, random_kernel(t->job, batch * KERNELS + i), .block = {1, 1, 1}};
    device_kernel **vectors = emitted_build(t, &exact, kernels, KERNELS),
                  **scalars = emitted_build(t, &plain, kernels, KERNELS);
    for (int i = 0; i < KERNELS; i++) {
      vectorised += strstr(emit_module(t->job, &kernels[i], 1, &exact), "busy_0") != NULL;
      compare_runs(t, vectors[i], scalars[i], kernels[i].function->body->params.items[IR_ID_COUNT + 5]->type,
                   batch * KERNELS + i);
    }
  }
  assert_true(first || 2 * vectorised > batches * KERNELS);
}

static void vector_loops_equal_plain_ones(void **state) {
  (void)state;
  for_each_target(true, check_random_loops);
}

// Each turn reads and writes so many neighbours, `stride` apart from the next turn's; for 0 an argument says how far.
typedef struct pattern {
  ir_type type;
  int count, stride;
  unsigned left_out; // a bit for each load
} pattern;

static ir_function *strided_kernel(job *j, pattern p) {
  ir_builder *b = begin_kernel(j);
  ir_value *turns = ir_param(b, b->region, IR_I64, IR_NONE), *apart = ir_param(b, b->region, IR_I64, IR_NONE);
  ir_value *in = buffer_param(b, p.type), *out = buffer_param(b, p.type);
  ir_loop *loop = ir_begin_for(b, ir_int(b, 0), turns, ir_int(b, 1));
  loop->flags = IR_LANES;
  ir_value *first = ir_binary(b, IR_MUL, loop->index, p.stride ? ir_int(b, p.stride) : apart);
  ir_value *total = ir_cast(b, p.type, loop->index);
  for (int k = 0; k < p.count; k++) {
    ir_value *place = ir_binary(b, IR_ADD, first, ir_int(b, p.count - 1 - k));
    if (!(p.left_out >> k & 1)) total = ir_binary(b, IR_SUB, ir_load(b, in, IR_VALUES(place), 0), total);
    ir_store(b, out, IR_VALUES(ir_binary(b, IR_ADD, first, ir_int(b, k))), total, 0);
  }
  ir_end_loop(b, loop, ir_bool(b, true), IR_NONE);
  return ir_finish(b, IR_NONE);
}

static void check_strided_loops(emitted_target *t) {
  enum { TURNS = 35, APART = 19 };
  static const pattern patterns[] = {{IR_F32, 2, 2, 0}, {IR_F64, 2, 2, 1}, {IR_U8, 3, 3, 0},  {IR_I32, 4, 4, 9},
                                     {IR_F64, 8, 8, 0}, {IR_I16, 4, 4, 0}, {IR_F32, 17, 0, 0}};
  ir_kernel kernels[COUNT_OF(patterns)];
  for (size_t i = 0; i < COUNT_OF(patterns); i++) {
    kernels[i] = (ir_kernel){NULL, strided_kernel(t->job, patterns[i]), .block = {1, 1, 1}};
    assert_non_null(strstr(emit_module(t->job, &kernels[i], 1, &t->options), "shuffle_"));
  }
  device_kernel **built[] = {emitted_build(t, &t->options, kernels, COUNT_OF(patterns)),
                             emitted_build(t, &(emit_options){.language = EMIT_PLAIN_C}, kernels, COUNT_OF(patterns))};
  for (size_t i = 0; i < COUNT_OF(patterns); i++) {
    uint64_t state = i, in[TURNS * APART], out[2][TURNS * APART] = {{0}};
    ir_type type = patterns[i].type;
    for (int k = 0; k < TURNS * APART; k++) ir_word_store(type, in, k, ir_word_of_float(type, below(&state, 100)));
    for (int side = 0; side < 2; side++) {
      emitted_arg args[] = {{.scalar = TURNS}, {.scalar = APART}, {0, in, sizeof in}, {0, out[side], sizeof out[side]}};
      assert_int_equal(emitted_run(t, built[side][i], 1, args, COUNT_OF(args), &(int64_t){0}), 0);
    }
    assert_memory_equal(out[0], out[1], sizeof out[0]);
  }
}

static void grouped_accesses_equal_plain_ones(void **state) {
  (void)state;
  for_each_target(true, check_strided_loops);
}

int main(int count, char **words) {
  if (count > 1) cmocka_set_test_filter(words[1]);
  const struct CMUnitTest tests[] = {cmocka_unit_test(vector_loops_equal_plain_ones),
                                     cmocka_unit_test(grouped_accesses_equal_plain_ones)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
