// The kernels of device_test.c, for CUDA.
extern "C" __global__ void accumulate(const unsigned *x, unsigned *y, unsigned char factor, long long count) {
  long long block = (blockIdx.z * gridDim.y + blockIdx.y) * (long long)gridDim.x + blockIdx.x;
  long long i = block * blockDim.x + threadIdx.x;
  if (i < count) y[i] += factor * x[i];
}

extern "C" __global__ void multiply_add(float *x) { x[3] = x[0] * x[1] + x[2]; }
