// NVIDIA's run-time compiler, loaded when it is first needed. It works without a GPU.
#ifndef HONE_DEVICE_CUDA_NVRTC_H
#define HONE_DEVICE_CUDA_NVRTC_H

#include "device/device.h"

// From now on, leaves out the versions whose code a driver for CUDA `major` cannot run.
void nvrtc_serve_driver(int major);
// Loads the newest NVRTC that compiles for an architecture such as 90; 0 takes any. Gives its version, as in 13000 for
// 13.0, or 0.
int nvrtc_version(int architecture, failure *why);

// Compiles for an architecture such as 90, to a CUBIN, or to PTX if this NVRTC is older than the architecture.
bool nvrtc_compile(const char *source, int architecture, device_binary *binary, failure *why);

#endif
