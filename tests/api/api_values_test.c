// Contexts, handles, errors, types and members: the parts of the API that need next to no kernels.
#include <stdlib.h>
#include <string.h>

#include "support/api.h"

#include "aot/bundle.h"

TEST(every_type_round_trips) {
  const uint8_t bytes[48] = {1, 0, 0, 0, 1, 1, 0, 1, 0, 1};
  for (hone_dtype dtype = HONE_BOOL; dtype <= HONE_BF16; dtype++)
    for (int rank = 0; rank <= HONE_MAX_RANK; rank++) {
      int64_t shape[] = {2, 1, 3, 1, 1, 1, 1, 1}, found[HONE_MAX_RANK];
      hone_value v = hone_wait(hone_from(ctx, dtype, rank, shape, bytes));
      assert_int_equal(hone_type_of(v)->dtype, dtype);
      assert_int_equal(hone_type_of(v)->rank, rank);
      assert_ok(hone_shape(v, found));
      for (int axis = 0; axis < HONE_MAX_RANK; axis++) assert_int_equal(found[axis], axis < rank ? shape[axis] : 0);
      uint8_t back[48];
      size_t size = hone_dtype_size(dtype) * (rank > 2 ? 6 : rank ? 2 : 1);
      assert_ok(hone_read(v, back, size));
      assert_memory_equal(back, bytes, size);
    }
  assert_ok(hone_read(hone_from(ctx, HONE_F32, 2, (int64_t[]){0, 5}, NULL), NULL, 0));
  assert_true(number(hone_get(VECTOR(HONE_BOOL, uint8_t, 0, 7), 1)) == 1);
  assert_string_equal(hone_dtype_name(HONE_U16), "u16");
}

TEST(wrong_data_is_refused) {
  float one = 1;
  assert_fails(hone_from(ctx, (hone_dtype)99, 0, NULL, &one), HONE_ERROR_REFUSED, "no element type");
  assert_fails(hone_from(ctx, HONE_F32, 9, (int64_t[]){1, 1, 1, 1, 1, 1, 1, 1, 1}, &one), HONE_ERROR_REFUSED, "rank");
  // A caller that has room for four sizes is not overrun.
  hone_value many = hone_from(ctx, HONE_F32, 5, (int64_t[]){1, 1, 1, 1, 1}, &one);
  int64_t four[4];
  assert_int_equal((hone_shape)(many, four), HONE_ERROR_REFUSED);
  assert_non_null(strstr(hone_error(ctx), "more axes"));
  hone_drop(many);
  assert_fails(hone_from(ctx, HONE_F32, 1, NULL, &one), HONE_ERROR_REFUSED, "shape is NULL");
  assert_fails(hone_from(ctx, HONE_F32, 1, (int64_t[]){-1}, &one), HONE_ERROR_REFUSED, "-1");
  assert_fails(hone_from(ctx, HONE_F32, 2, (int64_t[]){1LL << 40, 1LL << 40}, &one), HONE_ERROR_REFUSED, "2^48");
  assert_fails(hone_from(ctx, HONE_F32, 1, (int64_t[]){1}, NULL), HONE_ERROR_REFUSED, "NULL");
  assert_int_equal(hone_read(FLOATS(1, 2), &one, sizeof one), HONE_ERROR_REFUSED);
  assert_error(HONE_ERROR_REFUSED, "has 8");
  assert_fails(hone_call(ctx, NULL, 0, NULL), HONE_ERROR_REFUSED, "NULL");
  assert_fails(hone_call(ctx, "sum", 1, NULL), HONE_ERROR_REFUSED, "NULL");
  assert_fails(hone_call(NULL, "() => 1", 0, NULL), HONE_ERROR_REFUSED, "context is NULL");
  assert_fails(hone_apply("no_such_function", FLOATS(1)), HONE_ERROR_REFUSED, "no_such_function");
}

