// Every operation on GNU C's vectors, for any machine. link.h explains the form, and vectors.h how they are used.

//@ start
#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wpsabi"
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#define EACH_LANE(lane, count) UNROLLED for (int lane = 0; lane < count; lane++)
#define EACH_BIT(lane, bits) for (u32 rest = bits, lane; rest && (lane = __builtin_ctz(rest), 1); rest &= rest - 1)
#define EACH_DISTANCE(apart, count) UNROLLED for (int step = 0, apart = 1; step < count; step++, apart *= 2)

//@ V=bool
typedef M V;

//@ V=number
typedef T V __attribute__((vector_size(BYTES)));

//@ splat V=bool
#define splat_V(x) splat_M(-(x))

//@ splat V=number
// Unlike a sum with zero, a difference keeps the sign of a zero.
#define splat_V(x) ((T)(x) - (V){0})

//@ iota V=integer
#define iota_V ((V){NUMBERS})

//@ ramp V=integer
#define ramp_V(first, stride) ((V)((U)(first) + (U)(stride)*iota_UV))

//@ count V=float
// An i64 ramp with a small stride, as floats.
INLINE V count_V(i64 first, i32 stride) {
  if (UNLIKELY((u64)first + (1u << 30) >= 1u << 31)) {
    V far = {0};
    for (int lane = 0; lane < LANES; lane++) far[lane] = (T)add_i64(first, lane * stride);
    return far;
  }
  return convert_i32_V(ramp_WORDV(first, stride));
}

//@ first V=bool
#define first_V(count) ((V)(iota_M < splat_M(count)))

//@ OP=below|upto A=integer V=bool
// The lanes of a ramp that are below, or up to, a bound.
INLINE V OP_A_V(A x, A bound, u32 stride) {
  if (UNLIKELY(run_unwrapped_A(x, stride) < LANES)) {
    V wrapped = {0};
    for (int lane = 0; lane < LANES; lane++) wrapped[lane] = -OP_A(add_A(x, lane * stride), bound);
    return wrapped;
  }
  return first_V(OP_A(x, bound) ? min_u64(run_OP_A(x, bound, stride), LANES) : 0);
}

//@ below T=integer
#define below_T(x, bound) ((x) < (bound))

//@ upto T=integer
#define upto_T(x, bound) ((x) <= (bound))

//@ run unwrapped T=integer
// The run_ helpers count the turns for which a fact about a rising x stays as it is, or fewer.
#define run_unwrapped_T(x, stride) ((u64)sub_U(HIGHEST, x) / (stride))

//@ run below T=integer
HELPER u64 run_below_T(T x, T bound, u32 stride) {
  return x < bound ? (u64)(sub_U(bound, x) - 1) / stride + 1 : run_unwrapped_T(x, stride);
}

//@ run upto T=integer
HELPER u64 run_upto_T(T x, T bound, u32 stride) {
  return x <= bound ? min_u64(sub_U(bound, x) / stride, ~1ull) + 1 : run_unwrapped_T(x, stride);
}

//@ run apart T=integer
#define run_apart_T(x, bound, stride) ((u64)sub_U(bound, x) / (stride))

//@ run period T=integer
HELPER u64 run_period_T(T x, T period) {
  return x >= 0 && period > 0 ? min_u64(period - x % period, run_unwrapped_T(x, 1)) : 0;
}

//@ more V=integer
// The lanes of a loop that have another turn.
#define more_V(index, to, step) lt_UV((UV)(step), (UV)(to) - (UV)(index))

//@ bits V=bool
INLINE u32 bits_V(V mask) {
#ifdef SIGNS_LANES_REGISTER
  return SIGNS_LANES_REGISTER(mask);
#else
  u32 bits = 0;
  EACH_LANE(lane, LANES) bits |= (u32)mask[lane] & 1u << lane;
  return bits;
#endif
}

//@ swap V=bool
#define swap_V swap_M

