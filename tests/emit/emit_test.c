// Every scalar operation and atomic, on every type and target, against the IR's own meaning.
#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "device/cuda/nvrtc.h"
#include "opt/lower/split_barriers.h"
#include "support/emitted.h"

#include <cmocka.h>

typedef struct op_use {
  ir_op op;
  ir_type result;
  int operands[3]; // each is one of the three inputs, or CONSTANT
  ir_word constant;
} op_use;
enum { CONSTANT = 3 };
typedef LIST(op_use) op_uses;

// The operations on `type` whose results have at most, or else more than, four bytes.
static op_uses ops_of_type(job *j, ir_type type, bool wide) {
  op_uses uses = {0};
  for (ir_op op = 0; ir_is_scalar_op(op); op++) {
    if (op == IR_TF32 && type != IR_F32) continue;
    bool tests = (op >= IR_EQ && op <= IR_LE) || op == IR_ISNAN;
    for (ir_type result = 0; result < IR_TYPE_COUNT && ir_op_takes(op, type); result++) {
      bool fits = op == IR_CAST || (op == IR_BITCAST ? result != IR_BOOL && ir_type_size(result) == ir_type_size(type)
                                                     : result == (tests ? IR_BOOL : type));
      if (fits && (ir_type_size(result) > 4 || ir_type_size(type) > 4) == wide)
        PUSH(j, uses, ((op_use){op, result, .operands = {0, 1, 2}}));
    }
  }
  return uses;
}

// Compilers simplify these, and not always rightly. Variant 0 has equal operands, and the others one constant.
static op_uses special_uses(job *j, ir_type type, op_uses plain, int variant) {
  static const double reals[] = {0, 1, -1, 2, -0.0, 0.5, INFINITY, NAN};
  const ir_word integers[] = {{0}, {1}, {UINT64_MAX}, {2}, {7}, {64}, ir_word_lowest(type), ir_word_highest(type)};
  op_uses uses = {0};
  for (int i = 0; i < plain.count; i++) {
    op_use use = plain.items[i];
    for (int side = 0; side < (variant ? 2 : 1) && ir_ops[use.op].arity > 1; side++) {
      for (int k = 0; k < 3; k++) use.operands[k] = variant && k == ir_ops[use.op].arity - 1 - side ? CONSTANT : 0;
      int which = variant ? variant - 1 : 0;
      use.constant =
          ir_is_float(type) ? ir_word_of_float(type, reals[which]) : ir_word_of_bits(type, integers[which].u);
      PUSH(j, uses, use);
    }
  }
  return uses;
}

// Takes n, `3 * n` operands, and an output for each type, where operation k writes from `k * n`.
static ir_function *ops_kernel(job *j, ir_type type, op_uses uses) {
  ir_builder *b = begin_kernel(j);
  ir_value *n = ir_param(b, b->region, IR_I64, IR_NONE), *in = buffer_param(b, type), *out[IR_TYPE_COUNT];
  for (ir_type result = 0; result < IR_TYPE_COUNT; result++) out[result] = buffer_param(b, result);
  ir_loop *loop = ir_begin_for(b, ir_int(b, 0), n, ir_int(b, 1));
  loop->flags = IR_LANES;
  ir_value *loaded[3], *args[3], *at = loop->index;
  for (int i = 0; i < 3; i++, at = ir_binary(b, IR_ADD, at, n)) loaded[i] = ir_load(b, in, IR_VALUES(at), 0);
  at = loop->index;
  for (int k = 0; k < uses.count; k++, at = ir_binary(b, IR_ADD, at, n)) {
    op_use use = uses.items[k];
    for (int i = 0; i < 3; i++)
      args[i] = use.operands[i] == CONSTANT ? ir_const(b, type, use.constant) : loaded[use.operands[i]];
    ir_value *result = use.op == IR_SELECT ? ir_select(b, ir_cast(b, IR_BOOL, args[0]), args[1], args[2])
                                           : ir_scalar(b, use.op, use.result, ir_view(args, ir_ops[use.op].arity));
    ir_store(b, out[use.result], IR_VALUES(at), result, 0);
  }
  ir_end_loop(b, loop, ir_bool(b, true), IR_NONE);
  return ir_finish(b, IR_NONE);
}

