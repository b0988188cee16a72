// Runs a call inside an XLA program. The structs are the starts of those of XLA's foreign function interface, version
// 0, so that building needs no JAX. The call's attributes, in the order of their names, are `context`, an address;
// `numbers`, with a place, a hone_dtype and the bits for each argument that is no buffer; and `source`.
#include "native.h"

#define HEADER                                                                                                         \
  size_t struct_size;                                                                                                  \
  struct xla_extension *extension

enum { XLA_METADATA = 1, XLA_EXECUTE = 3, XLA_INVALID_ARGUMENT = 3, XLA_ATTRIBUTES = 3 };

typedef struct xla_version {
  HEADER;
  int major, minor;
} xla_version;

typedef struct xla_extension {
  size_t struct_size;
  int type;
  struct xla_extension *next;
  struct {
    size_t struct_size;
    xla_version version;
    uint32_t traits;
  } * metadata;
} xla_extension;

typedef struct xla_error_request {
  HEADER;
  const char *message;
  int code;
} xla_error_request;

typedef struct xla_stream_request {
  HEADER;
  void *execution, *stream;
} xla_stream_request;

typedef struct xla_api {
  HEADER;
  xla_version version;
  const void *internal;
  void *(*new_error)(xla_error_request *);
  void *unused[3];
  void *(*get_stream)(xla_stream_request *);
} xla_api;

typedef struct xla_buffer {
  HEADER;
  int dtype;
  void *data;
  int64_t rank, *shape;
} xla_buffer;

typedef struct xla_buffers {
  HEADER;
  int64_t count;
  int *kinds;
  xla_buffer **items;
} xla_buffers;

typedef struct xla_frame {
  HEADER;
  const xla_api *api;
  void *execution;
  int stage;
  xla_buffers arguments, results;
  struct {
    HEADER;
    int64_t count;
    int *kinds;
    void **names, **values;
  } attributes;
} xla_frame;

typedef struct xla_scalar {
  int dtype;
  hone_ctx **value;
} xla_scalar;

typedef struct xla_array {
  int dtype;
  size_t count;
  const int64_t *items;
} xla_array;

typedef struct xla_string {
  const char *text;
  size_t length;
} xla_string;

// DTYPE_COUNT, which the library refuses, for one that Hone lacks.
static hone_dtype dtype_of(const xla_buffer *buffer) {
  enum { XLA_F16 = 10, XLA_F32, XLA_F64, XLA_BF16 = 16 };
  if (buffer->dtype >= 1 && buffer->dtype < XLA_F16) return (hone_dtype)(buffer->dtype - 1);
  if (buffer->dtype == XLA_F32 || buffer->dtype == XLA_F64) return buffer->dtype == XLA_F32 ? HONE_F32 : HONE_F64;
  return buffer->dtype == XLA_F16 ? HONE_F16 : buffer->dtype == XLA_BF16 ? HONE_BF16 : (hone_dtype)DTYPE_COUNT;
}

static void *error_of(const xla_frame *frame, const char *message) {
  size_t size = offsetof(xla_error_request, code) + sizeof(int);
  return frame->api->new_error(
      &(xla_error_request){size, NULL, message ? message : "Hone failed", XLA_INVALID_ARGUMENT});
}

static int gather(const xla_frame *frame, hone_ctx *ctx, const xla_array *numbers, bool is_cuda, hone_value *values) {
  int count = (int)frame->arguments.count + (int)numbers->count / 3;
  size_t next = 0;
  for (int i = 0; i < count; i++) {
    if (next < numbers->count && numbers->items[next] == i) {
      values[i] = hone_from(ctx, (hone_dtype)numbers->items[next + 1], 0, NULL, &numbers->items[next + 2]);
      next += 3;
      continue;
    }
    const xla_buffer *x = frame->arguments.items[i - (int)next / 3];
    values[i] = is_cuda ? hone_wrap_device(ctx, dtype_of(x), (int)x->rank, x->shape, x->data, false)
                        : hone_wrap(ctx, dtype_of(x), (int)x->rank, x->shape, x->data, NULL, NULL);
  }
  return count;
}

static void *run(const xla_frame *frame, const char *source, bool is_cuda, void *stream) {
  hone_ctx *ctx = *((const xla_scalar *)frame->attributes.values[0])->value;
  hone_value values[MOST_LEAVES];
  hone_target targets[MOST_LEAVES];
  for (int i = 0; i < frame->results.count; i++) {
    const xla_buffer *x = frame->results.items[i];
    targets[i] = (hone_target){x->data, hone_dtype_size(dtype_of(x)), is_cuda};
    for (int axis = 0; axis < x->rank; axis++) targets[i].bytes *= (size_t)x->shape[axis];
  }
  int count = gather(frame, ctx, frame->attributes.values[1], is_cuda, values);
  hone_value rest = hone_call_into(ctx, source, count, values,
                                   &(hone_delivery){(int)frame->results.count, targets, is_cuda, .stream = stream});
  void *error = hone_failed(rest) ? error_of(frame, hone_error(NULL)) : NULL;
  hone_drop(rest);
  return error;
}

void *xla_handler(void *given, bool is_cuda) {
  const xla_frame *frame = given;
  if (frame->extension && frame->extension->type == XLA_METADATA) {
    // It uses only what every version 0 has.
    frame->extension->metadata->version = (xla_version){sizeof(xla_version), NULL, 0, frame->api->version.minor};
    frame->extension->metadata->traits = 0;
    return NULL;
  }
  if (frame->stage != XLA_EXECUTE || frame->attributes.count != XLA_ATTRIBUTES)
    return error_of(frame, "the call is not Hone's");
  const xla_array *numbers = frame->attributes.values[1];
  if (frame->arguments.count + (int64_t)numbers->count / 3 > MOST_LEAVES || frame->results.count > MOST_LEAVES)
    return error_of(frame, "a call from JAX takes and gives at most 128 arrays");
  xla_stream_request request = {sizeof request, .execution = frame->execution};
  void *error = is_cuda ? frame->api->get_stream(&request) : NULL;
  if (error) return error;
  const xla_string *text = frame->attributes.values[2];
  char *source = strndup(text->text, text->length);
  error = source ? run(frame, source, is_cuda, request.stream) : error_of(frame, "out of memory");
  free(source);
  return error;
}
