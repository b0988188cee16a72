// Items, BLAS, maps, kernels and borrowed memory.
#include <float.h>
#include <math.h>
#include <string.h>

#include "api/dlpack.h"
#include "support/api.h"

TEST(items_are_read_replaced_and_sliced) {
  hone_value x = hone_set(FLOATS(1, 2, 3), 1, hone_f32(ctx, 9));
  assert_floats(hone_get(hone_share(x), 1), 9);
  assert_floats(hone_slice(hone_share(x), 1, 3), 9, 3);
  assert_fails(hone_get(hone_share(x), 3), HONE_ERROR_RUN, "index 3");
  assert_fails(hone_set(hone_share(x), -1, hone_f32(ctx, 0)), HONE_ERROR_RUN, "index -1");
  assert_fails(hone_set(hone_share(x), 0, hone_i32(ctx, 0)), HONE_ERROR_REFUSED, "not i32");
  assert_fails(hone_slice(x, 2, 4), HONE_ERROR_RUN, "4");
  assert_fails(hone_get(hone_f32(ctx, 1), 0), HONE_ERROR_REFUSED, "needs an array");
  hone_value m = hone_set(ramp(2, 2), 0, FLOATS(7, 8));
  assert_floats(hone_get(hone_share(m), 1), 2, 3);
  assert_fails(hone_set(hone_share(m), 0, FLOATS(1)), HONE_ERROR_RUN, "size");
  assert_floats(m, 7, 8, 2, 3);
}

TEST(pushes_are_amortised_and_move_in_bulk) {
  enum { COUNT = 100000 };
  static int32_t found[COUNT];
  hone_stats before = hone_get_stats(ctx);
  hone_value x = hone_from(ctx, HONE_I32, 1, (int64_t[]){0}, NULL);
  for (int i = 0; i < COUNT; i++) {
    x = hone_push(x, hone_i32(ctx, i));
    if (i % 25000 == 100) x = hone_start(x);
  }
  assert_ok(hone_read(x, found, sizeof found));
  for (int i = 0; i < COUNT; i++) assert_int_equal(found[i], i);
  hone_stats after = hone_get_stats(ctx);
  assert_in_range(after.allocations - before.allocations, 0, 20);
  assert_in_range(after.uploads - before.uploads, 0, 4);
  assert_int_equal(after.copies + after.launches, before.copies + before.launches);
}

TEST(reserved_room_is_used) {
  hone_value x = hone_reserve(FLOATS(1), 5000);
  uint64_t in_use = memory_in_use(ctx);
  for (int i = 1; i < 5000; i++) x = hone_push(x, hone_f32(ctx, 1));
  x = hone_wait(x);
  assert_int_equal(memory_in_use(ctx), in_use);
  assert_floats(hone_asum(x), 5000);
  assert_fails(hone_reserve(FLOATS(1), -1), HONE_ERROR_REFUSED, "-1");
}

TEST(pushes_take_rows_structs_and_pending_items) {
  hone_value old = ramp(1, 2), m = hone_push(hone_share(old), FLOATS(5, 6));
  assert_floats(hone_push(hone_push(m, ramp(2, 0)), FLOATS(7, 8)), 0, 1, 5, 6, 0, 1, 7, 8);
  assert_fails(hone_push(hone_share(old), FLOATS(1)), HONE_ERROR_RUN, "axis 1");
  assert_floats(old, 0, 1);
  hone_value x = FLOATS(1, -2);
  hone_value total = hone_asum(hone_share(x));
  assert_floats(hone_push(x, total), 1, -2, 3);
  hone_value pairs = hone_zip(ctx, NULL, 2, (hone_value[]){FLOATS(1), FLOATS(2)});
  pairs = hone_push(pairs, hone_tuple(ctx, 2, (hone_value[]){hone_f32(ctx, 3), hone_f32(ctx, 4)}));
  assert_floats(hone_member(pairs, 1), 2, 4);
}

