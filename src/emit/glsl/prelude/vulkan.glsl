// GLSL for Vulkan 1.2. link.h explains the form. The device defines KERNEL, and CAPS_LOOPS if it is lavapipe.

//@ start
#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
#ifndef KERNEL
#define KERNEL 0
#endif
#define i8 int8_t
#define i16 int16_t
#define i32 int
#define i64 int64_t
#define u8 uint8_t
#define u16 uint16_t
#define u32 uint
#define u64 uint64_t
#define f32 float
#define f64 double
#define HELPER precise
#define UNLIKELY(x) (x)
#define BARRIER() controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer | gl_StorageSemanticsShared, gl_SemanticsAcquireRelease)
#define FENCE() memoryBarrier(gl_ScopeDevice, gl_StorageSemanticsBuffer | gl_StorageSemanticsShared, gl_SemanticsAcquireRelease)
#define VOTE(any, x) BARRIER(); if (gl_LocalInvocationIndex == 0) votes = 0; BARRIER(); if (x) atomicOr(votes, 1u); BARRIER(); const bool any = votes != 0
layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
layout(push_constant) uniform arguments { u64 words[16]; };
layout(buffer_reference, buffer_reference_align = 8) coherent buffer record { u32 check, unused; i64 values[6]; u32 capped; };
#define status record(words[0])
void kernel();
void main() {
#ifdef CAPS_LOOPS
  // Once lavapipe's count of turns has run out, every loop ends after one. A loop of two turns, which the compiler
  // cannot know, then tells. What such a kernel wrote cannot be trusted as an index, so later ones do nothing.
  const u32 capped = status.capped;
  if (capped == 0) kernel();
  u32 trace = 0;
  for (u32 turn = 0; turn < 2 + status.capped; turn++) trace = 3 * trace + 1;
  if (trace != 4) status.capped = 1;
#else
  kernel();
#endif
}

//@ report i64
void report_i64(record to, u32 check, i64 a, i64 b, i64 c, i64 d, i64 e, i64 f) {
  if (atomicCompSwap(to.check, 0u, check) != 0) return;
  to.values[0] = a;
  to.values[1] = b;
  to.values[2] = c;
  to.values[3] = d;
  to.values[4] = e;
  to.values[5] = f;
}

//@ index i32
// GLSL refuses a constant index that is out of bounds, also where it is never reached. A call is no constant.
i32 index_i32(i32 i) { return i; }

//@ opaque T=float if ptx
#define opaque_T(x) (x)

//@ opaque T=float
// The status is aligned, so this changes no bit.
#define opaque_T(x) bitcast_U_T(bitcast_T_U(x) ^ U(words[0] & 1))

//@ plain T=number
layout(buffer_reference, buffer_reference_align = BITS / 8) buffer plain_T { T at; };

//@ fixed T=number
layout(buffer_reference, buffer_reference_align = BITS / 8) restrict readonly buffer fixed_T { T at; };

//@ common T=number
layout(buffer_reference, buffer_reference_align = BITS / 8) coherent buffer common_T { T at; };

//@ array T=number
layout(buffer_reference, buffer_reference_align = BITS / 8) coherent buffer array_T { T at_[]; };

//@ plain V=number
layout(buffer_reference, buffer_reference_align = BYTES < 16 ? BYTES : 16) buffer plain_V { VECTOR at; };

//@ fixed V=number
layout(buffer_reference, buffer_reference_align = BYTES < 16 ? BYTES : 16) restrict readonly buffer fixed_V { VECTOR at; };

//@ common V=number
layout(buffer_reference, buffer_reference_align = BYTES < 16 ? BYTES : 16) coherent buffer common_V { VECTOR at; };

//@ argument bool
#define argument_bool(word) ((u32(word) & 255) != 0)

//@ argument T=number
#define argument_T(word) bitcast_U_T(U(word))

