// What vector.h uses on x86-64, by the bytes of a vector, or by the bits of its elements and its lanes.

//@ start
#ifdef __x86_64__
typedef float ps4 __attribute__((vector_size(16))), ps8 __attribute__((vector_size(32))),
    ps16 __attribute__((vector_size(64)));
typedef double pd2 __attribute__((vector_size(16))), pd4 __attribute__((vector_size(32))),
    pd8 __attribute__((vector_size(64)));
#define LIBMVEC_16 "_ZGVbN"
#define SIGNS_4_16(mask) __builtin_ia32_movmskps((ps4)(mask))
#define SIGNS_2_16(mask) __builtin_ia32_movmskpd((pd2)(mask))
#define PACKED_32 "ps"
#define PACKED_64 "pd"
#define EXTENDS_i8 "sxb"
#define EXTENDS_u8 "zxb"
#define EXTENDS_i16 "sxw"
#define EXTENDS_u16 "zxw"
#define EXTENDS_i32 "sxd"
#define EXTENDS_u32 "zxd"
#define LETTER_32 "d"
#define LETTER_64 "q"
#define TOWARDS_round " $8"
#define TOWARDS_floor " $9"
#define TOWARDS_ceil " $10"
#define END_STREAMS() __asm__ volatile("sfence" ::: "memory")
#else
#define END_STREAMS() FENCE()
#endif
#ifdef __AVX__
#define X86_16 "x"
#define X86_32 "x"
#define ESTIMATES_16 "vrsqrtps"
#define ESTIMATES_32 "vrsqrtps"
#define ROUNDS_16 "vround"
#define ROUNDS_32 "vround"
#define SIGNS_8_32(mask) __builtin_ia32_movmskps256((ps8)(mask))
#define SIGNS_4_32(mask) __builtin_ia32_movmskpd256((pd4)(mask))
#define MASKED_LOAD_32_4(place, mask) __builtin_ia32_maskloadps((const void *)(place), mask)
#define MASKED_LOAD_32_8(place, mask) __builtin_ia32_maskloadps256((const void *)(place), mask)
#define MASKED_LOAD_64_4(place, mask) __builtin_ia32_maskloadpd256((const void *)(place), mask)
#define MASKED_STORE_32_4(place, mask, x) __builtin_ia32_maskstoreps((void *)(place), mask, (ps4)(x))
#define MASKED_STORE_32_8(place, mask, x) __builtin_ia32_maskstoreps256((void *)(place), mask, (ps8)(x))
#define MASKED_STORE_64_4(place, mask, x) __builtin_ia32_maskstorepd256((void *)(place), mask, (pd4)(x))
#endif
// These let gcc choose the instruction's form. Versions of clang differ in their names.
#if defined __FMA__ && !defined __clang__
#define FMA_32_4 __builtin_ia32_vfmaddps
#define FMA_32_8 __builtin_ia32_vfmaddps256
#define FMA_64_2 __builtin_ia32_vfmaddpd
#define FMA_64_4 __builtin_ia32_vfmaddpd256
#ifdef __AVX512DQ__
#define FMA_32_16(a, b, c) __builtin_ia32_vfmaddps512_mask(a, b, c, -1, 4)
#define FMA_64_8(a, b, c) __builtin_ia32_vfmaddpd512_mask(a, b, c, -1, 4)
#endif
#endif
#ifdef __AVX2__
#define LIBMVEC_32 "_ZGVdN"
#endif
#ifdef __AVX512DQ__
#define LIBMVEC_64 "_ZGVeN"
#define X86_64 "v"
#define ESTIMATES_64 "vrsqrt14ps"
#define ROUNDS_64 "vrndscale"
#define SIGNS_16_64 __builtin_ia32_cvtd2mask512
#define SIGNS_8_64 __builtin_ia32_cvtq2mask512
#define MASKED_LOAD_32_16(place, mask)                                                                                 \
  __builtin_ia32_loadups512_mask((const void *)(place), (ps16){0}, SIGNS_16_64(mask))
#define MASKED_LOAD_64_8(place, mask) __builtin_ia32_loadupd512_mask((const void *)(place), (pd8){0}, SIGNS_8_64(mask))
#define MASKED_STORE_32_16(place, mask, x)                                                                             \
  __builtin_ia32_storeups512_mask((void *)(place), (ps16)(x), SIGNS_16_64(mask))
#define MASKED_STORE_64_8(place, mask, x) __builtin_ia32_storeupd512_mask((void *)(place), (pd8)(x), SIGNS_8_64(mask))
#endif