TEST(equality_compares_shapes_and_elements) {
  assert_true(number(hone_equal(FLOATS(1, 0.0F), FLOATS(1, -0.0F))));
  assert_false(number(hone_equal(FLOATS(1, 2), FLOATS(1, 3))));
  assert_false(number(hone_equal(FLOATS(1, 2), FLOATS(1))));
  assert_false(number(hone_equal(FLOATS(NAN), FLOATS(NAN))));
  assert_false(number(hone_equal(ramp(2, 3), ramp(3, 2))));
  assert_true(number(hone_equal(ramp(2, 3), ramp(2, 3))));
  hone_value pair = hone_tuple(ctx, 2, (hone_value[]){hone_i32(ctx, 1), hone_bool(ctx, true)});
  assert_true(number(hone_equal(hone_share(pair), hone_share(pair))));
  assert_fails(hone_equal(pair, FLOATS(1)), HONE_ERROR_REFUSED, "cannot compare");
}

TEST(blas_level_one) {
  hone_value x = FLOATS(3, -4), y = FLOATS(1, 2);
  assert_floats(hone_axpy(hone_f32(ctx, 2), hone_share(x), hone_scal(hone_f32(ctx, 10), hone_share(y))), 16, 12);
  assert_floats(hone_dot(hone_share(x), hone_copy(hone_share(y))), -5);
  assert_true(number(hone_iamax(FLOATS(1, -7, 7))) == 1);
  assert_ok(hone_swap(&x, &y));
  assert_ok(hone_rot(&x, &y, hone_f32(ctx, 2), hone_f32(ctx, 3)));
  assert_floats(x, 11, -8);
  assert_floats(y, 3, -14);
  assert_true(number(hone_asum(DOUBLES(1e100, -1e100))) == 2e100);
  assert_fails(hone_scal(hone_f64(ctx, 1), FLOATS(1)), HONE_ERROR_REFUSED, "cannot mix");
  assert_fails(hone_asum(VECTOR(HONE_I32, int32_t, 1)), HONE_ERROR_REFUSED, "f32 or f64 vector");
  x = FLOATS(1);
  y = FLOATS(1, 2);
  assert_int_equal(hone_swap(&x, &y), HONE_ERROR_RUN);
  assert_error(HONE_ERROR_RUN, "size");
}

TEST(the_norm_neither_overflows_nor_underflows) {
  for (int exponent = -149; exponent <= 125; exponent++) {
    double found = number(hone_nrm2(FLOATS(ldexpf(3, exponent), 0, ldexpf(-4, exponent))));
    assert_true(fabs(found / ldexp(5, exponent) - 1) < 4 * FLT_EPSILON);
  }
  for (int exponent = -1074; exponent <= 1021; exponent++) {
    double found = number(hone_nrm2(DOUBLES(ldexp(3, exponent), 0, ldexp(-4, exponent))));
    assert_true(fabs(found / ldexp(5, exponent) - 1) < 4 * DBL_EPSILON);
  }
  assert_floats(hone_nrm2(FLOATS(0, 0)), 0);
  assert_floats(hone_nrm2(ramp(0, 0)), 0);
  assert_floats(hone_nrm2(FLOATS(1, -INFINITY)), INFINITY);
  assert_true(isnan(number(hone_nrm2(FLOATS(NAN, 1e30F)))) && isnan(number(hone_nrm2(FLOATS(NAN, 1)))));
}

TEST(maps_see_the_index_and_context) {
  hone_value context[] = {FLOATS(10, 100), hone_f32(ctx, 1)};
  assert_floats(hone_map_indexed("(v, i, w, b) => v * w[i % len(w)] + b", ramp(2, 2), 2, context), 1, 101, 21, 301);
  assert_fails(hone_map_indexed("(v, i) => iota(2)", ramp(2, 0), 0, NULL), HONE_ERROR_REFUSED, "an element");
}

