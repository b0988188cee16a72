// The math functions. Each has one implementation, for a whole register, which scalars and shorter vectors go through
// too, so that all get the same bits. link.h explains the form.
//
// The commonest f32 functions are inline: a call to libmvec spills every register, and leaves large and small arguments
// to scalar code. Each polynomial is a minimax fit, and each function is within 2 ULP.

//@ mad V=float
// a * b + c, of vectors or scalars, fused where that is fast. The compiler fuses nothing by itself.
#if defined __FMA__ || defined __ARM_FEATURE_FMA
#define mad_V(a, b, c) fma_V((a) - (V){0}, (b) - (V){0}, (c) - (V){0})
#else
#define mad_V(a, b, c) ((a) * (b) + (c))
#endif

//@ nearest V=f32
// Adding this to a float below 2^22 rounds it to an integer, which the sum's low bits then hold.
#define nearest_V 0x1.8p23f

//@ exp V=f32
INLINE V exp_V(V x) {
  // These keep a NaN. Beyond them the result is 0 or Infinity anyway.
  x = lesser_V(splat_V(89), greater_V(splat_V(-104), x));
  V sum = mad_V(x, 1.44269504f, nearest_V), n = sum - nearest_V;
  V r = mad_V(n, -1.42860677e-6f, mad_V(n, -0.693145751953125f, x));
  V tail = mad_V(mad_V(0.0013821023f, r, 0.008368674f), r, 0.041668262f);
  tail = mad_V(mad_V(tail, r, 0.16666521f), r, 0.49999994f);
  V near = mad_V(r * r, tail, r) + 1;
  // The power of two comes in halves, so that the result can be subnormal or overflow.
  UV half = (UV)sum >> 1 << 23, rest = ((UV)sum << 23) - half;
  return near * (V)(half + 0x3f800000u) * (V)(rest + 0x3f800000u);
}

//@ log V=f32
INLINE V log_V(V x) {
  // x is 2^n (1 + f), with f between -1/3 and 1/3.
  IV power = (IV)((UV)x - 0x3f2aaaabu) >> 23;
  V n = convert_i32_V(power), f = (V)((UV)x - ((UV)power << 23)) - 1, square = f * f;
  V high = mad_V(mad_V(0.14020345f, f, -0.15383616f), square, mad_V(0.13997173f, f, -0.16417028f));
  V low = mad_V(mad_V(0.20011072f, f, -0.2500775f), square, mad_V(0.333332f, f, -0.49999937f));
  V result = mad_V(n, 0.693147182f, mad_V(mad_V(high, square * square, low), square, f));
  M unusual = lt_IV(splat_IV(-0x01000001), (IV)((UV)x + 0x7f800000u));
  return UNLIKELY(bits_BOOLV(unusual) != 0) ? select_V(unusual, each_log_V(x), result) : result;
}

//@ erf V=f32
INLINE V erf_V(V x) {
  V size = lesser_V(splat_V(4), abs_V(x)), s = size * size;
  V small = mad_V(mad_V(mad_V(-0.00060082314f, s, 0.0049969982f), s, -0.026769552f), s, 0.11281908f);
  small = mad_V(mad_V(mad_V(small, s, -0.37612504f), s, 0.12837915f), size, size);
  // From 0.9 on it is 1 - 2^power.
  V power = mad_V(mad_V(mad_V(-0.0018056146f, size, 0.022475775f), size, -0.13144268f), size, -0.93884146f);
  power = mad_V(mad_V(power, size, -1.6160938f), size, -0.0027088574f);
  V sum = power + nearest_V, f = power - (sum - nearest_V);
  V near = mad_V(mad_V(mad_V(0.001326941f, f, 0.009671294f), f, 0.055507112f), f, 0.24022247f);
  near = mad_V(mad_V(near, f, 0.693147f), f, 1);
  V large = 1 - (V)((UV)near + ((UV)sum << 23));
  return (V)((UV)select_V(lt_V(splat_V(0.9f), size), large, small) | ((UV)x & 0x80000000u));
}

//@ tanh V=f32
INLINE V tanh_V(V x) {
  V size = abs_V(x), s = x * x;
  V small = mad_V(mad_V(mad_V(-0.005704992f, s, 0.020639094f), s, -0.05373972f), s, 0.13331442f);
  small = mad_V(mad_V(small, s, -0.3333328f) * s, size, size);
  V large = 1 - 2 / (exp_V(2 * size) + 1);
  return (V)((UV)select_V(lt_V(size, splat_V(0.625f)), small, large) | ((UV)x & 0x80000000u));
}

