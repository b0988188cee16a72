// The part of OpenCL 1.2 that Hone uses, so that building needs no SDK, and the search for its devices.
#ifndef HONE_DEVICE_OPENCL_OPENCL_DRIVER_H
#define HONE_DEVICE_OPENCL_OPENCL_DRIVER_H

#include "device/device.h"

typedef void *cl_platform, *cl_device, *cl_context, *cl_queue, *cl_memory, *cl_program, *cl_kernel, *cl_event;

enum {
  CL_SUCCESS = 0,
  CL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
  CL_OUT_OF_RESOURCES = -5,
  CL_OUT_OF_HOST_MEMORY = -6,
  CL_INVALID_WORK_GROUP_SIZE = -54,
  CL_INVALID_WORK_ITEM_SIZE = -55,
  CL_INVALID_BUFFER_SIZE = -61,
};

enum {
  CL_MEM_READ_WRITE = 1,
  CL_MEM_ALLOC_HOST_PTR = 16,
  CL_MAP_READ_AND_WRITE = 3,
  CL_QUEUE_PROFILING_ENABLE = 2,
  CL_PROGRAM_BINARY_SIZES = 0x1165,
  CL_PROGRAM_BINARIES = 0x1166,
  CL_PROGRAM_BUILD_LOG = 0x1183,
  CL_KERNEL_WORK_GROUP_SIZE = 0x11b0,
  CL_KERNEL_LOCAL_MEM_SIZE = 0x11b2,
  CL_PROFILING_COMMAND_QUEUED = 0x1280,
  CL_PROFILING_COMMAND_SUBMIT = 0x1281,
  CL_PROFILING_COMMAND_START = 0x1282,
  CL_PROFILING_COMMAND_END = 0x1283,
};

#define CL_QUERY unsigned what, size_t room, void *value, size_t *size
#define CL_EVENTS unsigned wait_count, const cl_event *waits, cl_event *event

// X(result, name, parameters)
#define OPENCL_CALLS(X)                                                                                                \
  X(int, clGetPlatformIDs, unsigned room, cl_platform *platforms, unsigned *count)                                     \
  X(int, clGetPlatformInfo, cl_platform platform, CL_QUERY)                                                            \
  X(int, clGetDeviceIDs, cl_platform platform, uint64_t type, unsigned room, cl_device *devices, unsigned *count)      \
  X(int, clGetDeviceInfo, cl_device id, CL_QUERY)                                                                      \
  X(cl_context, clCreateContext, const intptr_t *properties, unsigned count, const cl_device *devices, void *notify,   \
    void *data, int *error)                                                                                            \
  X(int, clReleaseContext, cl_context context)                                                                         \
  X(cl_queue, clCreateCommandQueue, cl_context context, cl_device id, uint64_t properties, int *error)                 \
  X(int, clReleaseCommandQueue, cl_queue queue)                                                                        \
  X(int, clFlush, cl_queue queue)                                                                                      \
  X(int, clFinish, cl_queue queue)                                                                                     \
  X(cl_memory, clCreateBuffer, cl_context context, uint64_t flags, size_t bytes, void *host, int *error)               \
  X(int, clReleaseMemObject, cl_memory memory)                                                                         \
  X(void *, clEnqueueMapBuffer, cl_queue queue, cl_memory memory, unsigned blocking, uint64_t flags, size_t offset,    \
    size_t bytes, CL_EVENTS, int *error)                                                                               \
  X(int, clEnqueueUnmapMemObject, cl_queue queue, cl_memory memory, void *mapped, CL_EVENTS)                           \
  X(int, clEnqueueWriteBuffer, cl_queue queue, cl_memory to, unsigned blocking, size_t offset, size_t bytes,           \
    const void *from, CL_EVENTS)                                                                                       \
  X(int, clEnqueueReadBuffer, cl_queue queue, cl_memory from, unsigned blocking, size_t offset, size_t bytes,          \
    void *to, CL_EVENTS)                                                                                               \
  X(int, clEnqueueCopyBuffer, cl_queue queue, cl_memory from, cl_memory to, size_t from_offset, size_t to_offset,      \
    size_t bytes, CL_EVENTS)                                                                                           \
  X(int, clEnqueueMarkerWithWaitList, cl_queue queue, CL_EVENTS)                                                       \
  X(int, clEnqueueNDRangeKernel, cl_queue queue, cl_kernel kernel, unsigned axes, const size_t *offset,                \
    const size_t *global, const size_t *local, CL_EVENTS)                                                              \
  X(int, clWaitForEvents, unsigned count, const cl_event *events)                                                      \
  X(int, clReleaseEvent, cl_event event)                                                                               \
  X(int, clGetEventProfilingInfo, cl_event event, CL_QUERY)                                                            \
  X(cl_program, clCreateProgramWithSource, cl_context context, unsigned count, const char **sources,                   \
    const size_t *lengths, int *error)                                                                                 \
  X(cl_program, clCreateProgramWithBinary, cl_context context, unsigned count, const cl_device *devices,               \
    const size_t *sizes, const unsigned char **binaries, int *statuses, int *error)                                    \
  X(int, clBuildProgram, cl_program program, unsigned count, const cl_device *devices, const char *options,            \
    void *notify, void *data)                                                                                          \
  X(int, clGetProgramInfo, cl_program program, CL_QUERY)                                                               \
  X(int, clGetProgramBuildInfo, cl_program program, cl_device id, CL_QUERY)                                            \
  X(int, clReleaseProgram, cl_program program)                                                                         \
  X(cl_kernel, clCreateKernel, cl_program program, const char *name, int *error)                                       \
  X(int, clGetKernelWorkGroupInfo, cl_kernel kernel, cl_device id, CL_QUERY)                                           \
  X(int, clSetKernelArg, cl_kernel kernel, unsigned index, size_t size, const void *value)                             \
  X(int, clReleaseKernel, cl_kernel kernel)

#define OPENCL_MEMBER(result, name, ...) result (*name)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)

typedef struct opencl_driver {
  OPENCL_CALLS(OPENCL_MEMBER)
} opencl_driver;

typedef struct opencl_unit {
  const opencl_driver *driver;
  cl_platform platform;
  cl_device id;
  bool discrete; // has memory of its own, across a bus
  bool pocl;
} opencl_unit;

// Discrete GPUs come first, then other GPUs, then the rest.
int opencl_count(failure *why);
bool opencl_describe(device_info *info, failure *why);
const opencl_unit *opencl_unit_at(int ordinal);
// False in the child of a process that had loaded the drivers: their threads are gone, so a call could hang.
bool opencl_usable(failure *why);

#endif
