// Preloaded, it makes the machine seem to have a graphics card, and each OpenCL device a GPU. STAND_IN_LACKS names an
// extension to hide, or is `exact` for a GPU whose division is not correctly rounded.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

enum { TYPE = 0x1000, SINGLE_FP_CONFIG = 0x101b, EXTENSIONS = 0x1030, TYPE_GPU = 4, CORRECTLY_ROUNDED = 128 };

typedef int device_query(void *device, unsigned what, size_t room, void *value, size_t *size);

EXPORTED int access(const char *name, int type) {
  if (strcmp(name, "/dev/dri") != 0) return ((int (*)(const char *, int))dlsym(RTLD_NEXT, __func__))(name, type);
  dlopen("libOpenCL.so.1", RTLD_LAZY | RTLD_GLOBAL); // Hone then takes each call from the first library that has it
  return 0;
}

EXPORTED int clGetDeviceInfo(void *device, unsigned what, size_t room, void *value, size_t *size) {
  int result = ((device_query *)dlsym(RTLD_NEXT, __func__))(device, what, room, value, size);
  const char *lacks = getenv("STAND_IN_LACKS");
  if (result || !value) return result;
  if (what == TYPE) *(uint64_t *)value = TYPE_GPU;
  if (lacks && what == SINGLE_FP_CONFIG && strcmp(lacks, "exact") == 0)
    *(uint64_t *)value &= ~(uint64_t)CORRECTLY_ROUNDED;
  char *hidden = lacks && what == EXTENSIONS ? strstr(value, lacks) : NULL;
  if (hidden) memset(hidden, ' ', strlen(lacks));
  return result;
}
