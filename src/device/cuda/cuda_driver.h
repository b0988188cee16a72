// The part of the CUDA driver's interface that Hone uses, so that building needs no SDK. Every call gives a CUresult.
#ifndef HONE_DEVICE_CUDA_CUDA_DRIVER_H
#define HONE_DEVICE_CUDA_CUDA_DRIVER_H

#include <stddef.h>
#include <stdint.h>

typedef uint64_t cuda_address;
typedef void *cuda_context, *cuda_stream, *cuda_event, *cuda_module, *cuda_function, *cuda_graph, *cuda_executable;

enum {
  CUDA_SUCCESS = 0,
  CUDA_INVALID_VALUE = 1,
  CUDA_OUT_OF_MEMORY = 2,
  CUDA_NO_DEVICE = 100,
  CUDA_OUT_OF_RESOURCES = 701,
};

enum {
  CUDA_MAX_THREADS = 1,
  CUDA_MAX_BLOCK_X = 2, // then y and z
  CUDA_MAX_GRID_X = 5,
  CUDA_MAX_SHARED_BYTES = 8,
  CUDA_MULTIPROCESSORS = 16,
  CUDA_MAJOR = 75,
  CUDA_MINOR = 76,
  CUDA_COOPERATIVE_LAUNCH = 95,
  CUDA_MAX_SHARED_BYTES_OPT_IN = 97,
};

enum {
  CUDA_KERNEL_MAX_THREADS = 0,
  CUDA_KERNEL_REGISTERS = 4,
  CUDA_KERNEL_DYNAMIC_SHARED_BYTES = 8,
  CUDA_KERNEL_LARGE_CLUSTERS = 14
};
enum { CUDA_STREAM_NON_BLOCKING = 1, CUDA_EVENT_UNTIMED = 2, CUDA_CAPTURE_RELAXED = 2, CUDA_STREAM_PER_THREAD = 2 };

enum { CUDA_LAUNCH_CLUSTER_SIZES = 4, CUDA_FIRST_WITH_CLUSTERS = 90, CUDA_LARGEST_CLUSTER = 16 };

typedef struct cuda_launch_attribute {
  uint64_t which;
  unsigned value[16];
} cuda_launch_attribute;

typedef struct cuda_launch_config {
  unsigned grid[3], block[3], shared_bytes;
  cuda_stream stream;
  cuda_launch_attribute *attributes;
  unsigned attribute_count;
} cuda_launch_config;

// cuLaunchKernelEx, which the drivers of cards with clusters have.
typedef int cuda_configured_launch(const cuda_launch_config *config, cuda_function function, void **arguments,
                                   void **extra);

// X(name, the suffix of its symbol, parameters)
#define CUDA_CALLS(X)                                                                                                  \
  X(cuInit, "", unsigned flags)                                                                                        \
  X(cuDriverGetVersion, "", int *version)                                                                              \
  X(cuGetErrorString, "", int result, const char **text)                                                               \
  X(cuDeviceGetCount, "", int *count)                                                                                  \
  X(cuDeviceGet, "", int *card, int ordinal)                                                                           \
  X(cuDeviceGetName, "", char *name, int room, int card)                                                               \
  X(cuDeviceGetAttribute, "", int *value, int attribute, int card)                                                     \
  X(cuDeviceTotalMem, "_v2", size_t *bytes, int card)                                                                  \
  X(cuDevicePrimaryCtxRetain, "", cuda_context *context, int card)                                                     \
  X(cuDevicePrimaryCtxRelease, "_v2", int card)                                                                        \
  X(cuCtxGetCurrent, "", cuda_context *context)                                                                        \
  X(cuCtxSetCurrent, "", cuda_context context)                                                                         \
  X(cuCtxSynchronize, "", void)                                                                                        \
  X(cuStreamCreate, "", cuda_stream *stream, unsigned flags)                                                           \
  X(cuStreamDestroy, "_v2", cuda_stream stream)                                                                        \
  X(cuStreamSynchronize, "", cuda_stream stream)                                                                       \
  X(cuStreamWaitEvent, "", cuda_stream stream, cuda_event event, unsigned flags)                                       \
  X(cuStreamIsCapturing, "", cuda_stream stream, int *status)                                                          \
  X(cuThreadExchangeStreamCaptureMode, "", int *mode)                                                                  \
  X(cuMemAlloc, "_v2", cuda_address *address, size_t bytes)                                                            \
  X(cuMemFree, "_v2", cuda_address address)                                                                            \
  X(cuMemHostAlloc, "", void **memory, size_t bytes, unsigned flags)                                                   \
  X(cuMemFreeHost, "", void *memory)                                                                                   \
  X(cuMemcpyHtoDAsync, "_v2", cuda_address to, const void *from, size_t bytes, cuda_stream stream)                     \
  X(cuMemcpyDtoHAsync, "_v2", void *to, cuda_address from, size_t bytes, cuda_stream stream)                           \
  X(cuMemcpyDtoDAsync, "_v2", cuda_address to, cuda_address from, size_t bytes, cuda_stream stream)                    \
  X(cuEventCreate, "", cuda_event *event, unsigned flags)                                                              \
  X(cuEventDestroy, "_v2", cuda_event event)                                                                           \
  X(cuEventRecord, "", cuda_event event, cuda_stream stream)                                                           \
  X(cuEventSynchronize, "", cuda_event event)                                                                          \
  X(cuEventElapsedTime, "", float *milliseconds, cuda_event start, cuda_event end)                                     \
  X(cuModuleLoadData, "", cuda_module *module, const void *image)                                                      \
  X(cuModuleUnload, "", cuda_module module)                                                                            \
  X(cuModuleGetFunction, "", cuda_function *function, cuda_module module, const char *name)                            \
  X(cuFuncGetAttribute, "", int *value, int attribute, cuda_function function)                                         \
  X(cuFuncSetAttribute, "", cuda_function function, int attribute, int value)                                          \
  X(cuLaunchKernel, "", cuda_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,   \
    unsigned block_y, unsigned block_z, unsigned shared_bytes, cuda_stream stream, void **arguments, void **extra)     \
  X(cuLaunchCooperativeKernel, "", cuda_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,          \
    unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, cuda_stream stream, void **arguments) \
  X(cuStreamBeginCapture, "_v2", cuda_stream stream, int mode)                                                         \
  X(cuStreamEndCapture, "", cuda_stream stream, cuda_graph *graph)                                                     \
  X(cuGraphInstantiateWithFlags, "", cuda_executable *executable, cuda_graph graph, unsigned long long flags)          \
  X(cuGraphDestroy, "", cuda_graph graph)                                                                              \
  X(cuGraphLaunch, "", cuda_executable executable, cuda_stream stream)                                                 \
  X(cuGraphExecDestroy, "", cuda_executable executable)

#endif
