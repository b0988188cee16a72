// The error function, for GLSL and Metal, which lack it. link.h explains the form.

//@ erf T=float
HELPER T erf_T(T x) {
  T a = min(abs(x), T(BITS == 32 ? 4 : 6));
  T far = 1 - erfc_series_T((a - 2) / (a + 2)) * exp_T(-(a * a));
  return isnan(x) ? x : signed_T(a < 1 ? mad_T(a, erf_series_T(a * a), a) : far, x);
}

//@ signed T=float
// Gives the sign of `like` to a number that has none.
#define signed_T(size, like) bitcast_U_T(bitcast_T_U(size) | (bitcast_T_U(like) & (U(1) << (BITS - 1))))

//@ erf series f32
// A Chebyshev fit to erf(a) / a - 1, of x = a^2, for a up to 1.
HELPER f32 erf_series_f32(f32 x) {
  f32 p = 7.87587506e-5f;
  p = mad_f32(mad_f32(p, x, -0.000801686429f), x, 0.00518908742f);
  p = mad_f32(mad_f32(p, x, -0.026854212f), x, 0.112835947f);
  return mad_f32(mad_f32(p, x, -0.376126267f), x, 0.128379166f);
}

//@ erfc series f32
// A Chebyshev fit to erfc(a) exp(a^2), of x = (a - 2) / (a + 2), for a from 1 to 4.
HELPER f32 erfc_series_f32(f32 x) {
  f32 p = -0.000837975439f;
  p = mad_f32(mad_f32(p, x, 0.00681114013f), x, 0.00373237176f);
  p = mad_f32(mad_f32(p, x, -0.0789683061f), x, 0.241658202f);
  return mad_f32(mad_f32(p, x, -0.42718599f), x, 0.255395676f);
}
