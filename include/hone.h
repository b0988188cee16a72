/* Hone: arrays on CPUs and GPUs that behave as values.
 *
 *   hone_ctx *ctx = hone_open(NULL);
 *   hone_value x = hone_from(ctx, HONE_F32, 1, (int64_t[]){n}, data);
 *   hone_value y = hone_apply("(a, x) => a * x", hone_f32(ctx, 2), hone_share(x));
 *   if (hone_read(hone_apply("dot", x, y), &result, sizeof result) != 0) fprintf(stderr, "%s\n", hone_error(ctx));
 *   hone_close(ctx);
 *
 * Ownership. Every call consumes the values that it is given, also when it fails; hone_share and the queries do not.
 * Using a consumed value, or one of a closed context, is a reported error.
 *
 * Errors. A call that fails gives a failed value, NULL or a non-zero int (a hone_status), and leaves a message for
 * hone_error. A failed value flows through later calls, so nested calls need one check and leak nothing.
 *
 * Laziness. Calls record work. It runs, fused, when a result is needed, and only reads and waits block.
 *
 * Threads. Any thread may use a context and its values. After fork, the parent's contexts give errors in the child,
 * which can open its own on `cpu` and `ref`. */
#ifndef HONE_H
#define HONE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define HONE_API __attribute__((visibility("default")))
#else
#define HONE_API
#endif

#define HONE_VERSION "0.1.0"
#define HONE_MAX_RANK 8

/* The version of the library that is running; HONE_VERSION is that of this header. */
HONE_API const char *hone_version(void);

/* ---- Contexts ---- */

typedef struct hone_ctx hone_ctx;

/* Opens `auto`, `ref`, `cpu`, `cuda[:N]`, `opencl[:N]`, `vulkan[:N]` or `metal`; NULL is $HONE_DEVICE, else `auto`. It
 * never returns NULL: a context that could not open has an error, fails every call with it, and is closed like any
 * other. */
HONE_API hone_ctx *hone_open(const char *device);
/* Frees the context with all its values and types. Its plans fail from then on, and must still be freed. It accepts
 * NULL. */
HONE_API void hone_close(hone_ctx *ctx);

typedef struct hone_device {
  char name[32];         /* for hone_open, such as "cuda:0" */
  char description[128]; /* the hardware */
  uint64_t memory_bytes;
  bool is_gpu;
  uint64_t reserved[8];
} hone_device;

/* Describes up to `capacity` of this machine's devices, and returns how many there are. */
HONE_API int hone_list_devices(hone_device *devices, int capacity);
/* Describes the context's device. */
HONE_API int hone_get_device(hone_ctx *ctx, hone_device *device);

typedef struct hone_stats {
  uint64_t launches;    /* kernels started */
  uint64_t compiles;    /* modules built by the device's compiler */
  uint64_t copies;      /* arrays copied because they were shared when written; a kernel's loop counts once */
  uint64_t allocations; /* blocks taken from the device, not from the pool */
  uint64_t uploads, downloads;
  uint64_t reserved[10];
} hone_stats;

/* The counters since the context was opened. */
HONE_API hone_stats hone_get_stats(hone_ctx *ctx);

/* In exact mode, later calls fuse no multiply with an add and group reductions as `ref` does, to give its bits. On a
 * device without that mode, this call and those fail. */
HONE_API int hone_set_exact(hone_ctx *ctx, bool exact);

/* With it, later calls fail at the first operation that makes a NaN or an infinity from finite values. They are slower.
 */
HONE_API int hone_set_trap_nan(hone_ctx *ctx, bool traps);

/* Gets one message without a final newline. It runs inside a call on the context, and cannot use the context. */
typedef void hone_handler(void *data, const char *message);

/* Sends the lines of a program's `print` to `handler`, or with NULL to standard error, as at first. */
HONE_API int hone_on_print(hone_ctx *ctx, hone_handler *handler, void *data);

typedef enum hone_copies { HONE_COPIES_ALLOW, HONE_COPIES_WARN, HONE_COPIES_ERROR } hone_copies;

/* Chooses what a copy that sharing forces does; $HONE_COPIES (`allow`, `warn` or `error`) is the first choice. The
 * report has the size, the writer and the other holder. A warning goes to `handler`, or with NULL to standard error. */
HONE_API int hone_on_copy(hone_ctx *ctx, hone_copies policy, hone_handler *handler, void *data);

