// Makes this thread treat denormal floats as zero for a while; they can take a hundred times as long as others.
#ifndef HONE_BASE_DENORMALS_H
#define HONE_BASE_DENORMALS_H

#include <stdint.h>

#if defined(__x86_64__)
enum { DENORMALS_OFF = 0x8040 }; // MXCSR: flush to zero, and denormals are zero
static inline uint64_t float_mode(void) { return __builtin_ia32_stmxcsr(); }
static inline void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }
#elif defined(__aarch64__)
enum { DENORMALS_OFF = 1 << 24 }; // FPCR: flush to zero
static inline uint64_t float_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static inline void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#else
enum { DENORMALS_OFF = 0 };
static inline uint64_t float_mode(void) { return 0; }
static inline void set_float_mode(uint64_t mode) { (void)mode; }
#endif

// Gives what denormals_restore needs.
static inline uint64_t denormals_flush(void) {
  uint64_t mode = float_mode();
  if (~mode & DENORMALS_OFF) set_float_mode(mode | DENORMALS_OFF);
  return mode;
}

static inline void denormals_restore(uint64_t mode) {
  if (~mode & DENORMALS_OFF) set_float_mode(mode);
}

#endif
