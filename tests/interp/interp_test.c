// The reference interpreter: its grouping, its updates in place, its limits, and the faults that it finds in kernels.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "interp/interp.h"
#include "lang/lang.h"
#include "support/allocations.h"

#include <cmocka.h>

enum { MOST_RESULTS = 4, PRINTED_TEXT = 256 };

typedef struct trial {
  const char *source;               // has a `main` without parameters
  ir_values (*build)(ir_builder *); // or else this builds the function
  interp_options options;
  arena memory;
  const ir_function *function;
  interp_datum results[MOST_RESULTS];
  interp_fault fault;
  failure why;
  long allocator_calls;
} trial;

static void compile(job *j, void *data) {
  trial *t = data;
  ir_builder *b = ir_begin(j);
  const lang_module *module = t->source ? lang_load_text(j, "a.hone", t->source, NULL) : NULL;
  t->function =
      ir_finish(b, module ? lang_apply(b, lang_find_function(j, module, "main"), NULL, 0).leaves : t->build(b));
}

static bool run(trial *t) {
  if (!t->function && !job_run(&t->memory, &t->why, compile, t)) fail_msg("%s", t->why.text);
  t->options.fault = &t->fault;
  t->why.kind = FAILURE_NONE;
  long before = allocator_calls;
  bool succeeded = interp_run(t->function, NULL, t->results, &t->options, &t->why);
  t->allocator_calls = allocator_calls - before;
  return succeeded;
}

static void free_results(trial *t) {
  for (int i = 0; i < MOST_RESULTS; i++) mem_free(t->results[i].elements);
  memset(t->results, 0, sizeof t->results);
}

static void finish(trial *t) {
  free_results(t);
  arena_free(&t->memory);
}

static void expect_words(const trial *t, const char *words) {
  if (!strstr(t->why.text, words)) fail_msg("`%s` is not in: %s", words, t->why.text);
}

// Combines the digits 3 to 9 with an operator that writes down its own grouping, as a number in which 1 opens and 2
// closes. Each operand comes with 10 to the power of its length. The language refuses such an operator.
static ir_values combine_digits(ir_builder *b, ir_op op) {
  ir_value *zero = ir_number(b, IR_U64, 0), *ten = ir_number(b, IR_U64, 10);
  ir_region *terms = ir_open_indexed(b, 1);
  ir_close(b, IR_VALUES(ir_cast(b, IR_U64, ir_binary(b, IR_ADD, terms->params.items[0], ir_int(b, 3))), ten));
  ir_region *join = ir_open_operator(b, IR_VALUES(zero, zero));
  ir_value *x = join->params.items[0], *p = join->params.items[1];
  ir_value *y = join->params.items[2], *q = join->params.items[3];
  ir_value *opened = ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, ir_binary(b, IR_ADD, p, x), q), y);
  ir_value *closed = ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, opened, ten), ir_number(b, IR_U64, 2));
  ir_close(b, IR_VALUES(closed, ir_binary(b, IR_MUL, ir_binary(b, IR_MUL, p, q), ir_number(b, IR_U64, 100))));
  return ir_parallel(b, op, IR_VALUES(ir_int(b, 7)), IR_VALUES(zero, zero), terms, join, 0);
}

static ir_values build_groupings(ir_builder *b) {
  ir_values totals = combine_digits(b, IR_REDUCE);
  return ir_join(b->job, totals, combine_digits(b, IR_SCAN));
}

static void groups_reductions_as_documented(void **state) {
  (void)state;
  trial t = {.build = build_groupings};
  assert_true(run(&t));
  static const uint64_t prefixes[] = {
      3, 1342, 1134252, 1134215622, 1113421562272, 1113421562217822, 1111342156221782292};
  assert_int_equal(t.results[0].word.u, 1113421562211782922);
  assert_memory_equal(t.results[2].elements, prefixes, sizeof prefixes);
  finish(&t);
}