TEST(the_unsafe_map_takes_device_code) {
  const char *names[] = {"table", "bias"};
  hone_value context[] = {ramp(2, 2), hone_f32(ctx, 100)};
  hone_value mapped = hone_unsafe_map("x * table[n - 1 - i] + bias", HONE_F32, FLOATS(1, 2, 3, 4), 2, names, context);
  if (device_is("ref")) {
    assert_fails(mapped, HONE_ERROR_REFUSED, "ref");
    return;
  }
  assert_floats(hone_scal(hone_f32(ctx, 2), mapped), 206, 208, 206, 200);
  assert_fails(hone_unsafe_map("x", HONE_F32, FLOATS(1), 1, (const char *[]){"i"}, (hone_value[]){FLOATS(1)}),
               HONE_ERROR_REFUSED, "identifier");
  assert_true(hone_failed(hone_wait(hone_unsafe_map("x + undeclared", HONE_F32, FLOATS(1), 0, NULL, NULL))));
  assert_non_null(strstr(hone_error(ctx), "undeclared"));
}

TEST(kernels_launch_with_a_grid_and_a_block) {
  assert_ok(hone_load(ctx, "kernel flip(from: f32[n], to: mut f32[n], blocks: mut i32[1], a: f32) {\n"
                           "  shared tile: f32[2];\n"
                           "  superstep { tile[thread.x] = from[global.x]; }\n"
                           "  to[global.x] = a * tile[1 - thread.x];\n"
                           "  if thread.x == 0 { atomic_add(blocks[0], 1); }\n"
                           "}\n"
                           "kernel mark(m: mut f32[h, w]) { m[global.y, global.x] = f32(block.y); }"));
  hone_value x = ramp(4, 0), args[] = {hone_share(x), x, VECTOR(HONE_I32, int32_t, 0), hone_f32(ctx, 2)}, changed[2];
  assert_ok(hone_unpack(hone_launch(ctx, "flip", (int64_t[]){2, 1, 1}, (int64_t[]){2, 1, 1}, 4, args), 2, changed));
  assert_floats(changed[0], 2, 0, 6, 4);
  assert_true(number(hone_get(changed[1], 0)) == 2);
  const int64_t grid[] = {1, 2, 1}, block[] = {2, 1, 1};
  assert_floats(hone_launch(ctx, "mark", grid, block, 1, (hone_value[]){ramp(2, 2)}), 0, 0, 1, 1);
  assert_fails(hone_launch(ctx, "mark", grid, block, 1, (hone_value[]){ramp(1, 2)}), HONE_ERROR_RUN, "bounds");
  assert_fails(hone_launch(ctx, "mark", grid, block, 0, NULL), HONE_ERROR_REFUSED, "takes 1");
  assert_fails(hone_launch(ctx, "sum", grid, block, 0, NULL), HONE_ERROR_REFUSED, "no kernel");
}

static int releases;

static void count_release(void *data) {
  (void)data;
  releases += hone_set_exact(ctx, false) == HONE_OK; // an owner may use the context
}

TEST(wrapped_memory_is_neither_copied_nor_written) {
  float data[] = {0, 1, 2, 3};
  releases = 0;
  uint64_t uploads = hone_get_stats(ctx).uploads, in_use = memory_in_use(ctx);
  hone_value x = hone_wrap(ctx, HONE_F32, 1, (int64_t[]){3}, data + 1, count_release, NULL);
  assert_floats(hone_share(x), 1, 2, 3);
  assert_true(hone_get_stats(ctx).uploads == uploads && memory_in_use(ctx) == in_use && !releases);
  assert_floats(hone_scal(hone_f32(ctx, 2), hone_set(x, 0, hone_f32(ctx, 5))), 10, 4, 6);
  assert_true(data[1] == 1 && data[2] == 2 && releases == 1);

  x = hone_wait(
      hone_scal(hone_f32(ctx, 2), hone_adopt(ctx, HONE_F32, 1, (int64_t[]){3}, data + 1, count_release, NULL)));
  if (device_is("cpu")) assert_true(data[2] == 4 && releases == 1);
  assert_floats(hone_push(x, hone_f32(ctx, 8)), 2, 4, 6, 8);
  assert_fails(hone_wrap(ctx, HONE_F32, 9, NULL, data, count_release, NULL), HONE_ERROR_REFUSED, "rank");
  assert_int_equal(releases, 3);
}