// Takes five cells and `5 * 64` results. Each of 64 threads makes every kind of atomic on the cells, or on shared ones
// that are then copied there.
static ir_function *atomics_kernel(job *j, ir_type type, bool shared) {
  ir_builder *b = begin_kernel(j);
  ir_value *thread = b->region->params.items[0], *out = buffer_param(b, type), *old = buffer_param(b, type);
  ir_value *cells = shared ? ir_reference(b, IR_SHARED, type, IR_VALUES(ir_int(b, 5))) : out;
  for (int phase = 0; phase < 2; phase++) {
    if (shared) {
      if (phase) ir_add(b, IR_BARRIER, IR_NONE, (ir_attr){0});
      ir_value *copies = ir_binary(b, IR_LT, thread, ir_int(b, 5));
      ir_open_branch(b);
      ir_store(b, phase ? out : cells, IR_VALUES(thread), ir_load(b, phase ? cells : out, IR_VALUES(thread), 0), 0);
      end_branch(b, copies, IR_NONE, IR_NONE);
      if (!phase) ir_add(b, IR_BARRIER, IR_NONE, (ir_attr){0});
    }
    for (int kind = 0; kind <= IR_ATOMIC_CAS && !phase; kind++) {
      ir_value *x = kind == IR_ATOMIC_ADD ? ir_number(b, type, 1) : ir_cast(b, type, thread), *at = ir_int(b, kind);
      ir_values args = kind == IR_ATOMIC_CAS ? IR_VALUES(cells, at, ir_number(b, type, 63), ir_number(b, type, 7))
                                             : IR_VALUES(cells, at, x);
      ir_value *seen = ir_add_result(b, ir_add(b, IR_ATOMIC, args, (ir_attr){.kind = kind}), type, IR_NONE);
      ir_store(b, old, IR_VALUES(ir_binary(b, IR_ADD, thread, ir_int(b, 64 * kind))), seen, 0);
    }
  }
  return ir_finish(b, IR_NONE);
}

typedef LIST(ir_word) words;
typedef LIST(ir_kernel) kernel_list;

static words edge_values(job *j, ir_type type) {
  static const double reals[] = {0,      0.5,     1,     1.5,   2.5,     3,       0.1,        7.25,     87.5,
                                 100,    127.5,   255.5, 65536, 0x1p31,  0x1p32,  0x1p63,     0x1p64,   1e-40,
                                 1e-310, FLT_MIN, 700,   1e-3,  FLT_MAX, DBL_MAX, 2147483520, INFINITY, NAN};
  static const uint64_t integers[] = {
      0, 1, 2, 3, 7, 8, 31, 33, 64, 100, 0x5555555555555555, 0x1000001, 0x8000008000000001};
  words values = {0};
  for (int sign = 1; sign >= -1; sign -= 2) {
    for (size_t i = 0; i < COUNT_OF(reals) && ir_is_float(type); i++)
      PUSH(j, values, ir_word_of_float(type, sign * reals[i]));
    for (size_t i = 0; i < COUNT_OF(integers) && !ir_is_float(type); i++)
      PUSH(j, values, ir_word_of_bits(type, (uint64_t)sign * integers[i]));
  }
  PUSH(j, values, ir_word_lowest(type));
  PUSH(j, values, ir_word_highest(type));
  PUSH(j, values, ir_word_of_bits(type, ir_word_highest(type).u - 1));
  return values;
}

// In units of the last place. OpenCL's standard allows its math functions 16.
static double tolerance(const emitted_target *t, ir_op op) {
  if (op < IR_RSQRT) return 0;
  return t->options.language == EMIT_OPENCL ? 16 : 4;
}

static bool agrees(ir_type type, ir_word got, ir_word wanted, double places) {
  if (got.u == wanted.u || !ir_is_float(type)) return got.u == wanted.u;
  double a = ir_word_float(type, got), b = ir_word_float(type, wanted);
  if (isnan(a) || isnan(b)) return isnan(a) && isnan(b);
  return places > 0 && !signbit(a) == !signbit(b) && isinf(a) == isinf(b) && (double)llabs(got.i - wanted.i) <= places;
}

static bool is_subnormal(ir_type type, ir_word x) { return type == IR_F32 && fpclassify(x.f32) == FP_SUBNORMAL; }

// Vulkan lets a device that does not promise to keep subnormals take one for zero at any step, so such an operand has
// no one right result.
static bool may_be_flushed(ir_type type, op_use use, const ir_word *args, ir_word got, ir_word wanted) {
  for (int i = 0; i < ir_ops[use.op].arity; i++)
    if (is_subnormal(type, args[i])) return true;
  return is_subnormal(use.result, wanted) && got.f32 == 0;
}

