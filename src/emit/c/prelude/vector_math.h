// The commonest f32 functions on vectors, inline: a call to libmvec spills every register, and leaves large and small
// arguments to scalar code. Each polynomial is a minimax fit, and each function is within 2 ULP.

//@ nearest V=f32
// Adding this to a float below 2^22 rounds it to an integer, which the sum's low bits then hold.
#define nearest_V 0x1.8p23f

//@ mad V=f32
// a * b + c, fused where that is fast. The compiler fuses nothing by itself.
#if defined __FMA__ || defined __ARM_FEATURE_FMA
#define mad_V fma_V
#else
#define mad_V(a, b, c) ((a) * (b) + (c))
#endif

//@ horner V=f32
// A step of Horner's rule.
#define horner_V(p, x, c) mad_V(p, x, splat_V(c))

//@ line V=f32
#define line_V(slope, x, c) horner_V(splat_V(slope), x, c)

//@ exp V=f32
INLINE V exp_V(V x) {
  // These keep a NaN. Beyond them the result is 0 or Infinity anyway.
  x = lesser_V(splat_V(89), greater_V(splat_V(-104), x));
  V sum = line_V(1.44269504f, x, nearest_V), n = sum - nearest_V;
  V r = mad_V(n, splat_V(-1.42860677e-6f), mad_V(n, splat_V(-0.693145751953125f), x));
  V tail = horner_V(line_V(0.0013821023f, r, 0.008368674f), r, 0.041668262f);
  tail = horner_V(horner_V(tail, r, 0.16666521f), r, 0.49999994f);
  V near = mad_V(r * r, tail, r) + 1;
  // The power of two comes in halves, so that the result can be subnormal or overflow.
  UV half = (UV)sum >> 1 << 23, rest = ((UV)sum << 23) - half;
  return near * (V)(half + 0x3f800000u) * (V)(rest + 0x3f800000u);
}

//@ log V=f32
INLINE V log_V(V x) {
  // x is 2^n (1 + f), with f between -1/3 and 1/3.
  IV power = (IV)((UV)x - 0x3f2aaaabu) >> 23;
  V n = __builtin_convertvector(power, V), f = (V)((UV)x - ((UV)power << 23)) - 1, square = f * f;
  V high = mad_V(line_V(0.14020345f, f, -0.15383616f), square, line_V(0.13997173f, f, -0.16417028f));
  V low = mad_V(line_V(0.20011072f, f, -0.2500775f), square, line_V(0.333332f, f, -0.49999937f));
  V result = mad_V(n, splat_V(0.693147182f), mad_V(mad_V(high, square * square, low), square, f));
  M unusual = lt_IV(splat_IV(-0x01000001), (IV)((UV)x + 0x7f800000u));
  return UNLIKELY(bits_BOOLV(unusual) != 0) ? select_V(unusual, each_log_V(x), result) : result;
}

//@ erf V=f32
INLINE V erf_V(V x) {
  V size = lesser_V(splat_V(4), abs_V(x)), s = size * size;
  V small = horner_V(horner_V(line_V(-0.00060082314f, s, 0.0049969982f), s, -0.026769552f), s, 0.11281908f);
  small = mad_V(horner_V(horner_V(small, s, -0.37612504f), s, 0.12837915f), size, size);
  // From 0.9 on it is 1 - 2^power.
  V power = horner_V(horner_V(line_V(-0.0018056146f, size, 0.022475775f), size, -0.13144268f), size, -0.93884146f);
  power = horner_V(horner_V(power, size, -1.6160938f), size, -0.0027088574f);
  V sum = power + nearest_V, f = power - (sum - nearest_V);
  V near = horner_V(line_V(0.001326941f, f, 0.009671294f), f, 0.055507112f);
  near = horner_V(horner_V(horner_V(near, f, 0.24022247f), f, 0.693147f), f, 1);
  V large = 1 - (V)((UV)near + ((UV)sum << 23));
  return (V)((UV)select_V(lt_V(splat_V(0.9f), size), large, small) | ((UV)x & 0x80000000u));
}

//@ normal rsqrt V=f32 if fast
// For an x that is not subnormal, which only the widest estimate can take. Zen 3 divides sooner than it refines.
INLINE V normal_rsqrt_V(V x) {
#if defined X86_BYTES && defined __FMA__ && !defined __znver3__
  V guess;
  __asm__(ESTIMATES_BYTES " %1, %0" : "=" X86_BYTES(guess) : X86_BYTES(x));
  // For zeros and Infinity the guess is right, and the error NaN.
  V error = lesser_V(horner_V(-(x * guess), guess, 1), splat_V(1));
  return mad_V(guess * error, BYTES == 64 ? splat_V(0.5f) : line_V(0.375f, error, 0.5f), guess);
#else
  return 1 / sqrt_V(x);
#endif
}

//@ rsqrt V=f32 if fast
INLINE V rsqrt_V(V x) {
#if BYTES == 64
  return normal_rsqrt_V(x);
#else
  M tiny = lt_V(x, splat_V(0x1p-126f));
  return UNLIKELY(bits_BOOLV(tiny) != 0) ? select_V(tiny, 1 / sqrt_V(x), normal_rsqrt_V(x)) : normal_rsqrt_V(x);
#endif
}

//@ tanh V=f32
INLINE V tanh_V(V x) {
  V size = abs_V(x), s = x * x;
  V small = horner_V(line_V(-0.005704992f, s, 0.020639094f), s, -0.05373972f);
  small = mad_V(horner_V(horner_V(small, s, 0.13331442f), s, -0.3333328f) * s, size, size);
  V large = 1 - 2 / (exp_V(2 * size) + 1);
  return (V)((UV)select_V(lt_V(size, splat_V(0.625f)), small, large) | ((UV)x & 0x80000000u));
}
