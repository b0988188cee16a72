// A stand-in for NVRTC of the version MAJOR, which knows the architectures from OLDEST on. It compiles nothing: its log
// says who was asked, and for what.
#include <stdio.h>
#include <string.h>

#pragma GCC visibility push(default)

enum { COMPILATION_FAILED = 6, NEWEST = 90 };

static _Thread_local char said[64];

int nvrtcVersion(int *major, int *minor) {
  *major = MAJOR;
  *minor = 0;
  return 0;
}

int nvrtcGetNumSupportedArchs(int *count) {
  *count = (NEWEST - OLDEST) / 5 + 1;
  return 0;
}

int nvrtcGetSupportedArchs(int *architectures) {
  for (int known = OLDEST; known <= NEWEST; known += 5) *architectures++ = known;
  return 0;
}

int nvrtcCompileProgram(void *program, int count, const char *const *options) {
  (void)program, (void)count;
  snprintf(said, sizeof said, "version %d with %s", MAJOR, options[0]);
  return COMPILATION_FAILED;
}

int nvrtcGetProgramLogSize(void *program, size_t *size) {
  (void)program;
  *size = sizeof said;
  return 0;
}

int nvrtcGetProgramLog(void *program, char *log) {
  (void)program;
  memcpy(log, said, sizeof said);
  return 0;
}

#define DOES_NOTHING(name)                                                                                             \
  int name(void) { return 0; }
DOES_NOTHING(nvrtcCreateProgram)
DOES_NOTHING(nvrtcDestroyProgram)
DOES_NOTHING(nvrtcGetCUBINSize)
DOES_NOTHING(nvrtcGetCUBIN)
DOES_NOTHING(nvrtcGetPTXSize)
DOES_NOTHING(nvrtcGetPTX)