//@ swap V=number
INLINE V swap_V(V x, int apart) {
#ifdef __clang__
  V swapped = x;
  EACH_LANE(lane, LANES) swapped[lane] = x[lane ^ apart];
  return swapped;
#else
  return __builtin_shuffle(x, iota_IV ^ (I)apart);
#endif
}

//@ shuffle V=number
// The lanes of two vectors, end to end, at constant places.
#ifdef __clang__
#define shuffle_V __builtin_shufflevector
#else
#define shuffle_V(a, b, ...) __builtin_shuffle(a, b, (IV){__VA_ARGS__})
#endif

//@ select V=bool
INLINE V select_V(V mask, V yes, V no) { return (mask & yes) | (~mask & no); }

//@ select V=number
INLINE V select_V(M mask, V yes, V no) {
  IV chosen = cast_ME_IV(mask);
  return (V)((chosen & (IV)yes) | (~chosen & (IV)no));
}

//@ load V=bool
#define load_V(place) cast_u8_V(load_UV(place))

//@ store V=bool
#define store_V(place, x) store_UV(place, cast_bool_UV(x))

//@ load some V=bool
#define load_some_V(place, mask) cast_u8_V(load_some_UV(place, mask))

//@ store some V=bool
#define store_some_V(place, x, mask) store_some_UV(place, cast_bool_UV(x), mask)

//@ loose V=number
typedef T loose_V __attribute__((vector_size(BYTES), aligned(1), may_alias));

//@ load V=number
#define load_V(place) ((V) * (const loose_V *)(place))

//@ gather V=number
// Sixteen lanes of four bytes. The instruction beats the lanes' own loads on Intel from Sapphire Rapids on.
#ifdef __AMX_TILE__
#define gather_V(base, places, ...) ((V)__builtin_ia32_gathersiv16sf((ps16){0}, base, places, -1, 4))
#else
#define gather_V(base, places, ...) ((V){__VA_ARGS__})
#endif

//@ store V=number
#define store_V(place, x) (*(loose_V *)(place) = (x))

//@ streams V=number
// Whether to write so many elements from here past the cache.
#ifdef X86_BYTES
#define streams_V(place, count) ((count) >= (32 << 20) / sizeof(T) && (uintptr_t)(place) % BYTES == 0)
#else
#define streams_V(place, count) 0
#endif

//@ stream V=number
INLINE void stream_V(T *place, V x, bool past_cache) {
#ifdef X86_BYTES
  if (past_cache) {
    __asm__ volatile("vmovntps %1, %0" : "=m"(*(loose_V *)place) : X86_BYTES(x));
    return;
  }
#endif
  store_V(place, x);
}

//@ load some V=number
INLINE V load_some_V(const T *place, M mask) {
#ifdef MASKED_LOAD_BITS_LANES
  return (V)MASKED_LOAD_BITS_LANES(place, cast_ME_IV(mask));
#else
  if (bits_BOOLV(mask) == (1u << LANES) - 1) return load_V(place);
  V x = {0};
  EACH_BIT(lane, bits_BOOLV(mask)) x[lane] = place[lane];
  return x;
#endif
}

//@ store some V=number
INLINE void store_some_V(T *place, V x, M mask) {
  if (bits_BOOLV(mask) == (1u << LANES) - 1) {
    store_V(place, x);
    return;
  }
#ifdef MASKED_STORE_BITS_LANES
  MASKED_STORE_BITS_LANES(place, cast_ME_IV(mask), x);
#else
  EACH_BIT(lane, bits_BOOLV(mask)) place[lane] = x[lane];
#endif
}

//@ convert A=number V=number
// Each lane, as C converts it.
#if defined __clang__ || __GNUC__ >= 9
#define convert_A_V(x) __builtin_convertvector(x, V)
#else
INLINE V convert_A_V(AV x) {
  V converted = {0};
  EACH_LANE(lane, LANES) converted[lane] = (T)x[lane];
  return converted;
}
#endif

//@ cast A=number V=bool
#define cast_A_V(x) ne_AV(x, (AV){0})