/* ---- Errors ---- */

typedef enum hone_status {
  HONE_OK,
  HONE_ERROR_RUN,         /* a run-time error of the program, such as an index out of bounds */
  HONE_ERROR_REFUSED,     /* a wrong call, or a program that is refused */
  HONE_ERROR_MEMORY,      /* out of host or device memory */
  HONE_ERROR_DEVICE,      /* a device, driver or system compiler is missing or failed */
  HONE_ERROR_INTERNAL,    /* a bug in Hone */
  HONE_ERROR_UNDECIDED,   /* a program's holes were not filled in the time allowed, though they may have a solution */
  HONE_ERROR_INTERRUPTED, /* by hone_interrupt */
} hone_status;

/* This thread's first message about the context since it last asked, or NULL. With NULL for `ctx`, about any context.
 * The text lasts until the thread asks again. The context stays usable. */
HONE_API const char *hone_error(hone_ctx *ctx);
/* The kind of the message that hone_error last gave this thread, and its line in the Hone source or 0. */
HONE_API hone_status hone_error_status(void);
HONE_API int hone_error_line(void);

/* ---- Types ---- */

typedef enum hone_dtype {
  HONE_BOOL, /* one byte; any other than 0 is true */
  HONE_I8,
  HONE_I16,
  HONE_I32,
  HONE_I64,
  HONE_U8,
  HONE_U16,
  HONE_U32,
  HONE_U64,
  HONE_F32,
  HONE_F64,
  HONE_F16,  /* IEEE binary16; in C, the uint16_t of its bits */
  HONE_BF16, /* bfloat16, the upper half of an f32; likewise */
} hone_dtype;

/* The name in the language, such as "f32", and the size in bytes; NULL and 0 for what is no hone_dtype. */
HONE_API const char *hone_dtype_name(hone_dtype dtype);
HONE_API size_t hone_dtype_size(hone_dtype dtype);

typedef enum hone_kind { HONE_SCALAR, HONE_ARRAY, HONE_TUPLE, HONE_STRUCT } hone_kind;

/* A type, without sizes. Only a context makes them; its equal types are one pointer, which lasts until the close. */
typedef struct hone_type {
  hone_kind kind;
  hone_dtype dtype;                /* of a scalar, or of an array of scalars */
  int rank;                        /* of an array, else 0 */
  int count;                       /* members of a tuple or struct, else 0 */
  const struct hone_type *element; /* of an array */
  const struct hone_type *const *members;
  const char *const *member_names; /* of a struct */
  const char *name;                /* as the language writes it: "f32[_, _]", "Particle" */
} hone_type;

/* ---- Programs ---- */

/* These add declarations to the context; later ones hide earlier ones. Messages call the text `name`. A program
 * gets what `hone tune` has saved for it on this device. Holes are filled once, by libhone_check, and the answer is
 * cached. If it is only bounded, a line says so where `print` goes; if there is none, that is HONE_ERROR_RUN. */
HONE_API int hone_load(hone_ctx *ctx, const char *source);
HONE_API int hone_load_named(hone_ctx *ctx, const char *name, const char *source);
HONE_API int hone_load_file(hone_ctx *ctx, const char *path);
/* Gives a `const` of the next load's own text another value, a Hone expression such as "128" or "1e-6". That load fails
 * if it has no such const. */
HONE_API int hone_set_const(hone_ctx *ctx, const char *name, const char *value);

/* Loads a program with its compiled kernels, as the source from `hone build` holds them. They must come from this
 * version of Hone; kernels for other hardware are compiled afresh. */
HONE_API int hone_load_built(hone_ctx *ctx, const void *bytes, size_t size);

/* Whether loaded source declares or imports a function of this name. Built-in functions do not count. */
HONE_API bool hone_has_function(hone_ctx *ctx, const char *name);

typedef struct hone_parameter {
  const char *name;
  const hone_type *type; /* NULL where it has none, or a generic or function type */
} hone_parameter;

typedef struct hone_signature {
  int count; /* -1 for a built-in function that takes several numbers of arguments */
  const hone_parameter *parameters;
  const char *declaration; /* a function's source up to its body; else "" */
  const char *comment;     /* the lines of comment just above that, without their slashes; else "" */
} hone_signature;