TEST(a_consumed_handle_is_an_error) {
  hone_value x = FLOATS(1, 2), kept = hone_share(x);
  hone_drop(x);
  hone_value reuser = FLOATS(3, 4); // takes the same slot
  assert_true(hone_failed(x));
  assert_null(hone_error(ctx));
  hone_value other = FLOATS(5, 6);
  assert_fails(hone_apply("dot", x, other), HONE_ERROR_REFUSED, "consumed");
  assert_true(hone_failed(other));
  hone_drop(x);
  assert_error(HONE_ERROR_REFUSED, "consumed");
  assert_int_equal(hone_len(x), -1);
  assert_error(HONE_ERROR_REFUSED, "consumed");
  assert_floats(kept, 1, 2);
  assert_fails(hone_apply("dot", reuser, reuser), HONE_ERROR_REFUSED, "consumed");
  assert_fails((hone_value){0}, HONE_ERROR_REFUSED, "zeroed");
  assert_fails(((hone_value){123456, 7, 8}), HONE_ERROR_REFUSED, "not made by Hone");
}

TEST(a_failed_value_flows_and_the_first_message_stays) {
  hone_value bad = hone_apply("x => x +", FLOATS(1));
  hone_value later = hone_apply("dot", hone_share(bad), hone_get(FLOATS(1), 5));
  float result;
  assert_int_equal(hone_read(later, &result, sizeof result), HONE_ERROR_REFUSED);
  assert_error(HONE_ERROR_REFUSED, "x => x +");
  assert_null(hone_error(ctx));
  assert_fails(bad, HONE_ERROR_REFUSED, "failed");
}

TEST(contexts_keep_apart) {
  hone_ctx *other = hone_open("ref");
  hone_value foreign = hone_f32(other, 1), stale = hone_f32(other, 2);
  assert_fails(hone_apply("max", hone_f32(ctx, 1), foreign), HONE_ERROR_REFUSED, "another context");
  assert_true(hone_failed(foreign));
  assert_int_not_equal(hone_load(other, "fn"), HONE_OK);
  assert_null(hone_error(ctx));
  assert_non_null(hone_error(other));
  hone_close(other);
  assert_fails(stale, HONE_ERROR_REFUSED, "closed");
  assert_fails(hone_f32(other, 1), HONE_ERROR_REFUSED, "closed");
  hone_close(other);
  hone_close(NULL);
}

TEST(a_context_that_cannot_open_holds_its_error) {
  hone_ctx *broken = hone_open("abacus");
  assert_non_null(strstr(hone_error(broken), "abacus"));
  assert_null(hone_error(broken));
  float result;
  assert_int_not_equal(hone_read(hone_apply("abs", hone_f32(broken, 1)), &result, sizeof result), HONE_OK);
  assert_non_null(strstr(hone_error(broken), "abacus"));
  hone_close(broken);
}

TEST(handles_die_with_their_context_when_its_place_is_reused) {
  hone_ctx *first = hone_open("ref"), *again = NULL;
  hone_value stale = hone_f32(first, 1);
  hone_close(first);
  while ((again = hone_open("ref")) != first) hone_close(again);
  hone_value fresh = hone_f32(again, 2);
  assert_true(hone_failed(hone_share(stale)));
  assert_non_null(strstr(hone_error(again), "closed"));
  assert_true(number(fresh) == 2);
  hone_close(again);
}

TEST(loading_adds_and_hides) {
  assert_ok(hone_load(ctx, "fn base() -> i64 { return 1; }"));
  assert_ok(hone_load(ctx, "fn above() -> i64 { return base() + 10; }"));
  assert_true(number(hone_call(ctx, "base", 0, NULL)) == 1);
  assert_ok(hone_load(ctx, "fn base() -> i64 { return 2; }"));
  assert_true(number(hone_call(ctx, "() => base() + above()", 0, NULL)) == 13);
  assert_int_equal(hone_load_named(ctx, "mine.hone", "fn fine() -> i64 { return 1; }\nfn f() -> i64 { return y; }"),
                   HONE_ERROR_REFUSED);
  assert_error(HONE_ERROR_REFUSED, "mine.hone:2:");
  assert_int_equal(hone_error_line(), 2);
  assert_true(hone_has_function(ctx, "above"));
  assert_false(hone_has_function(ctx, "fine") || hone_has_function(ctx, "sum"));
  assert_int_equal(hone_load_file(ctx, "no/such.hone"), HONE_ERROR_REFUSED);
  assert_error(HONE_ERROR_REFUSED, "no/such.hone");
}

