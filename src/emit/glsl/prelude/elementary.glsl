// Math functions for GLSL, whose own are missing for f64 and may be far off for f32. They rely only on correctly
// rounded sums and products, and not on a fused multiply-add. link.h explains the form.

//@ start
#define BY_SIZE(bits, single, twice) ((bits) == 32 ? (single) : (twice))
#define FRACTION(bits) BY_SIZE(bits, 23, 52)
#define BIAS(bits) BY_SIZE(bits, 127, 1023)
#define LN2_HIGH(bits) BY_SIZE(bits, 0.693145751953125lf, 0.693147180369123816490lf)
#define LN2_LOW(bits) BY_SIZE(bits, 1.42860682030941723212e-6lf, 1.90821492927058770002e-10lf)
#define PI 3.14159265358979323846lf

//@ power T=float
// 2^n, where that is a normal number; infinity just above.
#define power_T(n) bitcast_U_T(U((n) + BIAS(BITS)) << FRACTION(BITS))

//@ infinity T=float
#define infinity_T power_T(BIAS(BITS) + 1)

//@ nan T=float
#define nan_T bitcast_U_T(~U(0) >> 1)

//@ size T=float
// The bits of |x|. They tell a subnormal from zero also where arithmetic does not.
#define size_T(x) (bitcast_T_U(x) & (~U(0) >> 1))

//@ scale T=float
HELPER T scale_T(T x, i32 n) { return x * power_T(n >> 1) * power_T(n - (n >> 1)); }

//@ digits T=float
// The integer that, times 2^exponent, is |x|.
U digits_T(T x, out i32 exponent) {
  exponent = max(i32(size_T(x) >> FRACTION(BITS)), 1);
  U digits = size_T(x) - (U(exponent - 1) << FRACTION(BITS));
  exponent -= BIAS(BITS) + FRACTION(BITS);
  return digits;
}

//@ sum error T=float
// What rounding took from sum = a + b.
HELPER T sum_error_T(T a, T b, T sum) {
  T part = sum - a;
  return (a - (sum - part)) + (b - part);
}

//@ product error T=float if ptx
#define product_error_T(a, b, product) fma(T(a), T(b), -(product))

//@ product error T=float
// Dekker's method: products of halves are exact.
HELPER T product_error_T(T a, T b, T product) {
  const U half_step = U(1) << FRACTION(BITS) / 2, kept = ~(2 * half_step - 1);
  T a1 = bitcast_U_T((bitcast_T_U(a) + half_step) & kept), a2 = a - a1;
  T b1 = bitcast_U_T((bitcast_T_U(b) + half_step) & kept), b2 = b - b1;
  return a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2;
}

//@ raise u64
// Shifts a number of 128 bits, low half first, until its top bit is number 125, and keeps its value.
void raise_u64(inout u64vec2 n, inout i32 exponent) {
  i32 by = i32(n.y != 0 ? clz_u64(n.y) : 64 + clz_u64(n.x)) - 2;
  n = by >= 64 ? u64vec2(0, n.x << (by & 63)) : u64vec2(n.x << by, n.y << by | n.x >> 1 >> (63 - by));
  exponent -= by;
}

//@ lower u64
// Shifts it down. The last bit tells whether any that were lost were set.
u64vec2 lower_u64(u64vec2 n, i32 by) {
  by = min(by, 127);
  if (by >= 64) n = u64vec2(n.y | u64(n.x != 0), 0);
  by &= 63;
  return u64vec2(n.x >> by | n.y << 1 << (63 - by) | u64(n.x << 1 << (63 - by) != 0), n.y >> by);
}

