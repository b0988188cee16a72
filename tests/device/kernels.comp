// The kernels of device_test.c, for Vulkan.
#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require
layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
layout(buffer_reference, buffer_reference_align = 4) buffer numbers { uint at[]; };
layout(push_constant) uniform arguments { numbers x, y; uint64_t factor, count; };

#if KERNEL == 0 // accumulate
void main() {
  uint row = gl_WorkGroupID.z * gl_NumWorkGroups.y + gl_WorkGroupID.y;
  uint i = row * gl_NumWorkGroups.x * gl_WorkGroupSize.x + gl_GlobalInvocationID.x;
  if (i < count) y.at[i] += uint(factor) * x.at[i];
}
#endif
