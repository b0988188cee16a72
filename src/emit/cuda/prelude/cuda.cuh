// CUDA for NVRTC, without headers. link.h explains the form.

//@ start
#pragma nv_diag_suppress 177, 550
#define HELPER static __device__ __forceinline__
#define RARE HELPER
#define UNLIKELY(x) __builtin_expect(x, 0)
#define LIBM(name, suffix) name##suffix
#define IN_global
#define IN_shared

//@ V=number
struct __attribute__((aligned(LANES * sizeof(T) < 16 ? LANES * sizeof(T) : 16))) V {
  T at[LANES];
};

//@ OP=min|max f32
HELPER f32 OP_f32(f32 a, f32 b) {
#if __CUDA_ARCH__ >= 800
  asm("OP.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  if (a != a || b != b) return a + b;
  asm("OP.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#endif
}

//@ cast f32 i32
HELPER i32 cast_f32_i32(f32 x) {
  i32 result;
  asm("cvt.rzi.s32.f32 %0, %1;" : "=r"(result) : "f"(x));
  return result;
}

//@ cast f32 u32
HELPER u32 cast_f32_u32(f32 x) {
  u32 result;
  asm("cvt.rzi.u32.f32 %0, %1;" : "=r"(result) : "f"(x));
  return result;
}

//@ cast f32 T=i8|i16|u8|u16
#define cast_f32_T(x) ((T)min_i32(max_i32(cast_f32_i32(x), LOWEST), HIGHEST))

//@ widen f16
HELPER f32 widen_f16(u16 bits) {
  f32 x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

//@ narrow f16
HELPER u16 narrow_f16(f32 x) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

//@ narrow bf16
HELPER u16 narrow_bf16(f32 x) {
#if __CUDA_ARCH__ >= 800
  u16 bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
#else
  const u32 bits = bitcast_f32_u32(x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

//@ normal rsqrt f32
HELPER f32 normal_rsqrt_f32(f32 a) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(a));
  return a;
}

//@ rsqrt T=float if fast
#define rsqrt_T LIBM(rsqrt, SUFFIX)

//@ popcount u32
#define popcount_u32(a) ((u32)__popc(a))

//@ popcount u64
#define popcount_u64(a) ((u64)__popcll(a))

//@ clz u32
#define clz_u32(a) ((u32)__clz((i32)(a)))

//@ clz u64
#define clz_u64(a) ((u64)__clzll((i64)(a)))

//@ SPACE=global|shared cas T=u32|u64
#define SPACE_cas_T(place, expected, x) atomicCAS(place, (T)(expected), (T)(x))

//@ SPACE=global|shared add T=i32|u32|i64|u64
#define SPACE_add_T(place, x) ((T)atomicAdd((U *)(place), (U)(x)))

//@ SPACE=global|shared add f64 if fast
HELPER f64 SPACE_add_f64(f64 *place, f64 x) {
#if __CUDA_ARCH__ >= 600
  return atomicAdd(place, x);
#else
  for (u64 seen = *(volatile u64 *)place;;) {
    u64 old = seen;
    seen = atomicCAS((u64 *)place, old, bitcast_f64_u64(bitcast_u64_f64(old) + x));
    if (seen == old) return bitcast_u64_f64(old);
  }
#endif
}

//@ global add f32 if fast
// The hardware flushes subnormals here. With a term of 2^-100 or more, that changes no sum.
HELPER f32 global_add_f32(f32 *place, f32 x) {
  if (!UNLIKELY(fabsf(x) < 0x1p-100f)) return atomicAdd(place, x);
  for (u32 seen = *(volatile u32 *)place;;) {
    u32 old = seen, sum = bitcast_f32_u32(bitcast_u32_f32(old) + x);
    if (sum == old || (seen = atomicCAS((u32 *)place, old, sum)) == old) return bitcast_u32_f32(old);
  }
}

//@ shared add f32 if fast
#define shared_add_f32 atomicAdd

//@ SPACE=global|shared min T=i32|u32|i64|u64
#define SPACE_min_T atomicMin

//@ SPACE=global|shared max T=i32|u32|i64|u64
#define SPACE_max_T atomicMax

//@ SPACE=global|shared exchange T=i32|u32|i64|u64|float
#define SPACE_exchange_T(place, x) bitcast_U_T(atomicExch((U *)(place), bitcast_T_U(x)))

//@ shuffle u32
#define shuffle_u32(x, lane) __shfl_sync(0xffffffffu, x, lane)

//@ ballot u64
#define ballot_u64(x) ((u64)__ballot_sync(0xffffffffu, x))

//@ agreeing u64
// Written in C, it takes twice as many instructions.
HELPER u64 agreeing_u64(i32 x) {
  u32 lanes;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, 0xffffffff; @!p not.b32 %0, %0; }"
               : "=r"(lanes) : "r"(x));
  return lanes;
}

//@ meet i64
// A barrier for the grid; false if a check has failed. The blocks' arrivals add up to 2^31, and so flip the top bit.
HELPER bool meet_i64(i64 *status, i64 *arrivals, u32 *phase, bool can_fail) {
#if __CUDA_ARCH__ >= 900
  u32 cluster;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(cluster));
  if (cluster > 1) {
    // A block that has ended counts as having arrived.
    asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" : : : "memory");
    return !can_fail || !__syncthreads_or(threadIdx.x == 0 && *(volatile u32 *)status != 0);
  }
#endif
  __syncthreads();
  if (gridDim.x == 1) return true;
  bool has_failed = false;
  if (threadIdx.x == 0) {
    u32 now, share = blockIdx.x == 0 ? 0x80000000u - (gridDim.x - 1) : 1;
    asm volatile("red.add.release.gpu.u32 [%0], %1;" : : "l"(arrivals), "r"(share) : "memory");
#pragma unroll 1
    for (u32 polls = 1; !has_failed; polls++) {
      asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(now) : "l"(arrivals) : "memory");
      if ((i32)(*phase ^ now) < 0) break;
      if (polls % 64 == 0) has_failed = *(volatile u32 *)status != 0;
    }
    *phase = now;
  }
  return !__syncthreads_or(has_failed);
}

//@ join i64
// Reads that bit, which stays until this block arrives. False if an earlier kernel has failed, perhaps half way.
HELPER bool join_i64(i64 *status, i64 *arrivals, u32 *phase) {
  if (gridDim.x == 1) return true;
  if (threadIdx.x == 0) *phase = *(volatile u32 *)arrivals;
  return !__syncthreads_or(threadIdx.x == 0 && *(volatile u32 *)status != 0);
}