//@ normal rsqrt V=f32 if fast whole
// For an x that is not subnormal, which only the widest estimate can take. Zen 3 divides sooner than it refines.
INLINE V normal_rsqrt_V(V x) {
#if defined X86_BYTES && defined __FMA__ && !defined __znver3__
  V guess;
  __asm__(ESTIMATES_BYTES " %1, %0" : "=" X86_BYTES(guess) : X86_BYTES(x));
  // For zeros and Infinity the guess is right, and the error NaN.
  V error = lesser_V(mad_V(-(x * guess), guess, 1), splat_V(1));
  return mad_V(guess * error, BYTES == 64 ? splat_V(0.5f) : mad_V(0.375f, error, 0.5f), guess);
#else
  return 1 / sqrt_V(x);
#endif
}

//@ rsqrt V=f32 if fast whole
INLINE V rsqrt_V(V x) {
#if BYTES == 64
  return normal_rsqrt_V(x);
#else
  M tiny = lt_V(x, splat_V(0x1p-126f));
  return UNLIKELY(bits_BOOLV(tiny) != 0) ? select_V(tiny, 1 / sqrt_V(x), normal_rsqrt_V(x)) : normal_rsqrt_V(x);
#endif
}

//@ normal rsqrt V=f32 if fast
#define normal_rsqrt_V(x) part_V(normal_rsqrt_WHOLE(whole_V(x)))

//@ rsqrt V=f32 if fast
#define rsqrt_V(x) part_V(rsqrt_WHOLE(whole_V(x)))

//@ OP=exp|log|sin|cos|tan|tanh|erf V=float if libmvec whole
#ifdef LIBMVEC_BYTES
extern V OP_V(V) __asm__(LIBMVEC_BYTES "LANES"
                                       "v_"
                                       "OP"
                                       "SUFFIX") __attribute__((const));
#else
#define OP_V each_OP_V
#endif

//@ OP=pow|atan2 V=float if libmvec whole
#ifdef LIBMVEC_BYTES
extern V OP_V(V, V) __asm__(LIBMVEC_BYTES "LANES"
                                          "vv_"
                                          "OP"
                                          "SUFFIX") __attribute__((const));
#else
#define OP_V each_OP_V
#endif

//@ OP=exp|log|sin|cos|tan|tanh|erf V=float if libmvec
#define OP_V(x) part_V(OP_WHOLE(whole_V(x)))

//@ OP=pow|atan2 V=float if libmvec
#define OP_V(a, b) part_V(OP_WHOLE(whole_V(a), whole_V(b)))

//@ OP=exp|log|sin|cos|tan|tanh|erf|pow|atan2 V=float
#define OP_V each_OP_V

//@ each OP=exp|log|sin|cos|tan|tanh|erf V=float
HELPER V each_OP_V(V a) {
  for (int lane = 0; lane < LANES; lane++) a[lane] = LIBM(OP, SUFFIX)(a[lane]);
  return a;
}

//@ each OP=pow|atan2 V=float
HELPER V each_OP_V(V a, V b) {
  for (int lane = 0; lane < LANES; lane++) a[lane] = LIBM(OP, SUFFIX)(a[lane], b[lane]);
  return a;
}

//@ whole V=float
// The other lanes hold 1, for which no function takes a slow path.
INLINE WHOLE whole_V(V x) {
  union {
    WHOLE all;
    V first;
  } both = {splat_WHOLE(1)};
  both.first = x;
  return both.all;
}

//@ part V=float
INLINE V part_V(WHOLE x) {
  union {
    WHOLE all;
    V first;
  } both = {x};
  return both.first;
}

//@ whole T=float
INLINE WHOLE whole_T(T x) {
  WHOLE all = splat_WHOLE(1);
  all[0] = x;
  return all;
}

//@ OP=exp|log|tanh|erf T=f32 if vectors
HELPER T OP_T(T x) { return OP_WHOLE(splat_WHOLE(x))[0]; }

//@ rsqrt T=f32 if fast vectors
HELPER T rsqrt_T(T x) { return rsqrt_WHOLE(splat_WHOLE(x))[0]; }

//@ OP=exp|log|sin|cos|tan|tanh|erf T=float if libmvec vectors
#ifdef LIBMVEC_REGISTER
#define OP_T(x) OP_WHOLE(whole_T(x))[0]
#else
#define OP_T LIBM(OP, SUFFIX)
#endif

//@ OP=pow|atan2 T=float if libmvec vectors
#ifdef LIBMVEC_REGISTER
#define OP_T(a, b) OP_WHOLE(whole_T(a), whole_T(b))[0]
#else
#define OP_T LIBM(OP, SUFFIX)
#endif