// Past 2^24 an f32 is even, so a 1 that is added alone is rounded, and a pair of them is not.
static void groups_sums_of_floats_as_documented(void **state) {
  (void)state;
  trial t = {.source = "fn main() -> (f32, f32[_]) {\n"
                       "  let x = tabulate(8, i => i == 0 ? 16777216.0 : 1.0);\n"
                       "  return (reduce(x, 0, (a, b) => a + b) - x[0], scan(x, 0, (a, b) => a + b) - x[0]);\n"
                       "}\n"};
  assert_true(run(&t));
  static const float gains[] = {0, 0, 0, 2, 4, 4, 4, 6};
  assert_true(ir_word_float(IR_F32, t.results[0].word) == 6);
  assert_memory_equal(t.results[1].elements, gains, sizeof gains);
  finish(&t);
}

static void updates_in_place_and_keeps_old_values(void **state) {
  (void)state;
  trial t = {.source = "fn main() -> (i64, i64, i64) {\n"
                       "  let old = iota(20000);\n"
                       "  var x = old;\n"
                       "  for i in 1..20000 { if i % 2 == 0 { x[i] += x[i - 2]; } else { x[i] = -old[i]; } }\n"
                       "  return (x[19998], x[19999], old[19998]);\n"
                       "}\n"};
  assert_true(run(&t));
  assert_int_equal(t.results[0].word.i, 9999 * 10000);
  assert_int_equal(t.results[1].word.i, -19999);
  assert_int_equal(t.results[2].word.i, 19998);
  assert_in_range(t.allocator_calls, 1, 60);
  finish(&t);
}

static void loop_indices_never_wrap(void **state) {
  (void)state;
  trial t = {.source = "fn main() -> (i64, i64) {\n"
                       "  var a = 0; var b = 0;\n"
                       "  for i in u8(200)..255 by 50 { a += i64(i); }\n"
                       "  for i in -9223372036854775807..9223372036854775807 by 9223372036854775806 { b += 1; }\n"
                       "  return (a, b);\n"
                       "}\n"};
  assert_true(run(&t));
  assert_int_equal(t.results[0].word.i, 450);
  assert_int_equal(t.results[1].word.i, 3);
  finish(&t);
}

#define KERNEL(body, shape)                                                                                            \
  "kernel k(x: mut i64[8]) {\n  shared s: i64[8]; let t = thread.x;\n" body "}\n"                                      \
  "fn main() -> i64[8] { var x = iota(8); launch k(x) " shape "; return x; }"
#define ONE_BLOCK "grid(1) block(8)"

static void names_both_threads_of_a_race(void **state) {
  (void)state;
  trial t = {.source = KERNEL("let seen = x[7 - global.x];\nif block.x == 1 && t == 2 { x[6] = seen; }\n",
                              "grid(2) block(4)")};
  assert_false(run(&t));
  assert_int_equal(t.why.kind, FAILURE_RUN);
  assert_int_equal(t.fault.kind, INTERP_RACE);
  assert_int_equal(t.fault.element, 6);
  assert_int_equal(t.fault.events[0].node->op, IR_STORE);
  assert_int_equal(t.fault.events[1].node->op, IR_LOAD);
  expect_words(&t, "x[6]: thread 2 of block 1 writes it on line 4, and thread 1 of block 0 reads it on line 3");
  finish(&t);
}

