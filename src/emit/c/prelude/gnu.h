// GNU C without headers, which would cost more time to read than a kernel takes to compile. link.h explains the form.

//@ start
#if __STDC_VERSION__ < 202311L // since then it is a keyword
typedef _Bool bool;
#endif
typedef __UINTPTR_TYPE__ uintptr_t;
#define RARE static __attribute__((cold, noinline))
#define UNLIKELY(x) __builtin_expect(x, 0)
#define LIBM(name, suffix) __builtin_##name##suffix
#define FENCE() __atomic_thread_fence(__ATOMIC_SEQ_CST)

//@ popcount T=u32|u64
#define popcount_T(a) ((T)__builtin_popcountll(a))

//@ clz T=u32|u64
HELPER T clz_T(T a) { return a ? (T)__builtin_clzll(a) - (64 - BITS) : BITS; }

//@ global add T=integer
#define global_add_T(place, x) __atomic_fetch_add(place, x, __ATOMIC_RELAXED)

//@ global exchange T=integer
#define global_exchange_T(place, x) __atomic_exchange_n(place, x, __ATOMIC_RELAXED)

//@ global cas T=integer
HELPER T global_cas_T(T *place, T expected, T x) {
  __atomic_compare_exchange_n(place, &expected, x, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}