/* The parameters of a function's name or a lambda, which last until the close; NULL on failure. */
HONE_API const hone_signature *hone_get_signature(hone_ctx *ctx, const char *source);

/* ---- Values ---- */

/* A handle to a scalar, array, tuple or struct. Its members are private; a zeroed one is no value. */
typedef struct hone_value {
  uint32_t context, slot;
  uint64_t generation;
} hone_value;

/* A second handle to the same value. It copies nothing, and neither can see the other change. */
HONE_API hone_value hone_share(hone_value value);
/* Consumes the value. A failed or zeroed one is accepted. */
HONE_API void hone_drop(hone_value value);

/* Queries, which do not consume. */

/* Whether the value is known to have failed, or is no live handle. It runs nothing and leaves no message. */
HONE_API bool hone_failed(hone_value value);
/* NULL on failure. */
HONE_API const hone_type *hone_type_of(hone_value value);
/* Gives an array's sizes, and 0 for further axes, in `room` or HONE_MAX_RANK places, whichever is less. It fails if the
 * array has more axes. It runs the array's work only if its sizes depend on data. */
HONE_API int hone_sizes(hone_value value, int64_t *sizes, size_t room);
/* The same for an array of HONE_MAX_RANK places, or fewer if the compiler can tell. The function itself has four. */
HONE_API int hone_shape(hone_value value, int64_t shape[4]);
#if defined(__GNUC__)
#define hone_shape(value, shape) hone_sizes(value, shape, __builtin_object_size(shape, 1) / sizeof(int64_t))
#else
#define hone_shape(value, shape) hone_sizes(value, shape, HONE_MAX_RANK)
#endif
/* The size of an array's first axis, or -1 on failure. */
HONE_API int64_t hone_len(hone_value value);

/* Scalars. hone_from with rank 0 makes those of the other types. */
HONE_API hone_value hone_bool(hone_ctx *ctx, bool value);
HONE_API hone_value hone_i32(hone_ctx *ctx, int32_t value);
HONE_API hone_value hone_i64(hone_ctx *ctx, int64_t value);
HONE_API hone_value hone_f32(hone_ctx *ctx, float value);
HONE_API hone_value hone_f64(hone_ctx *ctx, double value);

/* A copy of row-major `data`, which may be NULL if there are no elements. */
HONE_API hone_value hone_from(hone_ctx *ctx, hone_dtype dtype, int rank, const int64_t *shape, const void *data);

/* An array over the caller's memory, which Hone never writes, and which must stay unchanged until `release` (if not
 * NULL) is called with `release_data`, once, also on failure. A device with its own memory uploads it at first use. */
HONE_API hone_value hone_wrap(hone_ctx *ctx, hone_dtype dtype, int rank, const int64_t *shape, const void *data,
                              void (*release)(void *), void *release_data);
/* The same, but the memory is Hone's to overwrite until the release, so that updates can happen in place. */
HONE_API hone_value hone_adopt(hone_ctx *ctx, hone_dtype dtype, int rank, const int64_t *shape, void *data,
                               void (*release)(void *), void *release_data);

/* Computes a scalar or an array of scalars, and copies it out in row-major order. `bytes` must be its exact size. */
HONE_API int hone_read(hone_value value, void *data, size_t bytes);
/* Starts the value's work, and gives the value back without waiting for the device. */
HONE_API hone_value hone_start(hone_value value);
/* Computes the value, waits for it and gives it back, still on the device; failed, if its work failed. */
HONE_API hone_value hone_wait(hone_value value);
/* Computes every value of the context and waits for the device. It fails if any of that work fails. */
HONE_API int hone_sync(hone_ctx *ctx);

/* Makes the work that another thread's call is running on the context fail with HONE_ERROR_INTERRUPTED. A kernel on
 * `cpu` or `ref` ends at once, and a GPU ends what is queued first. Later calls, and runs of plans, are not affected.
 * It is not for a signal handler. */
HONE_API void hone_interrupt(hone_ctx *ctx);

/* ---- Calls ---- */

/* Calls a function's name, loaded or built in, or a lambda's text. `ctx` may be NULL if there is an argument. Each text
 * is compiled once for its arguments' types, so pass numbers as values instead of printing them into it. A call that
 * prints or asserts is started at once. */
HONE_API hone_value hone_call(hone_ctx *ctx, const char *source, int count, const hone_value *values);

