// Finds devices by name, chooses one for `auto`, and lists them.
#include "device/backends.h"
#include "device/system.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

#ifndef HONE_HAVE_VULKAN
static int lack_vulkan(failure *why) {
  return fail(why, FAILURE_DEVICE,
              "Hone was built without Vulkan; install libvulkan-dev and glslang-dev, and build again");
}

const device_backend vulkan_backend = {.name = "vulkan", .numbered = true, .count = lack_vulkan};
#endif

static const device_backend *const backends[] = {
    [DEVICE_REF] = &ref_backend,       [DEVICE_CPU] = &cpu_backend,       [DEVICE_CUDA] = &cuda_backend,
    [DEVICE_OPENCL] = &opencl_backend, [DEVICE_VULKAN] = &vulkan_backend, [DEVICE_METAL] = &metal_backend,
};

static bool describe(device_kind kind, int ordinal, device_info *info, failure *why) {
  const device_backend *backend = backends[kind];
  *info = (device_info){.kind = kind, .ordinal = ordinal};
  snprintf(info->name, sizeof info->name, "%s", backend->name);
  int count = backend->count(why);
  if (count == 0) return false;
  if (backend->numbered) snprintf(info->name, sizeof info->name, "%s:%d", backend->name, ordinal);
  if (ordinal >= count) return fail(why, FAILURE_DEVICE, "the last one is %s:%d", backend->name, count - 1);
  return backend->describe(info, why);
}

static bool is_gpu(const device_info *info) { return info->is_gpu; }

// Whether `auto` may take it: a program must not be refused for a choice that its user did not make.
static bool is_complete_gpu(const device_info *info) {
  return info->is_gpu && info->has_f64 && info->has_exact_division && info->has_atomics64 && info->has_shared_atomics64;
}

// Among the devices of a kind that suit, the one whose turn it is; or -1 if none does.
static int ordinal_for(device_kind kind, device_share share, bool (*suits)(const device_info *)) {
  int count = backends[kind]->count(&(failure){0}), suiting = 0;
  for (int round = 0; round < 2; round++) {
    int turn = suiting ? share.place % suiting : share.place;
    for (int ordinal = 0; ordinal < count; ordinal++) {
      device_info info;
      if (!describe(kind, ordinal, &info, &(failure){0}) || !suits(&info)) continue;
      if (turn-- == 0) return ordinal;
      suiting++;
    }
    if (!suiting) break;
  }
  return -1;
}

static device *open_numbered(device_kind kind, int ordinal, device_share share, failure *why) {
  device_info info;
  failure cause = {0};
  bool found = describe(kind, ordinal, &info, &cause);
  if (kind == DEVICE_CPU && share.cores && share.cores < info.workers && !system_setting("HONE_THREADS"))
    info.workers = share.cores;
  device *d = found ? backends[kind]->open(&info, &cause) : NULL;
  if (!d) fail(why, cause.kind, "the device %s is not available: %s", info.name, cause.text);
  return d;
}

// Asking OpenCL loads every driver, which can take longer than a whole run on the cpu.
static bool may_have_gpu(void) {
  static const char *const nodes[] = {"/dev/dri",   "/dev/nvidiactl", "/dev/kfd",     "/dev/dxg",
                                      "/dev/mali0", "/dev/kgsl-3d0",  "/dev/galcore", "/dev/nvhost-gpu"};
  for (size_t i = 0; i < COUNT_OF(nodes); i++)
    if (access(nodes[i], F_OK) == 0) return true;
  return false;
}

// Vulkan and Metal have no exact mode, so they are not asked.
static device *open_best(device_share share, failure *why) {
  static const device_kind kinds[] = {DEVICE_CUDA, DEVICE_OPENCL};
  for (size_t i = 0; i < COUNT_OF(kinds) && (kinds[i] == DEVICE_CUDA || may_have_gpu()); i++) {
    device_info info;
    failure cause = {0};
    int ordinal = ordinal_for(kinds[i], share, is_complete_gpu);
    device *d =
        ordinal >= 0 && describe(kinds[i], ordinal, &info, &cause) ? backends[kinds[i]]->open(&info, &cause) : NULL;
    if (d) return d;
    if (cause.kind == FAILURE_MEMORY) {
      fail(why, cause.kind, "the device %s is not available: %s", info.name, cause.text);
      return NULL;
    }
  }
  return open_numbered(DEVICE_CPU, 0, share, why);
}

device *device_open(const char *name, device_share share, failure *why) {
  if (strcmp(name, "auto") == 0) return open_best(share, why);
  size_t length = strcspn(name, ":");
  const char *number = name[length] ? name + length + 1 : "0";
  size_t digits = strspn(number, "0123456789");
  for (size_t kind = 0; kind < COUNT_OF(backends); kind++) {
    const device_backend *backend = backends[kind];
    if (length != strlen(backend->name) || strncmp(name, backend->name, length) != 0) continue;
    if ((!backend->numbered && name[length]) || digits == 0 || digits >= 7 || number[digits]) continue;
    int ordinal =
        name[length] || !share.place ? (int)strtol(number, NULL, 10) : ordinal_for((device_kind)kind, share, is_gpu);
    return open_numbered((device_kind)kind, ordinal < 0 ? 0 : ordinal, share, why);
  }
  fail(why, FAILURE_REFUSED,
       "unknown device `%.80s`: the devices are auto, ref, cpu, cuda[:N], opencl[:N], vulkan[:N] and metal", name);
  return NULL;
}

void device_list(device_visitor *visit, void *data) {
  for (size_t kind = 0; kind < COUNT_OF(backends); kind++) {
    failure cause = {0};
    int count = backends[kind]->count(&cause);
    for (int ordinal = 0; ordinal == 0 || ordinal < count; ordinal++) {
      device_info info;
      cause.kind = FAILURE_NONE;
      bool found = describe((device_kind)kind, ordinal, &info, &cause);
      visit(data, &info, found ? NULL : cause.text);
    }
  }
}

bool block_fits(const device_info *info, const int64_t block[3], failure *why) {
  for (int axis = 0; axis < 3; axis++)
    if (block[axis] > info->max_block[axis])
      return fail(why, FAILURE_RUN, "a block of %" PRId64 " threads along %c exceeds the limit of %" PRId64 " on %s",
                  block[axis], (char)('x' + axis), info->max_block[axis], info->name);
  int64_t threads = block[0] * block[1] * block[2];
  return threads <= info->max_threads ||
         fail(why, FAILURE_RUN, "a block of %" PRId64 " threads exceeds the limit of %" PRId64 " on %s", threads,
              info->max_threads, info->name);
}