static void write_bundle(job *j, void *data) {
  text *out = data;
  out->job = j;
  lang_file files[] = {{"a/main.hone", "import \"part.hone\"; fn built() -> i64 { return PART; }", 0},
                       {"a/part.hone", "const PART = 7;", 1}};
  bundle_start(out, &(lang_origin){.files = {files, 2, 2}}, NULL, false);
}

TEST(a_built_program_loads_whole_or_not_at_all) {
  arena memory = {0};
  text bundle = {0};
  assert_true(job_run(&memory, &(failure){0}, write_bundle, &bundle));
  for (size_t length = 0; length < bundle.length; length++) {
    assert_int_equal(hone_load_built(ctx, bundle.data, length), HONE_ERROR_REFUSED);
    assert_error(HONE_ERROR_REFUSED, "program");
  }
  assert_false(hone_has_function(ctx, "built"));
  assert_ok(hone_load_built(ctx, bundle.data, bundle.length));
  *(char *)memmem(bundle.data, bundle.length, HONE_VERSION, strlen(HONE_VERSION)) = 'x';
  assert_int_equal(hone_load_built(ctx, bundle.data, bundle.length), HONE_ERROR_REFUSED);
  assert_error(HONE_ERROR_REFUSED, "run `hone build` again");
  arena_free(&memory);
  assert_true(number(hone_call(ctx, "built", 0, NULL)) == 7);
}

TEST(structs_and_tuples_regroup_without_work) {
  assert_ok(hone_load(ctx, "struct Point { x: f32, y: f32 }  struct Cloud { points: Point[_], weight: f32 }\n"
                           "fn place<T>(cloud: Cloud, any: T) -> Cloud { return cloud; }"));
  const hone_signature *signature = hone_get_signature(ctx, "place");
  const hone_type *point = hone_struct_type(ctx, "Point"), *cloud = hone_struct_type(ctx, "Cloud");
  assert_int_equal(signature->count, 2);
  assert_ptr_equal(signature->parameters[0].type, cloud);
  assert_null(signature->parameters[1].type);
  assert_string_equal(signature->parameters[1].name, "any");
  assert_ptr_equal(cloud->members[0]->element, point);
  assert_string_equal(point->member_names[1], "y");

  uint64_t launches = hone_get_stats(ctx).launches;
  hone_value points = hone_zip(ctx, point, 2, (hone_value[]){FLOATS(1, 2), FLOATS(3, 4)});
  hone_value whole = hone_struct(ctx, cloud, 2, (hone_value[]){points, hone_f32(ctx, 5)}), parts[2];
  whole = hone_apply("place", whole, hone_tuple(ctx, 0, NULL));
  assert_floats(hone_field(hone_field(hone_share(whole), "points"), "y"), 3, 4);
  assert_ok(hone_unpack(hone_share(whole), 2, parts));
  assert_int_equal(hone_len(parts[0]), 2);
  assert_floats(hone_member(hone_tuple(ctx, 2, parts), 1), 5);
  assert_int_equal(hone_get_stats(ctx).launches, launches);

  assert_fails(hone_field(hone_share(whole), "mass"), HONE_ERROR_REFUSED, "no field `mass`");
  assert_fails(hone_member(hone_share(whole), 2), HONE_ERROR_REFUSED, "no member 2");
  assert_int_equal(hone_unpack(whole, 1, parts), HONE_ERROR_REFUSED);
  assert_error(HONE_ERROR_REFUSED, "2 members");
  assert_true(hone_failed(parts[0]));
  assert_fails(hone_zip(ctx, NULL, 2, (hone_value[]){FLOATS(1), FLOATS(1, 2)}), HONE_ERROR_REFUSED, "one shape");
  assert_fails(hone_struct(ctx, point, 2, (hone_value[]){hone_f32(ctx, 1), hone_i32(ctx, 1)}), HONE_ERROR_REFUSED,
               "i32");
  assert_null(hone_struct_type(ctx, "Line"));
  assert_error(HONE_ERROR_REFUSED, "Line");
}

