// Real-time plans as Lean objects. Each has a context of its own, so that its source cannot hide the built-in functions
// that the arrays' models rely on.
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "shim.h"

typedef struct held_plan {
  hone_ctx *ctx;
  hone_plan *plan;
  hone_value first_state;
  int output_count;
  void **outputs;
  size_t bytes; // of all outputs
  atomic_bool running;
  pthread_mutex_t setting;
} held_plan;

// Each output starts at a multiple of this in the block.
enum { OUTPUT_ALIGNMENT = 8 };

static const char busy[] = "another thread is running the plan";
static lean_external_class *plan_class;

static void finalize(void *data) {
  held_plan *held = data;
  hone_plan_free(held->plan);
  hone_close(held->ctx);
  pthread_mutex_destroy(&held->setting);
  free(held->outputs);
  free(held);
}

static void visit_nothing(void *data, b_lean_obj_arg visit) { (void)data, (void)visit; }

static void register_class(void) { plan_class = lean_register_external_class(finalize, visit_nothing); }

static size_t aligned(size_t offset) { return (offset + OUTPUT_ALIGNMENT - 1) / OUTPUT_ALIGNMENT * OUTPUT_ALIGNMENT; }

// Fills `values` from an array of `Hone.Argument`, whose fields are bytes, a dtype and a rank.
static void values_of(hone_ctx *ctx, b_lean_obj_arg arguments, hone_value *values) {
  for (size_t i = 0; i < lean_array_size(arguments); i++) {
    lean_object *argument = lean_array_get_core(arguments, i), *bytes = lean_ctor_get(argument, 0);
    hone_dtype dtype = (hone_dtype)lean_unbox(lean_ctor_get(argument, 1));
    int64_t count = (int64_t)(lean_sarray_size(bytes) / hone_dtype_size(dtype));
    values[i] = hone_from(ctx, dtype, (int)lean_unbox(lean_ctor_get(argument, 2)), &count, lean_sarray_cptr(bytes));
  }
}

// `values` has room for either list of arguments and one more.
static bool prepare(held_plan *held, const char *function, const char *start, b_lean_obj_arg start_arguments,
                    b_lean_obj_arg inputs, hone_value *values) {
  int count = (int)lean_array_size(inputs);
  values_of(held->ctx, start_arguments, values);
  held->first_state = hone_call(held->ctx, start, (int)lean_array_size(start_arguments), values);
  values_of(held->ctx, inputs, values);
  held->plan = hone_prepare(held->ctx, function, (hone_share)(held->first_state), count, values);
  if (!held->plan) return false;
  // A size of 0 does not tell an empty output from none, but the type of a call that is never read does.
  values[0] = (hone_share)(held->first_state);
  values_of(held->ctx, inputs, values + 1);
  hone_value result = hone_call(held->ctx, function, count + 1, values);
  const hone_type *type = hone_type_of(result);
  hone_drop(result);
  if (!type) return false;
  held->output_count = type->kind == HONE_TUPLE && type->count ? type->count - 1 : 0;
  for (int i = 0; i < held->output_count; i++)
    held->bytes = aligned(held->bytes) + hone_plan_output_size(held->plan, i);
  return true;
}

LEAN_EXPORT lean_obj_res hone_lean_plan_prepare(b_lean_obj_arg device, b_lean_obj_arg source, b_lean_obj_arg function,
                                                b_lean_obj_arg start, b_lean_obj_arg start_arguments,
                                                b_lean_obj_arg inputs) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, register_class);
  held_plan *held = calloc(1, sizeof *held);
  if (!held) return shim_error("out of memory");
  pthread_mutex_init(&held->setting, NULL);
  held->ctx = hone_open(lean_string_cstr(device));
  hone_value *values = calloc(lean_array_size(start_arguments) + lean_array_size(inputs) + 1, sizeof *values);
  lean_object *error = NULL;
  if (values && (hone_load(held->ctx, lean_string_cstr(source)) ||
                 !prepare(held, lean_string_cstr(function), lean_string_cstr(start), start_arguments, inputs, values)))
    error = shim_error(NULL);
  else if (!values || !(held->outputs = calloc((size_t)held->output_count + 1, sizeof *held->outputs)))
    error = shim_error("out of memory");
  free(values);
  if (error) finalize(held);
  return error ? error : lean_io_result_mk_ok(lean_alloc_external(plan_class, held));
}

LEAN_EXPORT lean_obj_res hone_lean_plan_run(b_lean_obj_arg object, lean_obj_arg block) {
  held_plan *held = lean_get_external_data(object);
  if (!lean_is_exclusive(block) || lean_sarray_size(block) != held->bytes) {
    lean_dec(block);
    block = lean_alloc_sarray(1, held->bytes, held->bytes);
  }
  if (atomic_exchange(&held->running, true)) {
    lean_dec(block);
    return shim_error(busy);
  }
  uint8_t *bytes = lean_sarray_cptr(block);
  size_t offset = 0;
  for (int i = 0; i < held->output_count; i++) {
    while (offset < aligned(offset)) bytes[offset++] = 0;
    held->outputs[i] = bytes + offset;
    offset += hone_plan_output_size(held->plan, i);
  }
  int status = hone_plan_run(held->plan, NULL, held->outputs);
  held->running = false;
  if (!status) return lean_io_result_mk_ok(block);
  lean_dec(block);
  return shim_error(NULL);
}

LEAN_EXPORT lean_obj_res hone_lean_plan_set(b_lean_obj_arg object, uint32_t input, b_lean_obj_arg bytes) {
  held_plan *held = lean_get_external_data(object);
  pthread_mutex_lock(&held->setting);
  int status = hone_plan_set(held->plan, (int)input, lean_sarray_cptr(bytes), lean_sarray_size(bytes));
  pthread_mutex_unlock(&held->setting);
  return shim_status(status);
}

LEAN_EXPORT lean_obj_res hone_lean_plan_reset(b_lean_obj_arg object) {
  held_plan *held = lean_get_external_data(object);
  if (atomic_exchange(&held->running, true)) return shim_error(busy);
  int status = hone_plan_reset(held->plan, (hone_share)(held->first_state));
  held->running = false;
  return shim_status(status);
}