//@ bitcast f32 T=integer
#define bitcast_f32_T(x) T(floatBitsToUint(x))

//@ bitcast f64 T=integer
#define bitcast_f64_T(x) T(doubleBitsToUint64(x))

//@ bitcast A=integer f32
#define bitcast_A_f32(x) uintBitsToFloat(u32(x))

//@ bitcast A=integer f64
#define bitcast_A_f64(x) uint64BitsToDouble(u64(x))

//@ bitcast A=number T=number
#define bitcast_A_T(x) T(x)

//@ cast i32 T=i64|u64 if ptx
#define cast_i32_T(x) T(x)

//@ cast i32 T=i64|u64
// Mesa 22 gives wrong answers where a plain conversion is then compared with a constant.
#define cast_i32_T(x) (T(u32(x) ^ 0x80000000u) - T(0x80000000u))

//@ cast A=float bool
#define cast_A_bool(x) ((x) != 0)

//@ cast A=float T=signed
HELPER T cast_A_T(A x) {
  const A limit = A(1ul << (BITS - 1));
  return isnan_A(x) ? T(0) : x <= -limit ? T(1ul << (BITS - 1)) : x >= limit ? T((1ul << (BITS - 1)) - 1) : T(I(x));
}

//@ cast A=float T=unsigned
HELPER T cast_A_T(A x) { return isnan_A(x) || x <= 0 ? T(0) : x >= 2 * A(1ul << (BITS - 1)) ? T(~0ul) : T(W(x)); }

//@ OP=and|min bool
bool OP_bool(bool a, bool b) { return a && b; }

//@ OP=or|max bool
bool OP_bool(bool a, bool b) { return a || b; }

//@ OP=xor|ne bool
#define OP_bool(a, b) ((a) != (b))

//@ eq bool
#define eq_bool(a, b) ((a) == (b))

//@ lt bool
#define lt_bool(a, b) (!(a) && (b))

//@ le bool
#define le_bool(a, b) (!(a) || (b))

//@ not bool
#define not_bool(a) (!(a))

//@ not T=integer
#define not_T(a) (~(a))

//@ add T=number
#define add_T(a, b) ((a) + (b))

//@ neg T=integer
#define neg_T(a) T(W(0) - W(a))

//@ neg T=float
// A driver may take -a for 0 - a, which is wrong for a zero.
#define neg_T(a) bitcast_U_T(bitcast_T_U(a) ^ (U(1) << (BITS - 1)))

//@ shl T=integer
#define shl_T(a, b) T(W(a) << (u32(b) & (BITS - 1)))

//@ shr T=i8|i16
#define shr_T(a, b) T(i32(a) >> (u32(b) & (BITS - 1)))

//@ shr T=u8|u16
#define shr_T(a, b) T(u32(a) >> (u32(b) & (BITS - 1)))

//@ shr T=integer
#define shr_T(a, b) ((a) >> (u32(b) & (BITS - 1)))

//@ OP=div|rem|mod|cdiv T=i8|i16
#define OP_T(a, b) T(OP_i32(i32(a), i32(b)))

//@ OP=div|rem|mod|cdiv T=u8|u16
#define OP_T(a, b) T(OP_u32(u32(a), u32(b)))

//@ div T=signed
T div_T(T a, T b) { return b == 0 ? T(0) : b == -1 ? neg_T(a) : a / (b == 0 || b == -1 ? T(1) : b); }

//@ div T=unsigned
T div_T(T a, T b) { return b == 0 ? T(0) : a / b; }

//@ rem T=signed
// The operator is undefined for negative operands.
T rem_T(T a, T b) { return b == 0 ? T(0) : a - b * div_T(a, b); }

//@ OP=rem|mod T=unsigned
T OP_T(T a, T b) { return b == 0 ? T(0) : a % b; }

