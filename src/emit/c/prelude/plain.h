// Portable C11, for builds ahead of time. link.h explains the form.

//@ start
#include <math.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#ifdef __GNUC__
#pragma GCC diagnostic ignored "-Wunused-variable"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wtype-limits"
#endif
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef float f32;
typedef double f64;
#define RARE static
#define UNLIKELY(x) (x)
#define LIBM(name, suffix) name##suffix
#define FENCE() atomic_thread_fence(memory_order_seq_cst)

//@ start
#if defined __clang__ || !defined __GNUC__
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off")
#ifdef __AVX512F__
// It makes shuffles of scalar loads, and gcc 12 takes some of eight doubles for ones that stay in their lanes.
#pragma GCC optimize("no-tree-slp-vectorize")
#endif
#endif

//@ popcount T=u32|u64
HELPER T popcount_T(T a) {
  T count = 0;
  for (; a; a &= a - 1) count++;
  return count;
}

//@ clz T=u32|u64
HELPER T clz_T(T a) {
  T count = BITS;
  for (; a; a >>= 1) count--;
  return count;
}

//@ global add T=integer
#define global_add_T(place, x) atomic_fetch_add_explicit((_Atomic T *)(place), x, memory_order_relaxed)

//@ global cas T=integer
HELPER T global_cas_T(T *place, T expected, T x) {
  atomic_compare_exchange_strong((_Atomic T *)place, &expected, x);
  return expected;
}