//@ fma T=float
// Vulkan's need not be fused, so this one works on integers.
HELPER T fma_T(T a, T b, T c) {
  if (size_T(a) == 0 || size_T(b) == 0 || !(abs(a) < infinity_T && abs(b) < infinity_T)) return a * b + c;
  if (size_T(c) == 0) return a * b;
  if (!(abs(c) < infinity_T)) return c;
  i32 first, second, third;
  u64 x = digits_T(a, first), y = digits_T(b, second);
  u64vec2 product = u64vec2(x * y, high_product_u64(x, y)), term = u64vec2(digits_T(c, third), 0);
  first += second;
  raise_u64(product, first);
  raise_u64(term, third);
  i32 exponent = max(first, third);
  product = lower_u64(product, exponent - first);
  term = lower_u64(term, exponent - third);
  U sign = bitcast_T_U(c);
  if (I(bitcast_T_U(a) ^ bitcast_T_U(b) ^ sign) < 0) product = u64vec2(-product.x, ~product.y + u64(product.x == 0));
  u64vec2 sum = product + term + u64vec2(0, u64(product.x + term.x < term.x));
  if (i64(sum.y) < 0) sum = u64vec2(-sum.x, ~sum.y + u64(sum.x == 0)), sign = ~sign;
  if (sum == u64vec2(0)) return T(0);
  if (sum.y >> 62 != 0) sum = lower_u64(sum, 1), exponent++;
  raise_u64(sum, exponent);
  i32 field = exponent + 125 + BIAS(BITS);
  u64 kept = lower_u64(sum, 123 - FRACTION(BITS) + max(1 - field, 0)).x;
  U bits = (U(max(field, 1) - 1) << FRACTION(BITS)) + U((kept + 1 + (kept >> 2 & 1)) >> 2);
  return signed_T(field > 2 * BIAS(BITS) ? infinity_T : bitcast_U_T(bits), bitcast_U_T(sign));
}

//@ rem T=float
// Long division, as many bits at a time as fit.
HELPER T rem_T(T a, T b) {
  bool defined = abs(a) < infinity_T && size_T(b) != 0 && !isnan(b);
  i32 from, to;
  u64 rest = digits_T(a, from), divisor = max(digits_T(b, to), U(1));
  i32 left = defined ? max(from - to, 0) : 0;
  do {
    i32 step = min(left, 63 - FRACTION(BITS));
    rest = (rest << step) % divisor;
    left -= step;
  } while (left > 0);
  return !defined ? nan_T : size_T(a) < size_T(b) ? a : signed_T(scale_T(T(U(rest)), to), a);
}

//@ exp reduced T=float
// The p for which exp(x + low) = (1 + p) 2^n.
HELPER T exp_reduced_T(T x, T low, out i32 n) {
  T turns = roundEven(x * T(1.44269504088896340736lf));
  T r = mad_T(turns, -T(LN2_HIGH(BITS)), x) + mad_T(turns, -T(LN2_LOW(BITS)), low);
  n = i32(turns);
  return mad_T(r * r, exp_series_T(r), r);
}

//@ exp sum T=float
HELPER T exp_sum_T(T x, T low) {
  i32 n;
  T p = exp_reduced_T(clamp(x, T(BY_SIZE(BITS, -105, -747)), T(BY_SIZE(BITS, 90, 711))), low, n);
  return isnan(x) ? x : scale_T(1 + p, n);
}

//@ exp T=float
#define exp_T(x) exp_sum_T(x, T(0))

//@ tanh T=float
HELPER T tanh_T(T x) {
  i32 n;
  T p = exp_reduced_T(2 * min(abs(x), T(20)), T(0), n);
  T grown = mad_T(p, power_T(n), power_T(n) - 1);
  return isnan(x) || abs(x) < T(1e-9) ? x : signed_T(div_T(grown, grown + 2), x);
}

//@ log reduced T=float
// The f near zero for which |x| = (1 + f) 2^n.
HELPER T log_reduced_T(T x, out T n) {
  bool subnormal = size_T(x) >> FRACTION(BITS) == 0;
  U bits = subnormal ? bitcast_T_U(T(size_T(x))) : size_T(x);
  I exponent = I(bits - bitcast_T_U(T(0.70710678))) >> FRACTION(BITS);
  n = T(i32(exponent) - (subnormal ? BIAS(BITS) + FRACTION(BITS) - 1 : 0));
  return bitcast_U_T(bits - (U(exponent) << FRACTION(BITS))) - 1;
}

