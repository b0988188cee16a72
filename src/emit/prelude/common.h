// The helpers that every language shares, where its own prelude has nothing better. link.h explains the form.

//@ add T=integer
#define add_T(a, b) ((T)((W)(a) + (W)(b)))

//@ sub T=integer
#define sub_T(a, b) ((T)((W)(a) - (W)(b)))

//@ mul T=integer
#define mul_T(a, b) ((T)((W)(a) * (W)(b)))

//@ add T=float
#define add_T(a, b) ((a) + (b))

//@ neg T=integer
#define neg_T(a) ((T)((W)0 - (W)(a)))

//@ neg T=float
#define neg_T(a) (-(a))

//@ not T=bool
#define not_T(a) (!(a))

//@ not T=integer
#define not_T(a) ((T) ~(a))

//@ shl T=integer
#define shl_T(a, b) ((T)((W)(a) << ((u32)(b) & (BITS - 1))))

//@ shr T=integer
#define shr_T(a, b) ((T)((a) >> ((u32)(b) & (BITS - 1))))

//@ div T=signed
HELPER T div_T(T a, T b) { return b == 0 ? (T)0 : b == -1 ? neg_T(a) : (T)(a / b); }

//@ div T=unsigned
HELPER T div_T(T a, T b) { return b == 0 ? (T)0 : (T)(a / b); }

//@ rem T=signed
HELPER T rem_T(T a, T b) { return b == 0 || b == -1 ? (T)0 : (T)(a % b); }

//@ OP=rem|mod T=unsigned
HELPER T OP_T(T a, T b) { return b == 0 ? (T)0 : (T)(a % b); }

//@ rem T=float
#define rem_T(a, b) LIBM(fmod, SUFFIX)(a, b)