/* hone_apply(source, value, ...) is hone_call with one or more values. */

/* Launches a loaded kernel with one value for each parameter. Gives its `mut` argument as changed, or a tuple of them
 * if it has several, or true if none. Unused axes of `grid` and `block` are 1. */
HONE_API hone_value hone_launch(hone_ctx *ctx, const char *kernel, const int64_t grid[3], const int64_t block[3],
                                int count, const hone_value *values);

/* `function(x[i], i, context...)` for each element, in x's shape; `i` is the element's i64 place in row-major order.
 * The context values are passed whole: hone_map_indexed("(v, i, w) => v * w[i % len(w)]", x, 1, &w). */
HONE_API hone_value hone_map_indexed(const char *function, hone_value x, int count, const hone_value *context);

/* Maps an expression in the device's own language (C, CUDA, GLSL...) over an array, giving elements of `result`. It
 * sees the element `x`, its place `i`, the element count `n`, and each context scalar or (flat) array under its name.
 * Nothing checks its accesses, so a wrong one can corrupt memory or crash. `ref` refuses it. */
HONE_API hone_value hone_unsafe_map(const char *expression, hone_dtype result, hone_value x, int count,
                                    const char *const *names, const hone_value *context);

/* The source of a function's kernels for `target`: "ir", "c", "cuda", "sm_80", "sm_90a", "opencl", "glsl" or "metal".
 * It needs no such device, so any context serves. The arguments have the types of `values`, or with a `count` of 0 the
 * declared ones. NULL on failure; free the text with hone_free. */
HONE_API char *hone_emit(hone_ctx *ctx, const char *source, const char *target, int count, const hone_value *values);
/* The IR after the optimiser's `pass` for that target; "host" is the last, and gives the host program. */
HONE_API char *hone_emit_after(hone_ctx *ctx, const char *source, const char *target, const char *pass, int count,
                               const hone_value *values);

/* HONE_EXPLAIN_PLAN is the one line that a `// plan:` expectation states, and is never for exact mode. */
typedef enum hone_explain_format { HONE_EXPLAIN_TEXT, HONE_EXPLAIN_JSON, HONE_EXPLAIN_PLAN } hone_explain_format;
typedef struct hone_explain_options {
  const char *device; /* a typical "cpu", "cuda", "sm_80", "sm_90a", "opencl", "vulkan" or "metal"; NULL for the
                         context's own */
  const char *sizes;  /* such as "n=1000 steps=20", or NULL; the rest are those of `values`, or else large */
  hone_explain_format format;
} hone_explain_options;
/* The kernels that a call would run, and what keeps it slow. `options` may be NULL. The rest is as for hone_emit. */
HONE_API char *hone_explain(hone_ctx *ctx, const char *source, const hone_explain_options *options, int count,
                            const hone_value *values);
HONE_API void hone_free(char *text);

/* ---- Tuples and structs: none of these copies or computes anything ---- */

HONE_API hone_value hone_tuple(hone_ctx *ctx, int count, const hone_value *members);
/* The type of a loaded struct, or NULL. */
HONE_API const hone_type *hone_struct_type(hone_ctx *ctx, const char *name);
/* A struct from its members in order. */
HONE_API hone_value hone_struct(hone_ctx *ctx, const hone_type *type, int count, const hone_value *members);
/* An array of tuples or structs of type `element`, from one array for each member, all of one shape. With NULL for
 * `element`, they are tuples of the arrays' elements. */
HONE_API hone_value hone_zip(hone_ctx *ctx, const hone_type *element, int count, const hone_value *arrays);
/* One member of a tuple or struct; of an array of them, the array of that member. */
HONE_API hone_value hone_member(hone_value value, int index);
HONE_API hone_value hone_field(hone_value value, const char *name);
/* All `count` members, likewise. On failure they are failed values. */
HONE_API int hone_unpack(hone_value value, int count, hone_value *members);

/* ---- Arrays: an index counts along the first axis, so that a matrix's items are its rows ---- */