static void finds_faults_in_kernels_and_no_others(void **state) {
  (void)state;
  static const struct {
    const char *source;
    interp_fault_kind kind;
    const char *words;
  } rows[] = {
      {KERNEL("s[t] = t; x[t] = s[7 - t];", ONE_BLOCK), INTERP_RACE, "no barrier between"},
      {KERNEL("s[t] = t; barrier(); x[t] = s[7 - t];", ONE_BLOCK), INTERP_NO_FAULT, ""},
      {KERNEL("x[0] = 1;", ONE_BLOCK), INTERP_RACE, "writes"},
      {KERNEL("atomic_add(x[0], 1);", ONE_BLOCK), INTERP_NO_FAULT, ""},
      {KERNEL("atomic_add(x[0], 1); if t == 7 { x[1] = x[0]; }", ONE_BLOCK), INTERP_RACE, "atomically"},
      {KERNEL("let v = x[0]; if t == 0 { x[0] = v; }", ONE_BLOCK), INTERP_RACE, "reads"},
      {KERNEL("let v = x[0]; barrier(); if global.x == 4 { x[0] = v; }", "grid(2) block(4)"), INTERP_RACE, "blocks"},
      {KERNEL("s[t] = t; barrier(); x[global.x] = s[3 - t];", "grid(2) block(4)"), INTERP_NO_FAULT, ""},
      {KERNEL("if block.x == 0 { s[t] = t; } x[global.x] = s[t];", "grid(2) block(4)"), INTERP_UNINITIALISED, "s[0]"},
      {KERNEL("atomic_add(s[0], 1);", ONE_BLOCK), INTERP_UNINITIALISED, "uninitialised"},
      {KERNEL("if t == 0 { atomic_exchange(s[0], 0); } atomic_add(s[0], 1);", ONE_BLOCK), INTERP_UNINITIALISED,
       "no barrier"},
      {KERNEL("atomic_exchange(s[0], 1); barrier(); x[t] = s[0];", ONE_BLOCK), INTERP_NO_FAULT, ""},
      {KERNEL("if t == 3 { return; } barrier();", ONE_BLOCK), INTERP_DIVERGENCE, "thread 3 of block 0 has returned"},
      {KERNEL("if t < 4 { barrier(); }\nelse { barrier(); }", ONE_BLOCK), INTERP_DIVERGENCE, "barrier on line 4"},
      {KERNEL("for i in 0..2 { if i == t % 2 { barrier(); } }", ONE_BLOCK), INTERP_DIVERGENCE, "another turn"},
      {KERNEL("x[t + 1] = 0;", ONE_BLOCK), INTERP_FAILED_CHECK, "out of bounds"},
  };
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    trial t = {.source = rows[i].source};
    assert_int_equal(run(&t), rows[i].kind == INTERP_NO_FAULT);
    assert_int_equal(t.fault.kind, rows[i].kind);
    expect_words(&t, rows[i].words);
    finish(&t);
  }
}

static bool always(void *data) { return data == NULL; }

static void keeps_to_its_limits(void **state) {
  (void)state;
  const struct {
    const char *source;
    interp_options options;
    const char *words;
  } rows[] = {
      {KERNEL("", ONE_BLOCK), {.max_block_threads = 7}, "limit of 7 threads"},
      {KERNEL("s[t] = 0;", ONE_BLOCK), {.max_shared_bytes = 63}, "limit of 63 bytes"},
      {KERNEL("", ONE_BLOCK), {.max_array_bytes = 63}, "out of memory"},
      {KERNEL("while x[t] >= 0 {}", ONE_BLOCK), {.stop = always}, "stopped"},
  };
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    trial t = {.source = rows[i].source, .options = rows[i].options};
    assert_false(run(&t));
    expect_words(&t, rows[i].words);
    finish(&t);
  }
}

// Each of 64 threads stores the ballot of its odd lanes plus its mirror lane's id.
static ir_values build_subgroups(ir_builder *b) {
  ir_value *one = ir_int(b, 1), *count = ir_int(b, 64), *out = ir_empty(b, IR_I64, IR_VALUES(count));
  ir_region *body = ir_open_kernel(b, IR_VALUES(out));
  ir_value *id = body->params.items[0],
           *lane = ir_cast(b, IR_I32, ir_binary(b, IR_AND, ir_unary(b, IR_NOT, id), ir_int(b, 31)));
  ir_value *is_odd = ir_binary(b, IR_EQ, ir_binary(b, IR_AND, id, one), one);
  ir_value *mirror = ir_add_result(b, ir_add(b, IR_SHUFFLE, IR_VALUES(id, lane), (ir_attr){0}), IR_I64, IR_NONE);
  ir_value *odd = ir_ballot(b, is_odd);
  ir_store(b, body->params.items[IR_ID_COUNT], IR_VALUES(id), ir_binary(b, IR_ADD, mirror, ir_cast(b, IR_I64, odd)), 0);
  ir_close(b, IR_NONE);
  return ir_launch(b, IR_VALUES(one, one, one, count, one, one), IR_VALUES(out), body, (ir_attr){.text = "k"});
}