//@ cast bool V=number
#define cast_bool_V(x) select_V(x, splat_V(1), splat_V(0))

//@ cast A=small V=float
#define cast_A_V(x) cast_i32_V(cast_A_WORDV(x))

//@ cast A=small V=i32|u32|i64|u64
#define cast_A_V widen_A_V

//@ cast A=i32|u32 V=i64|u64
#define cast_A_V widen_A_V

//@ widen A=integer V=integer
// GCC would take the vector apart.
INLINE V widen_A_V(AV x) {
#if defined X86_BYTES && defined __AVX2__ && !defined __clang__
  V wide;
  __asm__("vpmov" EXTENDS_A LETTER_BITS " %1, %0" : "=" X86_BYTES(wide) : "x"(x));
  return wide;
#else
  return convert_A_V(x);
#endif
}

//@ cast A=i32|u32|i64|u64 V=i8|u8
// GCC narrows vectors well only between neighbouring sizes.
#define cast_A_V(x) convert_TWICE_V(cast_A_TWICEV(x))

//@ cast A=i64|u64 V=i16|u16
#define cast_A_V(x) convert_TWICE_V(cast_A_TWICEV(x))

//@ cast A=float V=small
INLINE V cast_A_V(AV x) {
  x = lesser_AV(greater_AV(select_AV(eq_AV(x, x), x, splat_AV(0)), splat_AV(LOWEST)), splat_AV(HIGHEST));
  return cast_i32_V(convert_A_WORDV(x));
}

//@ cast A=float V=integer
INLINE V cast_A_V(AV x) {
  M low = le_AV(x, splat_AV(LOWEST)), high = le_AV(splat_AV(HIGHEST), x);
  V inside = convert_A_V(select_AV(low | high | ne_AV(x, x), splat_AV(0), x));
  return select_V(low, splat_V(LOWEST), select_V(high, splat_V(HIGHEST), inside));
}

//@ cast A=number V=number
#define cast_A_V(x) convert_A_V(x)

//@ bitcast A=number V=number
#define bitcast_A_V(x) ((V)(x))

//@ eq V=bool
#define eq_V(a, b) (~((a) ^ (b)))

//@ ne V=bool
#define ne_V(a, b) ((a) ^ (b))

//@ lt V=bool
#define lt_V(a, b) (~(a) & (b))

//@ le V=bool
#define le_V(a, b) (~(a) | (b))

//@ eq V=number
#define eq_V(a, b) cast_I_M((IV)((a) == (b)))

//@ ne V=number
#define ne_V(a, b) cast_I_M((IV)((a) != (b)))

//@ lt V=number
#define lt_V(a, b) cast_I_M((IV)((a) < (b)))

//@ le V=number
#define le_V(a, b) cast_I_M((IV)((a) <= (b)))

//@ isnan V=float
#define isnan_V(a) ne_V(a, a)

//@ add V=integer
#define add_V(a, b) ((V)((UV)(a) + (UV)(b)))

//@ sub V=integer
#define sub_V(a, b) ((V)((UV)(a) - (UV)(b)))

//@ mul V=integer
#define mul_V(a, b) ((V)((UV)(a) * (UV)(b)))

//@ neg V=integer
#define neg_V(a) ((V)(-(UV)(a)))

//@ neg V=float
#define neg_V(a) (-(a))

//@ not V=any
#define not_V(a) (~(a))

//@ shl V=integer
#define shl_V(a, b) ((V)((UV)(a) << ((UV)(b) & (BITS - 1))))

//@ shr V=integer
#define shr_V(a, b) ((a) >> ((b) & (BITS - 1)))

//@ plain div V=integer
#define plain_div_V(a, b) ((a) / (b))

//@ plain rem V=integer
#define plain_rem_V(a, b) ((a) % (b))

//@ plain mod V=integer
#define plain_mod_V(a, b) add_V((a) % (b), (V)((a) % (b) < 0) & (b))

//@ min V=bool
#define min_V(a, b) ((a) & (b))

//@ max V=bool
#define max_V(a, b) ((a) | (b))