static void keep_line(void *data, const char *line) {
  strncat(data, line, 20);
  assert_true(hone_failed(hone_f32(ctx, 1)));
}

TEST(prints_reach_the_handler_which_cannot_call_back) {
  char printed[64] = "";
  assert_ok(hone_on_print(ctx, keep_line, printed));
  hone_drop(hone_apply("n => { print(n); return n; }", hone_i64(ctx, 42)));
  assert_ok(hone_sync(ctx));
  assert_ok(hone_on_print(ctx, NULL, NULL));
  assert_string_equal(printed, "42");
  assert_error(HONE_ERROR_REFUSED, "handler");
}

TEST(emits_for_any_target) {
  assert_ok(hone_load(ctx, "fn twice(x: f32[n]) -> f32[n] { return 2 * x; }"));
  const char *expected[][2] = {{"ir", "tabulate"}, {"c", "float"}, {"cuda", "__global__"}, {"opencl", "kernel"}};
  for (int i = 0; i < 4; i++) {
    char *source = hone_emit(ctx, "twice", expected[i][0], 0, NULL);
    assert_ok(source ? HONE_OK : HONE_ERROR_REFUSED);
    assert_non_null(strstr(source, expected[i][1]));
    hone_free(source);
  }
  char *typed = hone_emit(ctx, "x => x * x", "ir", 1, (hone_value[]){DOUBLES(1)});
  assert_non_null(strstr(typed, "f64"));
  hone_free(typed);
  assert_null(hone_emit(ctx, "x => x * x", "ir", 0, NULL));
  assert_error(HONE_ERROR_REFUSED, "without a fixed type");
  assert_null(hone_emit(ctx, "twice", "cobol", 0, NULL));
  assert_error(HONE_ERROR_REFUSED, "cobol");
}

TEST(the_device_is_among_those_listed) {
  hone_device own, all[32];
  assert_ok(hone_get_device(ctx, &own));
  int count = hone_list_devices(all, 32), found = 0;
  for (int i = 0; i < count && i < 32; i++) found += strcmp(all[i].name, own.name) == 0;
  assert_int_equal(found, 1);
  assert_int_equal(hone_list_devices(NULL, 0), count);
  assert_string_equal(hone_version(), HONE_VERSION);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      DEVICE_TEST(every_type_round_trips),
      DEVICE_TEST(wrong_data_is_refused),
      DEVICE_TEST(a_consumed_handle_is_an_error),
      DEVICE_TEST(a_failed_value_flows_and_the_first_message_stays),
      DEVICE_TEST(contexts_keep_apart),
      DEVICE_TEST(a_context_that_cannot_open_holds_its_error),
      DEVICE_TEST(loading_adds_and_hides),
      DEVICE_TEST(a_built_program_loads_whole_or_not_at_all),
      DEVICE_TEST(structs_and_tuples_regroup_without_work),
      DEVICE_TEST(prints_reach_the_handler_which_cannot_call_back),
      DEVICE_TEST(emits_for_any_target),
      DEVICE_TEST(the_device_is_among_those_listed),
  };
  const struct CMUnitTest once[] = {cmocka_unit_test(handles_die_with_their_context_when_its_place_is_reused)};
  return run_on_devices(tests, sizeof tests / sizeof *tests) + cmocka_run_group_tests(once, NULL, NULL);
}