static void exchanges_within_subgroups(void **state) {
  (void)state;
  trial t = {.build = build_subgroups};
  assert_true(run(&t));
  for (int i = 0; i < 64; i++) assert_int_equal(((int64_t *)t.results[0].elements)[i], 0xaaaaaaaaLL + (i ^ 31));
  finish(&t);
}

static ir_values build_unchecked(ir_builder *b) {
  ir_value *read = ir_index(b, ir_empty(b, IR_F32, IR_VALUES(ir_int(b, 2))), IR_VALUES(ir_int(b, 2)));
  return ir_join(b->job, IR_VALUES(read), IR_NONE);
}

static ir_values build_raw(ir_builder *b) {
  ir_node *node = ir_add(b, IR_RAW, IR_NONE, (ir_attr){.text = "1"});
  ir_add_result(b, node, IR_F32, IR_NONE);
  return node->results;
}

static void refuses_what_it_cannot_run(void **state) {
  (void)state;
  trial unchecked = {.build = build_unchecked}, raw = {.build = build_raw};
  assert_false(run(&unchecked));
  assert_int_equal(unchecked.why.kind, FAILURE_INTERNAL);
  assert_false(run(&raw));
  assert_int_equal(raw.why.kind, FAILURE_REFUSED);
  finish(&unchecked);
  finish(&raw);
}

static void collect_line(void *data, const char *line) { strncat(data, line, PRINTED_TEXT - 1 - strlen(data)); }

static void survives_each_failed_allocation(void **state) {
  (void)state;
  char printed[PRINTED_TEXT];
  trial t = {.source = "kernel k(x: mut i64[8]) {\n"
                       "  shared s: i64[8];\n"
                       "  superstep { s[thread.x] = x[thread.x]; }\n"
                       "  x[thread.x] = s[7 - thread.x];\n"
                       "}\n"
                       "fn main() -> (i64[_], i64[8]) {\n"
                       "  var x = iota(8);\n"
                       "  launch k(x) grid(1) block(8);\n"
                       "  x[0..2] = x[6..8];\n"
                       "  print(x[0..3], 1.5);\n"
                       "  return (sort(filter(x, v => v > 2)), x);\n"
                       "}\n",
             .options = {.print = collect_line, .data = printed}};
  *printed = '\0';
  assert_true(run(&t));
  assert_non_null(strstr(printed, "1.5"));
  free_results(&t);
  long live = live_blocks, failures = 0;
  for (bool succeeded = false; !succeeded; failures += !succeeded) {
    doomed_allocation = failures + 1;
    succeeded = run(&t);
    doomed_allocation = 0;
    assert_int_equal(t.why.kind, succeeded ? FAILURE_NONE : FAILURE_MEMORY);
    free_results(&t);
    assert_int_equal(live_blocks, live);
  }
  assert_true(failures > 20);
  finish(&t);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(groups_reductions_as_documented),
      cmocka_unit_test(groups_sums_of_floats_as_documented),
      cmocka_unit_test(updates_in_place_and_keeps_old_values),
      cmocka_unit_test(loop_indices_never_wrap),
      cmocka_unit_test(names_both_threads_of_a_race),
      cmocka_unit_test(finds_faults_in_kernels_and_no_others),
      cmocka_unit_test(keeps_to_its_limits),
      cmocka_unit_test(exchanges_within_subgroups),
      cmocka_unit_test(refuses_what_it_cannot_run),
      cmocka_unit_test(survives_each_failed_allocation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