//@ log T=float
// log(1 + f) = 2 atanh(s), where s = f / (2 + f), and 2 s = f - s f.
HELPER T log_T(T x) {
  T n, f = log_reduced_T(x, n);
  T s = f / (2 + f), z = s * s;
  T tail = z * mad_T(z, atanh_series_T(z), T(2.0lf / 3));
  T value = mad_T(n, LN2_HIGH(BITS), f + mad_T(s, tail - f, n * T(LN2_LOW(BITS))));
  return size_T(x) == 0 ? -infinity_T : I(bitcast_T_U(x)) < 0 ? nan_T : x < infinity_T ? value : x;
}

//@ log pair T=float
// log |x| as the sum of the result and `low`, which has a dozen bits more.
HELPER T log_pair_T(T x, out T low) {
  T n, f = log_reduced_T(x, n);
  T below = 2 + f, s = f / below, back = s * below;
  T s_low = (f - back - product_error_T(s, below, back) - s * (f - (below - 2))) / below;
  T z = s * s, cube = z * s;
  T cube_low = product_error_T(z, s, cube) + product_error_T(s, s, z) * s + 3 * z * s_low;
  const T third = T(2.0lf / 3), third_low = T(BY_SIZE(BITS, -1.98682149e-8lf, 3.70074341541718836e-17lf));
  T second = cube * third, second_low = product_error_T(cube, third, second) + cube_low * third + cube * third_low;
  T near = 2 * s + second, whole = n * T(LN2_HIGH(BITS)), sum = whole + near;
  T rest = cube * z * atanh_series_T(z) + (second_low + 2 * s_low + sum_error_T(2 * s, second, near));
  rest += sum_error_T(whole, near, sum) + n * T(LN2_LOW(BITS));
  T high = sum + rest;
  precise T lost = rest - (high - sum);
  low = lost;
  return high;
}

//@ pow T=float
HELPER T pow_T(T x, T y) {
  T low, high = log_pair_T(x, low), product = high * y;
  T size = exp_sum_T(product, abs(product) < 1000 ? product_error_T(high, y, product) + low * y : T(0));
  if (size_T(x) == 0 || isinf(x)) size = isinf(x) == (y > 0) ? infinity_T : T(0);
  if (abs(x) == 1) size = 1;
  bool whole = floor(y) == y, odd = whole && floor(y * T(0.5)) * 2 != y;
  if (size_T(y) == 0 || x == 1) return T(1);
  if (isnan(x) || isnan(y) || (x < 0 && !isinf(x) && !whole)) return nan_T;
  return odd ? signed_T(size, x) : size;
}

//@ high product u64
u64 high_product_u64(u64 a, u64 b) {
  u64 a0 = u32(a), a1 = a >> 32, b0 = u32(b), b1 = b >> 32, middle = a1 * b0 + (a0 * b0 >> 32);
  return a1 * b1 + (middle >> 32) + ((a0 * b1 + u32(middle)) >> 32);
}

//@ inverse pi f32
// The binary digits of 2 / pi, after 32 zeros, as far as the type's largest number needs them.
#define inverse_pi_f32 0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u, \
  0xfe5163abu, 0xdebbc561u, 0xb7246e3au, 0x424dd2e0u

//@ inverse pi f64
#define inverse_pi_f64 inverse_pi_f32, 0x06492eeau, 0x09d1921cu, 0xfe1deb1cu, 0xb129a73eu, 0xe88235f5u, 0x2ebb4484u, \
  0xe99c7026u, 0xb45f7e41u, 0x3991d639u, 0x835339f4u, 0x9c845f8bu, 0xbdf9283bu, 0x1ff897ffu, 0xde05980fu, \
  0xef2f118bu, 0x5a0a6d1fu, 0x6d367ecfu, 0x27cb09b7u, 0x4f463f66u, 0x9e5fea2du, 0x7527bac7u, 0xebe5f17bu, \
  0x3d0739f7u, 0x8a5292eau, 0x6bfb5fb1u, 0x1f8d5d08u, 0x56033046u, 0xfc7b6babu