static int wrong_uses;

static void compare_use(emitted_target *t, ir_type type, op_use use, const void *in, const void *out, int64_t n) {
  for (int64_t i = 0; i < n; i++) {
    ir_word args[3];
    for (int k = 0; k < 3; k++)
      args[k] = use.operands[k] == CONSTANT ? use.constant : ir_word_load(type, in, use.operands[k] * n + i);
    ir_word taken[3] = {use.op == IR_SELECT ? ir_eval(IR_CAST, IR_BOOL, type, args) : args[0], args[1], args[2]};
    ir_word wanted = ir_eval(use.op, use.result, type, taken), got = ir_word_load(use.result, out, i);
    if (engine_device(t->engine)->flushes_f32 && may_be_flushed(type, use, args, got, wanted)) continue;
    if (agrees(use.result, got, wanted, tolerance(t, use.op))) continue;
    char shown[4][NUMBER_TEXT];
    ir_word_format(shown[0], type, args[0]);
    ir_word_format(shown[1], type, args[1]);
    ir_word_format(shown[2], use.result, got);
    ir_word_format(shown[3], use.result, wanted);
    print_error("%s: %s of the %s %s (and %s; operands %d and %d) gave the %s %s, not %s\n", t->name,
                ir_ops[use.op].name, ir_type_name(type), shown[0], shown[1], use.operands[0], use.operands[1],
                ir_type_name(use.result), shown[2], shown[3]);
    wrong_uses++;
    return;
  }
}

static void check_uses(emitted_target *t, device_kernel *kernel, ir_type type, op_uses uses) {
  job *j = t->job;
  words values = edge_values(j, type);
  // Special uses read only the first input.
  int64_t n = (int64_t)values.count * (uses.items[0].operands[1] == 1 ? values.count : 3);
  emitted_arg args[2 + IR_TYPE_COUNT] = {{.scalar = n}};
  for (int i = 0; i <= IR_TYPE_COUNT; i++) {
    size_t bytes = (size_t)(i ? n * uses.count * ir_type_size(i - 1) : 3 * n * ir_type_size(type));
    args[1 + i] = (emitted_arg){.memory = job_alloc(j, bytes, 1), .bytes = bytes};
  }
  for (int64_t i = 0; i < n; i++) {
    ir_word_store(type, args[1].memory, i, values.items[i % values.count]);
    ir_word_store(type, args[1].memory, n + i, values.items[i / values.count]);
    ir_word_store(type, args[1].memory, 2 * n + i, values.items[(i * 7 + i / values.count) % values.count]);
  }
  assert_int_equal(emitted_run(t, kernel, 1, args, COUNT_OF(args), NULL), 0);
  for (int k = 0; k < uses.count; k++) {
    ir_type result = uses.items[k].result;
    compare_use(t, type, uses.items[k], args[1].memory, (char *)args[2 + result].memory + k * n * ir_type_size(result),
                n);
  }
}

// Two for each type: one whose vectors have 32-bit lanes, which may be empty, and one with 64.
static kernel_list all_ops_kernels(job *j) {
  kernel_list kernels = {0};
  for (int k = 0; k < 2 * IR_TYPE_COUNT; k++)
    PUSH(j, kernels,
         ((ir_kernel){job_format(j, "ops%d", k), ops_kernel(j, k / 2, ops_of_type(j, k / 2, k % 2)),
                      .block = {1, 1, 1}}));
  return kernels;
}

static void check_operations(emitted_target *t) {
  kernel_list kernels = all_ops_kernels(t->job);
  device_kernel **built = emitted_build(t, &t->options, kernels.items, kernels.count);
  for (int k = 0; k < kernels.count; k++) {
    op_uses uses = ops_of_type(t->job, k / 2, k % 2);
    if (uses.count) check_uses(t, built[k], k / 2, uses);
  }
}

static void operations_have_the_languages_meaning(void **state) {
  (void)state;
  wrong_uses = 0;
  for_each_target(false, check_operations);
  assert_int_equal(wrong_uses, 0);
}

enum { VARIANTS = 9 };

