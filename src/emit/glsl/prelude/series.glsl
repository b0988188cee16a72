// The polynomials of elementary.glsl. link.h explains the form.

//@ exp series f32
// Taylor series, here of (exp(x) - 1 - x) / x^2.
HELPER f32 exp_series_f32(f32 x) {
  f32 p = 1.0 / 5040.0;
  p = mad_f32(mad_f32(p, x, 1.0 / 720.0), x, 1.0 / 120.0);
  p = mad_f32(mad_f32(p, x, 1.0 / 24.0), x, 1.0 / 6.0);
  return mad_f32(p, x, 1.0 / 2.0);
}

//@ exp series f64
HELPER f64 exp_series_f64(f64 x) {
  f64 p = 1.0lf / 6227020800.0lf;
  p = mad_f64(mad_f64(p, x, 1.0lf / 479001600.0lf), x, 1.0lf / 39916800.0lf);
  p = mad_f64(mad_f64(p, x, 1.0lf / 3628800.0lf), x, 1.0lf / 362880.0lf);
  p = mad_f64(mad_f64(p, x, 1.0lf / 40320.0lf), x, 1.0lf / 5040.0lf);
  p = mad_f64(mad_f64(p, x, 1.0lf / 720.0lf), x, 1.0lf / 120.0lf);
  p = mad_f64(mad_f64(p, x, 1.0lf / 24.0lf), x, 1.0lf / 6.0lf);
  return mad_f64(p, x, 1.0lf / 2.0lf);
}

//@ atanh series f32
// (2 atanh(s) - 2 s - 2 s^3 / 3) / s^5, of x = s^2.
HELPER f32 atanh_series_f32(f32 x) {
  f32 p = 2.0 / 11.0;
  p = mad_f32(mad_f32(p, x, 2.0 / 9.0), x, 2.0 / 7.0);
  return mad_f32(p, x, 2.0 / 5.0);
}

//@ atanh series f64
HELPER f64 atanh_series_f64(f64 x) {
  f64 p = 2.0lf / 23.0lf;
  p = mad_f64(mad_f64(p, x, 2.0lf / 21.0lf), x, 2.0lf / 19.0lf);
  p = mad_f64(mad_f64(p, x, 2.0lf / 17.0lf), x, 2.0lf / 15.0lf);
  p = mad_f64(mad_f64(p, x, 2.0lf / 13.0lf), x, 2.0lf / 11.0lf);
  p = mad_f64(mad_f64(p, x, 2.0lf / 9.0lf), x, 2.0lf / 7.0lf);
  return mad_f64(p, x, 2.0lf / 5.0lf);
}

//@ sin series f32
// (sin(r) - r) / r^3, of x = r^2.
HELPER f32 sin_series_f32(f32 x) {
  f32 p = 1.0 / 362880.0;
  p = mad_f32(mad_f32(p, x, -1.0 / 5040.0), x, 1.0 / 120.0);
  return mad_f32(p, x, -1.0 / 6.0);
}

//@ sin series f64
HELPER f64 sin_series_f64(f64 x) {
  f64 p = 1.0lf / 355687428096000.0lf;
  p = mad_f64(mad_f64(p, x, -1.0lf / 1307674368000.0lf), x, 1.0lf / 6227020800.0lf);
  p = mad_f64(mad_f64(p, x, -1.0lf / 39916800.0lf), x, 1.0lf / 362880.0lf);
  p = mad_f64(mad_f64(p, x, -1.0lf / 5040.0lf), x, 1.0lf / 120.0lf);
  return mad_f64(p, x, -1.0lf / 6.0lf);
}

//@ cos series f32
// (cos(r) - 1) / r^2, of x = r^2.
HELPER f32 cos_series_f32(f32 x) {
  f32 p = -1.0 / 3628800.0;
  p = mad_f32(mad_f32(p, x, 1.0 / 40320.0), x, -1.0 / 720.0);
  return mad_f32(mad_f32(p, x, 1.0 / 24.0), x, -1.0 / 2.0);
}