//@ far angle T=float
// Payne and Hanek: only 192 digits of 2 / pi matter to a product that is wanted modulo 4.
HELPER T far_angle_T(T a, out i32 quarter) {
  u32 table[] = {inverse_pi_T};
  i32 exponent;
  u64 digits = digits_T(a, exponent);
  i32 first = max(exponent + 30, 0), at = first >> 5, shift = first & 31;
#define WINDOW(k) ((u64(table[at + k]) << 32 | table[at + k + 1]) << shift | u64(table[at + k + 2]) << shift >> 32)
  u64 middle = WINDOW(2), part = digits * middle, low = part + high_product_u64(digits, WINDOW(4));
  u64 high = digits * WINDOW(0) + high_product_u64(digits, middle) + u64(low < part);
#undef WINDOW
  quarter = i32((high + (1ul << 61)) >> 62);
  high = high << 2 | low >> 62;
  u64 flip = u64(i64(high) >> 63);
  high ^= flip;
  i32 zeros = i32(clz_u64(high | 1));
  u64 fraction = high << zeros | (low << 2 ^ flip) >> 1 >> (63 - zeros);
  T size = T(high_product_u64(fraction, 0xc90fdaa22168c235ul)) * power_T(-63 - zeros);
  return flip != 0 ? -size : size;
}

//@ angle T=float
// What is left of |x| after whole quarters of a turn. The first three parts of pi / 2 are short, so that their
// products are exact.
HELPER T angle_T(T x, out i32 quarter) {
  T a = abs(x), n = roundEven(a * T(2 / PI));
  quarter = i32(n);
  T r = mad_T(n, BY_SIZE(BITS, -1.57080078125lf, -1.5707963276654481888lf), a);
  r = mad_T(n, BY_SIZE(BITS, 4.4535845518112182617e-6lf, 8.705515692000731498e-10lf), r);
  r = mad_T(n, BY_SIZE(BITS, 8.7061380327213555574e-10lf, 3.5034343969548180424e-19lf), r);
  r = mad_T(n, BY_SIZE(BITS, -6.2233721718966133923e-14lf, 1.1351118607522201098e-28lf), r);
  if (a > BY_SIZE(BITS, 6000, 10000000)) r = isinf(a) ? nan_T : far_angle_T(a, quarter);
  return r;
}

//@ wave T=float
// The sine of r and so many quarters of a turn.
HELPER T wave_T(T r, i32 quarter) {
  T z = r * r, size = (quarter & 1) == 0 ? mad_T(r * z, sin_series_T(z), r) : mad_T(z, cos_series_T(z), 1);
  return (quarter & 2) == 0 ? size : -size;
}

//@ sin T=float
HELPER T sin_T(T x) {
  i32 quarter;
  T r = angle_T(x, quarter);
  return abs(x) < T(1e-9) ? x : wave_T(r, quarter + (x < 0 ? 2 : 0));
}

//@ cos T=float
HELPER T cos_T(T x) {
  i32 quarter;
  T r = angle_T(x, quarter);
  return wave_T(r, quarter + 1);
}

//@ tan T=float
HELPER T tan_T(T x) {
  i32 quarter;
  T r = angle_T(x, quarter), sine = wave_T(r, 0), cosine = wave_T(r, 1);
  T value = div_T((quarter & 1) == 0 ? sine : -cosine, (quarter & 1) == 0 ? cosine : sine);
  return abs(x) < T(1e-9) ? x : x < 0 ? -value : value;
}

//@ atan2 T=float
// Eighths of a turn, and the arc tangent of a ratio that is at most tan(pi / 8).
HELPER T atan2_T(T y, T x) {
  T small = min(abs(x), abs(y)), large = max(abs(x), abs(y));
  T shrink = large > power_T(100) ? power_T(-8) : T(1);
  bool middle = small > T(0.41421356) * large || isinf(small);
  T t = div_T(middle ? small * shrink - large * shrink : small, middle ? small * shrink + large * shrink : large);
  if (large == 0 || isinf(large)) t = 0;
  T arc = mad_T(t * (t * t), atan_series_T(t * t), t), eighths = T(middle);
  if (abs(y) > abs(x)) arc = -arc, eighths = 2 - eighths;
  if (I(bitcast_T_U(x)) < 0) arc = -arc, eighths = 4 - eighths;
  T size = mad_T(eighths, PI / 4, mad_T(eighths, BY_SIZE(BITS, -2.18556950e-8lf, 3.06161699786838302e-17lf), arc));
  return isnan(x) || isnan(y) ? nan_T : signed_T(abs(size), y);
}
