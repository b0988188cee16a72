// OpenCL C 1.2, with inline PTX where the compiler is NVIDIA's. link.h explains the form.

//@ start
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#endif
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
typedef char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef float f32;
#define OF_i8(lanes) char##lanes
#define OF_i16(lanes) short##lanes
#define OF_i32(lanes) int##lanes
#define OF_i64(lanes) long##lanes
#define OF_u8(lanes) uchar##lanes
#define OF_u16(lanes) ushort##lanes
#define OF_u32(lanes) uint##lanes
#define OF_u64(lanes) ulong##lanes
#define OF_f32(lanes) float##lanes
#define OF_f64(lanes) double##lanes
#define HELPER static inline
#define RARE HELPER
#define UNLIKELY(x) (x)
#define LIBM(name, suffix) name
#ifdef cl_intel_required_subgroup_size
#define LANE_COUNT(count) __attribute__((intel_reqd_sub_group_size(count)))
#else
#define LANE_COUNT(count)
#endif
#define IN_global __global
#define IN_shared __local
#define FENCE() mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

//@ start
#pragma OPENCL FP_CONTRACT OFF

//@ start if ptx
// mem_fence orders memory only within a block there.
#undef FENCE
#define FENCE() asm volatile("membar.gl;" ::: "memory")

//@ V=number
typedef OF_T(LANES) V;

//@ mul f32 if ptx
HELPER f32 mul_f32(f32 a, f32 b) {
  asm("mul.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

//@ mul f64 if ptx
HELPER f64 mul_f64(f64 a, f64 b) {
  asm("mul.rn.f64 %0, %0, %1;" : "+d"(a) : "d"(b));
  return a;
}

//@ normal rsqrt f32 if ptx
HELPER f32 normal_rsqrt_f32(f32 a) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(a));
  return a;
}

//@ rsqrt T=float if fast
#define rsqrt_T rsqrt

//@ OP=popcount|clz T=u32|u64
#define OP_T(a) OP((T)(a))

//@ SPACE=global|shared cas u32
#define SPACE_cas_u32(place, expected, x) atomic_cmpxchg(place, (u32)(expected), (u32)(x))

//@ SPACE=global|shared cas u64
#define SPACE_cas_u64(place, expected, x) atom_cmpxchg(place, (u64)(expected), (u64)(x))

//@ SPACE=global|shared OP=add|min|max T=i32|u32
#define SPACE_OP_T atomic_OP

//@ SPACE=global|shared add T=i64|u64
#define SPACE_add_T atom_add

//@ SPACE=global|shared exchange T=i32|u32|f32
#define SPACE_exchange_T atomic_xchg

//@ SPACE=global|shared exchange T=i64|u64
#define SPACE_exchange_T atom_xchg

//@ global add f32 if ptx fast
// The hardware flushes subnormals here. With a term of 2^-100 or more, that changes no sum.
HELPER f32 global_add_f32(__global f32 *place, f32 x) {
  if (fabs(x) < 0x1p-100f) {
    for (u32 seen = *(volatile __global u32 *)place;;) {
      u32 old = seen, sum = as_uint(as_float(old) + x);
      if (sum == old || (seen = atomic_cmpxchg((volatile __global u32 *)place, old, sum)) == old) return as_float(old);
    }
  }
  f32 old;
  asm volatile("atom.global.add.f32 %0, [%1], %2;" : "=f"(old) : "l"(place), "f"(x) : "memory");
  return old;
}

//@ vote bool
HELPER bool vote_bool(__local u32 *votes, bool x) {
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) + get_local_id(1) + get_local_id(2) == 0) *votes = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (x) atomic_or(votes, 1u);
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  return *votes != 0;
}

//@ shuffle u32 if ptx
HELPER u32 shuffle_u32(u32 x, i32 lane) {
  u32 result;
  asm volatile("shfl.sync.idx.b32 %0, %1, %2, 31, 0xffffffff;" : "=r"(result) : "r"(x), "r"(lane));
  return result;
}

//@ ballot u64 if ptx
HELPER u64 ballot_u64(u32 x) {
  u32 result;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, 0xffffffff; }"
               : "=r"(result) : "r"(x));
  return result;
}

//@ shuffle u32
#define shuffle_u32(x, lane) sub_group_shuffle((u32)(x), (u32)(lane) & (get_max_sub_group_size() - 1))

//@ ballot u64
#define ballot_u64(x) as_ulong(sub_group_ballot(x).xy)
