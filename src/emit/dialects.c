// The table of each language that Hone emits. What needs more than a phrase is in its preludes.
#include "emit/walker.h"

#define HOST_DIALECT                                                                                                   \
  .host = true, .kernel = "static inline bool", .global = "", .shared = "", .shared_pointer = "", .aligned = "",       \
  .unaliased = "restrict", .ids = {"0", "0", "0", "block[0]", "block[1]", "block[2]"}, .fence = "FENCE();",            \
  .vote = "%s"

static const dialect c_dialect = {HOST_DIALECT,
                                  .preludes = {SHARED_PRELUDE("types.h"), PRELUDE("c", "gnu.h"), PRELUDE("c", "x86.h"),
                                               PRELUDE("c", "vector_math.h"), PRELUDE("c", "vector.h"),
                                               PRELUDE("c", "host.h"), SHARED_PRELUDE("common.h")}};

static const dialect plain_c_dialect = {
    HOST_DIALECT, .preludes = {PRELUDE("c", "plain.h"), PRELUDE("c", "host.h"), SHARED_PRELUDE("common.h")}};

static const dialect cuda_dialect = {
    .preludes = {SHARED_PRELUDE("types.h"), PRELUDE("cuda", "cuda.cuh"), SHARED_PRELUDE("common.h")},
    .kernel = "extern \"C\" __global__ void",
    .thread_bound = " __launch_bounds__(%d%s)",
    .global = "",
    .shared = "__shared__ ",
    .shared_pointer = "",
    .aligned = " __attribute__((aligned(16)))",
    .shared_alignment = 16,
    .most_static_shared = 48 << 10,
    .unaliased = "__restrict__",
    .ids = {"threadIdx.x", "threadIdx.y", "threadIdx.z", "blockIdx.x", "blockIdx.y", "blockIdx.z"},
    .barrier = "__syncthreads();",
    .fence = "__threadfence();",
    .vote = "__syncthreads_or(%s) != 0",
    .unroll = "#pragma unroll",
    .rolled = "#pragma unroll 1",
    .members = {"at[0]", "at[1]", "at[2]", "at[3]"},
};

static const dialect opencl_dialect = {
    .preludes = {PRELUDE("opencl", "opencl.cl"), SHARED_PRELUDE("common.h")},
    .kernel = "__kernel void",
    .ends_together = true,
    .block_shape = " __attribute__((reqd_work_group_size(%d, %d, %d)))",
    .lane_count = " LANE_COUNT(%d)",
    .global = "__global ",
    .shared = "__local ",
    .shared_pointer = "__local ",
    .aligned = " __attribute__((aligned(32)))",
    .shared_alignment = 32,
    .votes_in_memory = true,
    .unaliased = "restrict",
    .ids = {"get_local_id(0)", "get_local_id(1)", "get_local_id(2)", "get_group_id(0)", "get_group_id(1)",
            "get_group_id(2)"},
    .barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);",
    .fence = "FENCE();",
    .vote = "vote_bool(&votes, %s)",
    .vote_state = "__local u32 votes;",
    .unroll = "#pragma unroll",
    .rolled = "#pragma unroll 1",
    .members = {"x", "y", "z", "w"},
};

const dialect *const emit_dialects[] = {
    [EMIT_C] = &c_dialect,           [EMIT_PLAIN_C] = &plain_c_dialect, [EMIT_CUDA] = &cuda_dialect,
    [EMIT_OPENCL] = &opencl_dialect, [EMIT_GLSL] = &glsl_dialect,       [EMIT_METAL] = &metal_dialect,
};