// Compiling takes the time, so each type gets equal operands and one of the constants.
// HONE_ALL_CONSTANTS asks for them all.
static void check_special_operands(emitted_target *t) {
  job *j = t->job;
  int variants = getenv("HONE_ALL_CONSTANTS") ? VARIANTS : 2;
  kernel_list kernels = {0};
  op_uses *uses = NEW_ARRAY(j, op_uses, IR_TYPE_COUNT * variants);
  for (int k = 0; k < IR_TYPE_COUNT * variants; k++) {
    ir_type type = k / variants;
    int turn = k % variants, variant = turn ? 1 + ((int)type + 3 * turn) % (VARIANTS - 1) : 0;
    uses[k] = special_uses(j, type, ops_of_type(j, type, ir_type_size(type) > 4), variant);
    PUSH(j, kernels, ((ir_kernel){NULL, ops_kernel(j, type, uses[k]), .block = {1, 1, 1}}));
  }
  device_kernel **built = emitted_build(t, &t->options, kernels.items, kernels.count);
  for (int k = 0; k < kernels.count; k++) check_uses(t, built[k], k / variants, uses[k]);
}

static void equal_and_constant_operands_change_nothing(void **state) {
  (void)state;
  wrong_uses = 0;
  for_each_target(false, check_special_operands);
  assert_int_equal(wrong_uses, 0);
}

// Two for each type of number: on a buffer, and on a shared array.
static kernel_list all_atomics_kernels(job *j, bool split) {
  kernel_list kernels = {0};
  for (int k = 2; k < 2 * IR_TYPE_COUNT; k++) {
    ir_kernel kernel = {job_format(j, "atomics%d", k), atomics_kernel(j, k / 2, k % 2), .block = {64, 1, 1}};
    if (split) kernel.function = split_barriers(j, kernel.function, kernel.block, (int[3]){0}, (position){0});
    PUSH(j, kernels, kernel);
  }
  return kernels;
}

static int number_at(ir_type type, const void *array, int index) {
  return (int)ir_word_float(type, ir_word_load(type, array, index));
}

static void check_atomics(emitted_target *t) {
  kernel_list kernels = all_atomics_kernels(t->job, engine_device(t->engine)->kind == DEVICE_CPU);
  device_kernel **built = emitted_build(t, &t->options, kernels.items, kernels.count);
  for (int k = 0; k < kernels.count; k++) {
    ir_type type = IR_I8 + k / 2;
    uint64_t cells[5] = {0}, old[5 * 64] = {0};
    for (int kind = 0; kind < 5; kind++)
      ir_word_store(type, cells, kind, ir_word_of_float(type, kind == IR_ATOMIC_MAX ? 5 : 63));
    emitted_arg args[] = {{0, cells, sizeof cells}, {0, old, sizeof old}};
    assert_int_equal(emitted_run(t, built[k], 64, args, 2, NULL), 0);
    int sums[5] = {0};
    for (int i = 0; i < 5 * 64; i++) sums[i / 64] += number_at(type, old, i);
    assert_int_equal(number_at(type, cells, IR_ATOMIC_ADD), 127);
    assert_int_equal(sums[IR_ATOMIC_ADD], 64 * 63 + 63 * 32);
    assert_int_equal(number_at(type, cells, IR_ATOMIC_MIN), 0);
    assert_int_equal(number_at(type, cells, IR_ATOMIC_MAX), 63);
    assert_int_equal(sums[IR_ATOMIC_EXCHANGE] + number_at(type, cells, IR_ATOMIC_EXCHANGE), 63 + 63 * 32);
    assert_int_equal(number_at(type, cells, IR_ATOMIC_CAS), 7);
    assert_int_equal(sums[IR_ATOMIC_CAS], 63 + 63 * 7);
  }
}

static void atomics_lose_no_update(void **state) {
  (void)state;
  for_each_target(false, check_atomics);
}