HONE_API hone_value hone_get(hone_value array, int64_t index);
/* The array with one item replaced; in place, unless the array is shared. */
HONE_API hone_value hone_set(hone_value array, int64_t index, hone_value item);
/* Items `from` up to but without `to`. */
HONE_API hone_value hone_slice(hone_value array, int64_t from, int64_t to);
/* The array with one more item, in amortised constant time unless the array is shared. */
HONE_API hone_value hone_push(hone_value array, hone_value item);
/* The same array with room for `capacity` items, so that pushes up to that length allocate no device memory. */
HONE_API hone_value hone_reserve(hone_value array, int64_t capacity);
/* A bool: whether two values of one type have equal shapes and elements. NaN equals nothing. */
HONE_API hone_value hone_equal(hone_value a, hone_value b);

/* ---- BLAS level 1, for vectors and scalars that are all f32 or all f64 ---- */

HONE_API hone_value hone_copy(hone_value x);                             /* x, in memory of its own */
HONE_API hone_value hone_scal(hone_value a, hone_value x);               /* a x */
HONE_API hone_value hone_axpy(hone_value a, hone_value x, hone_value y); /* a x + y */
HONE_API hone_value hone_dot(hone_value x, hone_value y);
HONE_API hone_value hone_asum(hone_value x);  /* the sum of magnitudes */
HONE_API hone_value hone_nrm2(hone_value x);  /* the Euclidean norm, free of overflow and underflow on the way */
HONE_API hone_value hone_iamax(hone_value x); /* the i64 index, from 0, of the first greatest magnitude */
/* These two replace `*x` and `*y`: with each other, and with c x + s y and c y - s x. */
HONE_API int hone_swap(hone_value *x, hone_value *y);
HONE_API int hone_rot(hone_value *x, hone_value *y, hone_value c, hone_value s);

/* ---- DLPack, whose own header defines these structs ---- */

struct DLManagedTensor;
struct DLManagedTensorVersioned;

/* These take over the tensor, and call its deleter once, also on failure. They never write to it. A contiguous tensor
 * in the device's memory is not copied. Work that writes a CUDA tensor must have finished. */
HONE_API hone_value hone_from_dlpack(hone_ctx *ctx, struct DLManagedTensor *tensor);
HONE_API hone_value hone_from_dlpack_versioned(hone_ctx *ctx, struct DLManagedTensorVersioned *tensor);
/* These compute a scalar or an array of scalars and hand its memory over, copying only if it is shared; from OpenCL
 * it comes to the host. NULL on failure. The tensor lasts until its deleter is called, even past hone_close. The
 * deleter waits for no call, and work that is queued on any CUDA stream may still be using the tensor. */
HONE_API struct DLManagedTensor *hone_to_dlpack(hone_value value);
HONE_API struct DLManagedTensorVersioned *hone_to_dlpack_versioned(hone_value value);

/* ---- Inside another framework, which owns the memory and the stream ---- */

/* An array over memory of the context's CUDA device that is aligned to 64 bytes, or a scalar there. The memory must
 * last until the work that uses the value has run. If `is_writable`, that work may leave anything in it. */
HONE_API hone_value hone_wrap_device(hone_ctx *ctx, hone_dtype dtype, int rank, const int64_t *shape, void *data,
                                     bool is_writable);

/* The type that hone_call would give, or NULL. It runs nothing and reads no array. Unless `sizes` is NULL, it gets
 * those of each leaf, which is a scalar or an array of scalars, in the order of the members: -1 where only a run can
 * tell. */
HONE_API const hone_type *hone_result_type(hone_ctx *ctx, const char *source, int count, const hone_value *values,
                                           int64_t (*sizes)[HONE_MAX_RANK], size_t room);

typedef struct hone_target {
  void *data; /* NULL for none */
  size_t bytes;
  bool is_on_device; /* in the memory of the context's CUDA device, and not the host's */
} hone_target;

typedef struct hone_delivery {
  int count; /* of the result's leaves */
  const hone_target *targets;
  bool uses_stream;
  void *stream;       /* a CUstream */
  bool *was_captured; /* unless NULL, it is set if the call has gone into a graph */
} hone_delivery;

/* Runs a call now, writes the result's leaves to their targets, and gives a tuple of those that have none. A target may
 * be an argument's memory. After a failure the targets hold anything.
 *
 * With a stream, the work is queued there, and the call waits only if it must: for a check that depends on the data,
 * for a value that steers the host, or for a target on the host. A call that need not wait can be captured in a CUDA
 * graph. The context then keeps the call's temporary arrays until it is closed, which must be after the graph's last
 * run. */
HONE_API hone_value hone_call_into(hone_ctx *ctx, const char *source, int count, const hone_value *values,
                                   const hone_delivery *to);