//@ cos series f64
HELPER f64 cos_series_f64(f64 x) {
  f64 p = 1.0lf / 20922789888000.0lf;
  p = mad_f64(mad_f64(p, x, -1.0lf / 87178291200.0lf), x, 1.0lf / 479001600.0lf);
  p = mad_f64(mad_f64(p, x, -1.0lf / 3628800.0lf), x, 1.0lf / 40320.0lf);
  p = mad_f64(mad_f64(p, x, -1.0lf / 720.0lf), x, 1.0lf / 24.0lf);
  return mad_f64(p, x, -1.0lf / 2.0lf);
}

//@ atan series f32
// (atan(t) - t) / t^3, of x = t^2.
HELPER f32 atan_series_f32(f32 x) {
  f32 p = 1.0 / 17.0;
  p = mad_f32(mad_f32(p, x, -1.0 / 15.0), x, 1.0 / 13.0);
  p = mad_f32(mad_f32(p, x, -1.0 / 11.0), x, 1.0 / 9.0);
  p = mad_f32(mad_f32(p, x, -1.0 / 7.0), x, 1.0 / 5.0);
  return mad_f32(p, x, -1.0 / 3.0);
}

//@ atan series f64
HELPER f64 atan_series_f64(f64 x) {
  f64 p = -1.0lf / 39.0lf;
  p = mad_f64(mad_f64(p, x, 1.0lf / 37.0lf), x, -1.0lf / 35.0lf);
  p = mad_f64(mad_f64(p, x, 1.0lf / 33.0lf), x, -1.0lf / 31.0lf);
  p = mad_f64(mad_f64(p, x, 1.0lf / 29.0lf), x, -1.0lf / 27.0lf);
  p = mad_f64(mad_f64(p, x, 1.0lf / 25.0lf), x, -1.0lf / 23.0lf);
  p = mad_f64(mad_f64(p, x, 1.0lf / 21.0lf), x, -1.0lf / 19.0lf);
  p = mad_f64(mad_f64(p, x, 1.0lf / 17.0lf), x, -1.0lf / 15.0lf);
  p = mad_f64(mad_f64(p, x, 1.0lf / 13.0lf), x, -1.0lf / 11.0lf);
  p = mad_f64(mad_f64(p, x, 1.0lf / 9.0lf), x, -1.0lf / 7.0lf);
  return mad_f64(mad_f64(p, x, 1.0lf / 5.0lf), x, -1.0lf / 3.0lf);
}

//@ erf series f64
// As in erf.h, with a up to 6.
HELPER f64 erf_series_f64(f64 x) {
  f64 p = -7.79589882700214224e-10lf;
  p = mad_f64(mad_f64(p, x, 1.37200645467776856e-8lf), x, -1.62084838018717059e-7lf);
  p = mad_f64(mad_f64(p, x, 1.64474247033173624e-6lf), x, -0.0000149247369074196603lf);
  p = mad_f64(mad_f64(p, x, 0.000120552949048397079lf), x, -0.000854832597538969208lf);
  p = mad_f64(mad_f64(p, x, 0.00522397760711642273lf), x, -0.0268661706432377704lf);
  p = mad_f64(mad_f64(p, x, 0.112837916709450063lf), x, -0.376126389031835404lf);
  return mad_f64(p, x, 0.128379167095512567lf);
}

//@ erfc series f64
HELPER f64 erfc_series_f64(f64 x) {
  f64 p = -1.13525714772736264e-6lf;
  p = mad_f64(mad_f64(p, x, 1.27256766184022802e-6lf), x, 4.01174964732506693e-6lf);
  p = mad_f64(mad_f64(p, x, 1.30585771222780165e-6lf), x, -0.0000139982837727849769lf);
  p = mad_f64(mad_f64(p, x, -0.000027562209161129353lf), x, 0.0000275271755572272473lf);
  p = mad_f64(mad_f64(p, x, 0.000174359474002051576lf), x, 0.000043555586865754816lf);
  p = mad_f64(mad_f64(p, x, -0.000981976941103864265lf), x, -0.000847143252991950048lf);
  p = mad_f64(mad_f64(p, x, 0.00699746173697157874lf), x, 0.00373289240439783377lf);
  p = mad_f64(mad_f64(p, x, -0.078978581015706104lf), x, 0.241658194242465846lf);
  return mad_f64(mad_f64(p, x, -0.427185847413958486lf), x, 0.255395676310505745lf);
}