static void count_deletion(struct DLManagedTensor *tensor) { count_release(tensor); }

TEST(dlpack_tensors_come_in_with_any_strides) {
  float data[] = {0, 1, 2, 3, 4, 5};
  int64_t shape[] = {3, 2}, strides[] = {-1, 3};
  struct DLManagedTensor t = {{data, DLPACK_CPU, 0, 2, DLPACK_FLOAT, 32, 1, shape, NULL, 0}, NULL, count_deletion};
  releases = 0;
  assert_floats(hone_from_dlpack(ctx, &t), 0, 1, 2, 3, 4, 5);
  t.tensor.strides = strides;
  t.tensor.byte_offset = 2 * sizeof(float);
  assert_floats(hone_from_dlpack(ctx, &t), 2, 5, 1, 4, 0, 3);
  t.tensor.rank = 0;
  assert_floats(hone_from_dlpack(ctx, &t), 2);
  t.tensor.bits = 128;
  assert_fails(hone_from_dlpack(ctx, &t), HONE_ERROR_REFUSED, "128 bits");
  t.tensor.device_type = DLPACK_CUDA;
  t.tensor.device_id = 99;
  assert_fails(hone_from_dlpack(ctx, &t), HONE_ERROR_REFUSED, "cannot reach");
  assert_int_equal(releases, 5);
  assert_fails(hone_from_dlpack_versioned(ctx, &(struct DLManagedTensorVersioned){.major = 2}), HONE_ERROR_REFUSED,
               "version");
}

TEST(dlpack_tensors_go_out_and_outlive_their_context) {
  hone_value m = ramp(2, 3);
  hone_stats before = hone_get_stats(ctx);
  struct DLManagedTensorVersioned *t = hone_to_dlpack_versioned(m);
  assert_true(t->major == 1 && t->tensor.rank == 2 && t->tensor.strides[0] == 3 && t->tensor.shape[1] == 3);
  m = hone_from_dlpack_versioned(ctx, t);
  hone_stats after = hone_get_stats(ctx);
  if (!device_is("opencl") && !device_is("vulkan")) assert_memory_equal(&after, &before, sizeof after);
  assert_floats(m, 0, 1, 2, 3, 4, 5);
  assert_floats(hone_from_dlpack(ctx, hone_to_dlpack(hone_f32(ctx, 7))), 7);

  hone_ctx *other = hone_open(device_name);
  hone_value kept = hone_from(other, HONE_F32, 1, (int64_t[]){2}, (float[]){1, 2});
  struct DLManagedTensor *late = hone_to_dlpack(hone_share(kept));
  if (late->tensor.device_type == DLPACK_CPU) ((float *)late->tensor.data)[0] = 9;
  assert_floats(kept, 1, 2);
  hone_close(other);
  assert_floats(hone_get(hone_from_dlpack(ctx, late), 1), 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      COSTLY_TEST(items_are_read_replaced_and_sliced),
      DEVICE_TEST(pushes_are_amortised_and_move_in_bulk),
      COSTLY_TEST(reserved_room_is_used),
      COSTLY_TEST(pushes_take_rows_structs_and_pending_items),
      COSTLY_TEST(equality_compares_shapes_and_elements),
      COSTLY_TEST(blas_level_one),
      COSTLY_TEST(the_norm_neither_overflows_nor_underflows),
      COSTLY_TEST(maps_see_the_index_and_context),
      DEVICE_TEST(the_unsafe_map_takes_device_code),
      COSTLY_TEST(kernels_launch_with_a_grid_and_a_block),
      DEVICE_TEST(wrapped_memory_is_neither_copied_nor_written),
      COSTLY_TEST(dlpack_tensors_come_in_with_any_strides),
      DEVICE_TEST(dlpack_tensors_go_out_and_outlive_their_context),
  };
  return run_on_devices(tests, sizeof tests / sizeof *tests);
}
