// The kernels of device_test.c, for OpenCL.
#pragma OPENCL FP_CONTRACT OFF

kernel void accumulate(global const uint *x, global uint *y, uchar factor, long count) {
  long i = (get_group_id(2) * get_num_groups(1) + get_group_id(1)) * get_global_size(0) + get_global_id(0);
  if (i < count) y[i] += factor * x[i];
}

kernel void multiply_add(global float *x) { x[3] = x[0] * x[1] + x[2]; }