//@ mod T=signed|float
HELPER T mod_T(T a, T b) {
  T rest = rem_T(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? (T)(rest + b) : rest;
}

//@ cdiv T=signed
HELPER T cdiv_T(T a, T b) {
  T rest = rem_T(a, b);
  return add_T(div_T(a, b), rest != 0 && (rest < 0) == (b < 0));
}

//@ cdiv T=unsigned
HELPER T cdiv_T(T a, T b) { return add_T(div_T(a, b), rem_T(a, b) != 0); }

//@ bitcast A=number T=number
HELPER T bitcast_A_T(A x) {
  union {
    A from;
    T to;
  } both;
  both.from = x;
  return both.to;
}

//@ cast A=float T=integer
// HIGHEST may round up to a power of two, which is then the first value out of range.
HELPER T cast_A_T(A x) { return x != x ? (T)0 : x <= (A)LOWEST ? (T)LOWEST : x >= (A)HIGHEST ? HIGHEST : (T)x; }

//@ min T=float
HELPER T min_T(T a, T b) {
  T tie = bitcast_U_T(bitcast_T_U(a) | bitcast_T_U(b));
  return a < b ? a : b < a ? b : tie;
}

//@ max T=float
// LLVM folds -min(-a, -b) to the wrong zero where one is a constant.
HELPER T max_T(T a, T b) {
  T larger = a > b || a != a ? a : b;
  return a == b ? bitcast_U_T(bitcast_T_U(a) & bitcast_T_U(b)) : larger;
}

//@ min T=any
HELPER T min_T(T a, T b) { return a < b ? a : b; }

//@ max T=any
HELPER T max_T(T a, T b) { return a < b ? b : a; }

//@ abs T=signed
HELPER T abs_T(T a) { return a < 0 ? neg_T(a) : a; }

//@ abs T=unsigned
#define abs_T(a) (a)

//@ abs T=float
#define abs_T(a) LIBM(fabs, SUFFIX)(a)

//@ popcount T=i8|i16|i32|i64|u8|u16
#define popcount_T(a) ((T)popcount_W((U)(a)))

//@ clz T=i8|i16|i32|i64|u8|u16
#define clz_T(a) ((T)(clz_W((U)(a)) - (8 * sizeof(W) - BITS)))

//@ isnan T=float
#define isnan_T(a) ((a) != (a))

//@ round T=float
#define round_T(a) LIBM(rint, SUFFIX)(a)

//@ normal rsqrt f32
#define normal_rsqrt_f32(a) rsqrt_f32(a)

//@ rsqrt T=float
#define rsqrt_T(a) (1 / sqrt_T(a))

//@ OP=floor|ceil|sqrt|exp|log|sin|cos|tan|tanh|erf|pow|atan2|fma T=float
#define OP_T LIBM(OP, SUFFIX)

//@ last T=integer
// A loop's last turn is the first whose index is not below this.
HELPER T last_T(T from, T to, T step) { return sub_U(to, from) > (U)step ? sub_T(to, step) : from; }

//@ argument T=number
#define argument_T(word) bitcast_U_T((U)(word))

//@ report i64
RARE void report_i64(IN_global i64 *status, u32 check, i64 a, i64 b, i64 c, i64 d, i64 e, i64 f) {
  if (global_cas_u32((IN_global u32 *)status, 0, check) != 0) return;
  status[1] = a;
  status[2] = b;
  status[3] = c;
  status[4] = d;
  status[5] = e;
  status[6] = f;
}

//@ exchange T=number
#define exchange_T(old, x) (x)

//@ own OP=add|min|max|exchange T=number
HELPER T own_OP_T(T *place, T x) {
  T old = *place;
  *place = OP_T(old, x);
  return old;
}

//@ own cas T=number
HELPER T own_cas_T(T *place, T expected, T x) {
  T old = *place;
  if (bitcast_T_U(old) == bitcast_T_U(expected)) *place = x;
  return old;
}

//@ SPACE=global|shared cas T=u8|u16
// Devices have atomics on whole words only, and are little-endian.
HELPER T SPACE_cas_T(IN_SPACE T *place, T expected, T x) {
  u32 offset = (u32)(size_t)place & 3, shift = 8 * offset;
  IN_SPACE u32 *word = (IN_SPACE u32 *)((IN_SPACE u8 *)place - offset);
  for (u32 seen = *(volatile IN_SPACE u32 *)word;;) {
    u32 old = seen;
    if ((T)(old >> shift) != expected) return (T)(old >> shift);
    seen = SPACE_cas_u32(word, old, old ^ ((u32)(expected ^ x) << shift));
    if (seen == old) return expected;
  }
}

//@ SPACE=global|shared cas T=signed|float
HELPER T SPACE_cas_T(IN_SPACE T *place, T expected, T x) {
  return bitcast_U_T(SPACE_cas_U((IN_SPACE U *)place, bitcast_T_U(expected), bitcast_T_U(x)));
}

//@ SPACE=global|shared OP=add|min|max|exchange T=number
HELPER T SPACE_OP_T(IN_SPACE T *place, T x) {
  for (U seen = *(volatile IN_SPACE U *)place;;) {
    U old = seen;
    seen = SPACE_cas_U((IN_SPACE U *)place, old, bitcast_T_U(OP_T(bitcast_U_T(old), x)));
    if (seen == old) return bitcast_U_T(old);
  }
}

//@ shuffle T=small|i32
#define shuffle_T(x, lane) ((T)shuffle_u32((u32)(x), lane))

//@ shuffle T=u64
HELPER T shuffle_T(T x, i32 lane) { return (T)shuffle_u32((u32)(x >> 32), lane) << 32 | shuffle_u32((u32)x, lane); }

//@ shuffle T=i64|float
#define shuffle_T(x, lane) bitcast_U_T(shuffle_U(bitcast_T_U(x), lane))

//@ agreeing u64
#define agreeing_u64(x) (ballot_u64((x) != 0) ^ ((x) != 0 ? (u64)(0) : ~(u64)(0)))