//@ min V=integer
INLINE V min_V(V a, V b) { return b ^ ((a ^ b) & (V)(a < b)); }

//@ max V=integer
INLINE V max_V(V a, V b) { return a ^ ((a ^ b) & (V)(a < b)); }

//@ lesser V=float
// This and the next give b if neither is the one.
INLINE V lesser_V(V a, V b) {
#ifdef X86_BYTES
  __asm__("vmin" PACKED_BITS " %2, %1, %0" : "=" X86_BYTES(a) : X86_BYTES(a), X86_BYTES(b));
  return a;
#else
  return (V)((IV)b ^ (((IV)a ^ (IV)b) & (IV)(a < b)));
#endif
}

//@ greater V=float
INLINE V greater_V(V a, V b) {
#ifdef X86_BYTES
  __asm__("vmax" PACKED_BITS " %2, %1, %0" : "=" X86_BYTES(a) : X86_BYTES(a), X86_BYTES(b));
  return a;
#else
  return (V)((IV)b ^ (((IV)a ^ (IV)b) & (IV)(a > b)));
#endif
}

//@ min V=float
// The two differ only for zeros and NaNs, where the sign, or the NaN, survives.
INLINE V min_V(V a, V b) { return (V)((IV)lesser_V(a, b) | (IV)lesser_V(b, a)); }

//@ max V=float
#define max_V(a, b) (-min_V(-(a), -(b)))

//@ abs V=signed
#define abs_V(a) max_V(a, neg_V(a))

//@ abs V=unsigned
#define abs_V(a) (a)

//@ abs V=float
#define abs_V(a) ((V)((UV)(a) & ~(U)0 >> 1))

//@ sqrt V=float
INLINE V sqrt_V(V a) {
#ifdef X86_BYTES
  __asm__("vsqrt" PACKED_BITS " %1, %0" : "=" X86_BYTES(a) : X86_BYTES(a));
#else
  EACH_LANE(lane, LANES) a[lane] = sqrt_T(a[lane]);
#endif
  return a;
}

//@ rsqrt V=float
#define rsqrt_V(a) (1 / sqrt_V(a))

//@ OP=floor|ceil|round V=float
INLINE V OP_V(V a) {
#ifdef X86_BYTES
  __asm__(ROUNDS_BYTES PACKED_BITS TOWARDS_OP ", %1, %0" : "=" X86_BYTES(a) : X86_BYTES(a));
#else
  EACH_LANE(lane, LANES) a[lane] = OP_T(a[lane]);
#endif
  return a;
}

//@ fma V=float
INLINE V fma_V(V a, V b, V c) {
#ifdef FMA_BITS_LANES
  c = FMA_BITS_LANES(a, b, c);
#elif defined X86_BYTES && defined __FMA__
  __asm__("vfmadd231" PACKED_BITS " %2, %1, %0" : "+" X86_BYTES(c) : X86_BYTES(a), X86_BYTES(b));
#else
  EACH_LANE(lane, LANES) c[lane] = fma_T(a[lane], b[lane], c[lane]);
#endif
  return c;
}

//@ OP=popcount|clz|div|rem|mod|cdiv V=number
#define OP_V each_OP_V

//@ opaque T=integer
// A lane's result may simplify to a comparison, as that of `x / x` does. GCC 12.2 would join those into a comparison of
// vectors, and take its mask of -1s for the 1s.
INLINE T opaque_T(T x) {
  __asm__("" : "+r"(x));
  return x;
}

//@ opaque T=float
#define opaque_T(x) (x)

//@ each OP=popcount|clz V=number
HELPER V each_OP_V(V a) {
  for (int lane = 0; lane < LANES; lane++) a[lane] = opaque_T(OP_T(a[lane]));
  return a;
}

//@ each OP=div|rem|mod|cdiv V=number
HELPER V each_OP_V(V a, V b) {
  for (int lane = 0; lane < LANES; lane++) a[lane] = opaque_T(OP_T(a[lane], b[lane]));
  return a;
}
