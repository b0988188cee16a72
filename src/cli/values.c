// Moves values between host memory and a context.
#include "api/distributed.h"
#include "cli/ranks.h"

static hone_value checked(job *j, const invocation *call, hone_value value) {
  cli_require(j, call, !hone_failed(value));
  return value;
}

hone_value cli_upload(job *j, const invocation *call, const io_value *value, const hone_type *type) {
  const io_array *array = &value->array;
  if (!value->is_record)
    return checked(j, call, hone_from(call->ctx, array->type, array->rank, array->sizes, array->data));
  // Complex numbers are the only records that need no declared type.
  if (!type) type = hone_struct_type(call->ctx, value->members[0].array.type == HONE_F32 ? "c64" : "c128");
  if (!type) cli_fail(j, call);
  if (type->kind == HONE_ARRAY) type = type->element;
  hone_value *members = NEW_ARRAY(j, hone_value, value->count);
  for (int i = 0; i < value->count; i++) members[i] = cli_upload(j, call, &value->members[i], type->members[i]);
  if (array->rank) return checked(j, call, hone_zip(call->ctx, type, value->count, members));
  if (type->kind == HONE_STRUCT) return checked(j, call, hone_struct(call->ctx, type, value->count, members));
  return checked(j, call, hone_tuple(call->ctx, value->count, members));
}

hone_value cli_apply(job *j, const invocation *call, application a) {
  distributed_mode mode = call->options[OPTION_DISTRIBUTE] ? DISTRIBUTED_SPLIT : DISTRIBUTED_PARTS;
  if (call->ranks) return checked(j, call, distributed_call_source(call->ctx, a.source, a.count, a.values, mode));
  return checked(j, call, hone_call(call->ctx, a.source, a.count, a.values));
}

io_value cli_download(job *j, const invocation *call, hone_value from) {
  const hone_type *type = hone_type_of(from);
  if (!type) cli_fail(j, call);
  io_value value = {.array.rank = type->rank};
  if (type->kind == HONE_ARRAY) {
    cli_require(j, call, hone_shape(from, value.array.sizes) == 0);
    type = type->element;
  }
  if (type->kind == HONE_SCALAR) {
    value.array = io_new(j, "the result", type->dtype, value.array.rank, value.array.sizes);
    cli_require(j, call, hone_read(from, value.array.data, io_bytes(&value.array)) == 0);
    return value;
  }
  value = (io_value){value.array, true, type->count, NEW_ARRAY(j, io_value, type->count), type->member_names};
  hone_value *members = NEW_ARRAY(j, hone_value, type->count);
  cli_require(j, call, hone_unpack(from, type->count, members) == 0);
  for (int i = 0; i < type->count; i++) value.members[i] = cli_download(j, call, members[i]);
  return value;
}

int cli_result_count(hone_value result) {
  const hone_type *type = hone_type_of(result);
  return type->kind == HONE_TUPLE ? type->count : 1;
}

io_value *cli_results(job *j, const invocation *call, hone_value result) {
  bool is_tuple = hone_type_of(result)->kind == HONE_TUPLE;
  io_value *whole = NEW(j, io_value);
  *whole = cli_download(j, call, checked(j, call, hone_wait(result)));
  if (call->ranks) cli_join_parts(j, call, whole);
  return is_tuple ? whole->members : whole;
}
