// Metal Shading Language 3, to be compiled without fast math. link.h explains the form.

//@ start
#include <metal_stdlib>
using namespace metal;
typedef char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef float f32;
#define HELPER static inline
#define RARE HELPER
#define UNLIKELY(x) (x)
#define LIBM(name, suffix) precise::name
#define IN_global device
#define IN_shared threadgroup
#define IDS uint3 thread_id [[thread_position_in_threadgroup]], uint3 block_id [[threadgroup_position_in_grid]]
#define BARRIER() threadgroup_barrier(mem_flags::mem_device | mem_flags::mem_threadgroup)
#define FENCE() atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst, thread_scope_device)

//@ V=number
typedef vec<T, LANES> V;

//@ bitcast A=number T=number
#define bitcast_A_T(x) as_type<T>((A)(x))

//@ mad f32
#define mad_f32 precise::fma

//@ OP=popcount|clz u32
#define OP_u32(a) OP((u32)(a))

//@ popcount u64
HELPER u64 popcount_u64(u64 a) { return popcount((u32)a) + popcount((u32)(a >> 32)); }

//@ clz u64
HELPER u64 clz_u64(u64 a) { return a >> 32 ? clz((u32)(a >> 32)) : 32 + clz((u32)a); }

//@ own OP=add|min|max|exchange T=number
HELPER T own_OP_T(thread T *cell, T x) {
  const T old = *cell;
  *cell = OP_T(old, x);
  return old;
}

//@ own cas T=number
HELPER T own_cas_T(thread T *cell, T expected, T x) {
  return own_exchange_T(cell, bitcast_T_U(*cell) == bitcast_T_U(expected) ? x : *cell);
}

//@ SPACE=global|shared cas u32
// Metal's may fail for no reason.
HELPER u32 SPACE_cas_u32(IN_SPACE u32 *place, u32 expected, u32 x) {
  IN_SPACE atomic_uint *cell = (IN_SPACE atomic_uint *)place;
  u32 seen = expected;
  while (!atomic_compare_exchange_weak_explicit(cell, &seen, x, memory_order_relaxed, memory_order_relaxed))
    if (seen != expected) break;
  return seen;
}

//@ SPACE=global|shared OP=add|min|max T=i32|u32
#define SPACE_OP_T(place, x) atomic_fetch_OP_explicit((IN_SPACE atomic<T> *)(place), (T)(x), memory_order_relaxed)

//@ SPACE=global|shared exchange T=i32|u32
#define SPACE_exchange_T(place, x) atomic_exchange_explicit((IN_SPACE atomic<T> *)(place), (T)(x), memory_order_relaxed)

//@ SPACE=global|shared add T=i64|u64
HELPER void SPACE_add_T(IN_SPACE T *place, T x) {
  IN_SPACE u32 *halves = (IN_SPACE u32 *)place;
  u32 low = (u32)x, high = (u32)((u64)x >> 32) + (SPACE_add_u32(halves, low) + low < low);
  if (high != 0) SPACE_add_u32(halves + 1, high);
}

//@ vote bool
HELPER bool vote_bool(threadgroup u32 *votes, uint3 id, bool x) {
  BARRIER();
  if (id.x + id.y + id.z == 0) *votes = 0;
  BARRIER();
  if (x) shared_exchange_u32(votes, 1);
  BARRIER();
  return *votes != 0;
}