// Takes four elements a thread. Each thread that passes its guarded check reverses them, with wide accesses, and adds
// what its neighbour in the subgroup has and who failed; all meet at a vote.
static ir_function *teamwork_kernel(job *j, bool subgroups) {
  ir_builder *b = begin_kernel(j);
  ir_value *thread = b->region->params.items[0], *data = buffer_param(b, IR_I64);
  ir_value *at = ir_binary(b, IR_MUL, thread, ir_int(b, 4));
  ir_node *load = ir_add(b, IR_LOAD, IR_VALUES(data, at), (ir_attr){0});
  for (int i = 0; i < 4; i++) ir_add_result(b, load, IR_I64, IR_NONE);
  ir_open_branch(b);
  ir_add(b, IR_CHECK, IR_VALUES(ir_binary(b, IR_NE, thread, ir_int(b, 5)), at), (ir_attr){.word.u = 9, .text = "{}"});
  ir_values guarded = ir_guard(b, ir_close(b, IR_VALUES(ir_result(load, 3))));
  ir_value *failed = ir_unary(b, IR_NOT, guarded.items[0]), *second = ir_result(load, 2), *third = ir_result(load, 1);
  ir_value *vote = ir_add_result(b, ir_add(b, IR_VOTE, IR_VALUES(failed), (ir_attr){0}), IR_BOOL, IR_NONE);
  if (subgroups) {
    ir_value *lane = ir_cast(b, IR_I32, ir_binary(b, IR_XOR, thread, ir_int(b, 1)));
    second = ir_add_result(b, ir_add(b, IR_SHUFFLE, IR_VALUES(second, lane), (ir_attr){0}), IR_I64, IR_NONE);
    third =
        ir_cast(b, IR_I64, ir_add_result(b, ir_add(b, IR_BALLOT, IR_VALUES(failed), (ir_attr){0}), IR_U64, IR_NONE));
    ir_add(b, IR_FENCE, IR_NONE, (ir_attr){0});
  }
  ir_add(b, IR_STORE, IR_VALUES(data, at, guarded.items[1], second, third, ir_cast(b, IR_I64, vote)), (ir_attr){0});
  return ir_finish(b, IR_NONE);
}

static void check_teamwork(emitted_target *t) {
  const device_info *info = engine_device(t->engine);
  ir_kernel kernel = {NULL, teamwork_kernel(t->job, info->nvidia), .block = {32, 1, 1}};
  if (info->kind == DEVICE_CPU)
    kernel.function = split_barriers(t->job, kernel.function, kernel.block, (int[3]){0}, (position){0});
  int64_t data[4 * 32], before[4 * 32], reported = 0;
  for (int64_t i = 0; i < 4 * 32; i++) data[i] = before[i] = i << 33 | i;
  device_kernel *built = emitted_build(t, &t->options, &kernel, 1)[0];
  assert_int_equal(emitted_run(t, built, 32, &(emitted_arg){0, data, sizeof data}, 1, &reported), 9);
  assert_int_equal(reported, 20);
  for (int i = 0; i < 32 && info->kind != DEVICE_CPU; i++) {
    assert_int_equal(data[4 * i], i == 5 ? 0 : before[4 * i + 3]);
    assert_int_equal(data[4 * i + 1], before[4 * (i ^ info->nvidia) + 2]);
    assert_int_equal(data[4 * i + 2], info->nvidia ? 1 << 5 : before[4 * i + 1]);
    assert_int_equal(data[4 * i + 3], 1);
  }
}

static void a_failed_thread_still_meets_the_others(void **state) {
  (void)state;
  for_each_target(false, check_teamwork);
}

static void compile_cuda(job *j, void *architecture) {
  kernel_list kernels = all_ops_kernels(j), atomics = all_atomics_kernels(j, false);
  for (int i = 0; i < atomics.count; i++) PUSH(j, kernels, atomics.items[i]);
  PUSH(j, kernels, ((ir_kernel){"teamwork", teamwork_kernel(j, true), .block = {32, 1, 1}}));
  emit_options options = {.language = EMIT_CUDA, .exact = *(int *)architecture < 80};
  device_binary binary = {0};
  if (!nvrtc_compile(emit_module(j, kernels.items, kernels.count, &options), *(int *)architecture, &binary, j->why))
    job_stop(j);
  assert_true(binary.size > 0);
  mem_free(binary.bytes);
}

static void cuda_compiles(void **state) {
  (void)state;
  failure why = {0};
  if (!nvrtc_version(0, &why)) {
    print_message("skipped: %s\n", why.text);
    skip();
  }
  for (int architecture = 90; architecture >= (getenv("HONE_SLOW") ? 75 : 90); architecture -= 15) {
    arena memory = {0};
    job_run(&memory, &why, compile_cuda, &architecture);
    arena_free(&memory);
    if (why.kind) fail_msg("%s", why.text);
  }
}

int main(int count, char **names) {
  if (count > 1) cmocka_set_test_filter(names[1]);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(operations_have_the_languages_meaning),
      cmocka_unit_test(equal_and_constant_operands_change_nothing),
      cmocka_unit_test(atomics_lose_no_update),
      cmocka_unit_test(a_failed_thread_still_meets_the_others),
      cmocka_unit_test(cuda_compiles),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