//@ mod T=signed|float
HELPER T mod_T(T a, T b) {
  T rest = rem_T(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

//@ cdiv T=integer
T cdiv_T(T a, T b) {
  T rest = rem_T(a, b);
  return div_T(a, b) + T(rest != 0 && (rest < 0) == (b < 0));
}

//@ OP=min|max T=integer
#define OP_T(a, b) OP(T(a), T(b))

//@ min T=float
HELPER T min_T(T a, T b) { return a < b ? a : b < a ? b : bitcast_U_T(bitcast_T_U(a) | bitcast_T_U(b)); }

//@ max T=float
HELPER T max_T(T a, T b) {
  T tie = bitcast_U_T(a == b ? bitcast_T_U(a) & bitcast_T_U(b) : bitcast_T_U(a) | bitcast_T_U(b));
  return a < b ? b : b < a ? a : tie;
}

//@ abs T=signed
T abs_T(T a) { return a < 0 ? neg_T(a) : a; }

//@ abs T=unsigned
#define abs_T(a) (a)

//@ abs T=float
#define abs_T(a) abs(a)

//@ popcount T=i64|u64
T popcount_T(T a) { return T(bitCount(u32(a)) + bitCount(u32(a >> 32))); }

//@ popcount T=integer
#define popcount_T(a) T(bitCount(u32(U(a))))

//@ clz T=i64|u64
T clz_T(T a) { return T(u32(a >> 32) != 0 ? 31 - findMSB(u32(a >> 32)) : 63 - findMSB(u32(a))); }

//@ clz T=integer
#define clz_T(a) T(BITS - 1 - findMSB(u32(U(a))))

//@ last T=integer
T last_T(T from, T to, T step) { return U(to - from) > U(step) ? to - step : from; }

//@ flushed f32
HELPER f32 flushed_f32(f32 a) { return size_f32(a) >> 23 == 0 ? signed_f32(0.0, a) : a; }

//@ isnan T=float
#define isnan_T(a) isnan(a)

//@ OP=floor|ceil T=float
#define OP_T(a) OP(a)

//@ round f64
// lavapipe's rounds some halves wrongly.
HELPER f64 round_f64(f64 a) { return abs(a) < power_f64(52) ? signed_f64(abs(a) + power_f64(52) - power_f64(52), a) : a; }

//@ round T=float
#define round_T(a) roundEven(a)

//@ mad T=float
// Fused or not, as suits the device.
#define mad_T(a, b, c) fma(T(a), T(b), T(c))

//@ fma T=float if ptx
#define fma_T(a, b, c) fma(a, b, c)

//@ div f32 if ptx
// The hardware's quotient is off by up to 2 ULP, so that 6 / 3 need not be 2. Newton's steps mend that. The scale keeps
// the inverse and the remainder from being subnormal, which the driver would flush.
HELPER f32 div_f32(f32 a, f32 b) {
  f32 by = abs(b) > power_f32(100) ? power_f32(-32) : abs(a) < power_f32(-64) && abs(b) < power_f32(50) ? power_f32(48) : 1;
  f32 x = a * by, y = b * by, estimate = 1 / y, inverse = fma(fma(-y, estimate, 1), estimate, estimate);
  f32 rough = x * inverse, better = fma(fma(-y, rough, x), inverse, rough);
  return abs(better) < infinity_f32 && rough != 0 ? better : x * estimate;
}

//@ div f32
// Vulkan leaves a quotient undefined if its divisor is above 2^126.
HELPER f32 div_f32(f32 a, f32 b) {
  f32 by = abs(b) > power_f32(126) ? 0.25 : 1;
  return (a * by) / (b * by);
}

//@ div T=float
#define div_T(a, b) ((a) / (b))

//@ sqrt f32 if ptx
HELPER f32 sqrt_f32(f32 a) {
  bool tiny = a < power_f32(-64);
  f32 x = tiny ? a * power_f32(64) : a, inverse = inversesqrt(x), rough = x * inverse;
  f32 better = fma(fma(-rough, rough, x), 0.5 * inverse, rough);
  return a == 0 || isinf(a) && a > 0 ? a : tiny ? better * power_f32(-32) : better;
}

//@ sqrt T=float
#define sqrt_T(a) sqrt(a)

//@ normal rsqrt f32
#define normal_rsqrt_f32(a) rsqrt_f32(a)

//@ rsqrt f32 if ptx
#define rsqrt_f32(a) inversesqrt(a)

//@ rsqrt T=float
// Drivers would make their rough inverse root of 1 / sqrt(a).
HELPER T rsqrt_T(T a) { return T(1) / sqrt(a); }

//@ peek T=number
// These take the word that holds an element, and the element's first bit.
#define peek_T(word, shift) bitcast_U_T(U(atomicLoad(word, gl_ScopeDevice, 0, 0) >> (shift)))

//@ poke T=small
#define poke_T(word, shift, x) { T unused; atomic_exchange_T(unused, word, shift, x); }

//@ poke T=integer
#define poke_T(word, shift, x) atomicStore(word, x, gl_ScopeDevice, 0, 0)

//@ poke T=float
#define poke_T(word, shift, x) atomicStore(word, bitcast_T_U(x), gl_ScopeDevice, 0, 0)

//@ atomic add T=i32|u32|i64|u64
#define atomic_add_T(old, word, shift, x) old = atomicAdd(word, x)

//@ atomic min T=i32|u32|i64|u64
#define atomic_min_T(old, word, shift, x) old = atomicMin(word, x)

//@ atomic max T=i32|u32|i64|u64
#define atomic_max_T(old, word, shift, x) old = atomicMax(word, x)

//@ atomic exchange T=i32|u32|i64|u64
#define atomic_exchange_T(old, word, shift, x) old = atomicExchange(word, x)

//@ atomic cas T=i32|u32|i64|u64
#define atomic_cas_T(old, word, shift, expected, x) old = atomicCompSwap(word, expected, x)

//@ atomic cas T=number
#define atomic_cas_T(old, word, shift, expected, x) update_T(old, word, shift, swap_T(old, expected, x))

//@ atomic OP=add|min|max|exchange T=number
#define atomic_OP_T(old, word, shift, x) update_T(old, word, shift, OP_T(old, x))

//@ update T=number
#define update_T(old, word, shift, next) \
  for (W seen = word, before;;) { \
    old = bitcast_U_T(U((before = seen) >> (shift))); \
    seen = atomicCompSwap(word, before, before ^ (W(bitcast_T_U(old) ^ bitcast_T_U(next)) << (shift))); \
    if (seen == before) break; \
  }

//@ exchange T=number
#define exchange_T(old, x) (x)

//@ swap T=number
#define swap_T(old, expected, x) (bitcast_T_U(old) == bitcast_T_U(expected) ? (x) : (old))

//@ own cas T=number
#define own_cas_T(old, place, expected, x) { old = place; place = swap_T(old, expected, x); }

//@ own OP=add|min|max|exchange T=number
#define own_OP_T(old, place, x) { old = place; place = OP_T(old, x); }

//@ shuffle T=small|i32|u32
#define shuffle_T(x, lane) T(subgroupShuffle(u32(x), u32(lane) & (gl_SubgroupSize - 1)))

//@ shuffle u64
u64 shuffle_u64(u64 x, i32 lane) { return u64(shuffle_u32(x >> 32, lane)) << 32 | shuffle_u32(x, lane); }

//@ shuffle T=i64|float
#define shuffle_T(x, lane) bitcast_U_T(shuffle_U(bitcast_T_U(x), lane))

//@ ballot u64
#define ballot_u64(p) packUint2x32(subgroupBallot(p).xy)

//@ agreeing u64
#define agreeing_u64(x) (packUint2x32(subgroupBallot((x) != 0).xy) ^ ((x) != 0 ? 0ul : ~0ul))