/* ---- Ranks: hone_mpi.h opens a context on an MPI communicator ---- */

typedef struct hone_ranks hone_ranks;

/* hone_open for one of several ranks, which all call it, and later hone_close, together. It takes over `ranks`. The
 * ranks of a host share its cores, and take its GPUs in turn unless `device` has a number. All ranks make a call of an
 * `spmd fn` together. It runs at once, and if it fails on one rank it fails on all, with that rank's message. */
HONE_API hone_ctx *hone_open_ranks(const char *device, hone_ranks *ranks);

/* Calls a function on arrays that no rank holds whole, as `hone run --distribute` does. All ranks call it together,
 * with the same scalars. Each array among the arguments and results is this rank's part, of any number of rows; joined
 * in rank order, the parts are the array. A function that cannot be split is refused. A context from hone_open is one
 * rank. */
HONE_API hone_value hone_call_distributed(hone_ctx *ctx, const char *source, int count, const hone_value *values);

/* ---- Real-time plans ---- */

typedef struct hone_plan hone_plan;

/* Prepares a function `(state, inputs...) -> (state, outputs...)` for the shapes of these values, which are also the
 * first state and the inputs' first settings. The state is any value, such as an empty tuple; inputs and outputs are
 * scalars or arrays of scalars. A function whose memory or shapes depend on data, or which prints, is refused with the
 * line. NULL on failure. */
HONE_API hone_plan *hone_prepare(hone_ctx *ctx, const char *source, hone_value state, int count,
                                 const hone_value *inputs);
/* The size in bytes of an output, or 0 if there is no such output. */
HONE_API size_t hone_plan_output_size(const hone_plan *plan, int output);
/* Runs the function once and keeps its new state. `inputs` has a pointer for each input; where that, or `inputs`
 * itself, is NULL, the input has its latest setting. `outputs` has a pointer for each output, which may be an input's.
 * On `cpu` it allocates nothing, takes no lock and makes no system call; on `cuda` it replays a graph. It flushes
 * denormals. One thread runs a plan at a time. After a run-time error, runs fail until hone_plan_reset. */
HONE_API int hone_plan_run(hone_plan *plan, const void *const *inputs, void *const *outputs);
/* Changes an input's setting without a lock, while another thread may be running the plan. A run sees all of a setting
 * or none of it. One thread sets a given input at a time. */
HONE_API int hone_plan_set(hone_plan *plan, int input, const void *data, size_t bytes);
/* A copy of the state, and its replacement by one of the same type and shapes. Neither may overlap a run. */
HONE_API hone_value hone_plan_state(hone_plan *plan);
HONE_API int hone_plan_reset(hone_plan *plan, hone_value state);
/* It accepts NULL. */
HONE_API void hone_plan_free(hone_plan *plan);

/* ---- The caller's place in copy reports ---- */

/* Gives the value back, noting the place for the call that gets it. The macros below do so for C; bindings can for
 * their own language. `file` is copied when it is needed. */
HONE_API hone_value hone_at(hone_value value, const char *file, int line);
/* hone_call, from that place. */
HONE_API hone_value hone_call_at(const char *file, int line, hone_ctx *ctx, const char *source, int count,
                                 const hone_value *values);

#define hone_share(...) (hone_share)(hone_at(__VA_ARGS__, __FILE__, __LINE__))
#define hone_set(array, ...) (hone_set)(hone_at(array, __FILE__, __LINE__), __VA_ARGS__)
#define hone_push(array, ...) (hone_push)(hone_at(array, __FILE__, __LINE__), __VA_ARGS__)

#ifdef __cplusplus
}

template <typename... Values>
inline hone_value hone_apply_at(const char *file, int line, const char *source, Values... values) {
  const hone_value all[] = {values...};
  return hone_call_at(file, line, nullptr, source, sizeof...(values), all);
}
#define hone_apply(source, ...) hone_apply_at(__FILE__, __LINE__, source, __VA_ARGS__)
#else
#define hone_apply(source, ...)                                                                                        \
  hone_call_at(__FILE__, __LINE__, NULL, source, (int)(sizeof((hone_value[]){__VA_ARGS__}) / sizeof(hone_value)),      \
               (hone_value[]){__VA_ARGS__})
#endif

#include "hone_profile.h"

#endif
