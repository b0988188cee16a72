// Times CUB, a device copy and a hand-written time-blocked stencil, and prints `peer,workload,median_ms`.
// Build: nvcc -O3 -arch=native -std=c++17 baselines.cu -o baselines. Usage: baselines [SCALE [WORKLOAD...]]
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cub/cub.cuh>
#include <string>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/iterator/transform_output_iterator.h>
#include <vector>

constexpr int SIDE = 16384, STEPS = 64, DEPTH = 8, ROWS = 128;
constexpr size_t N = size_t(SIDE) * SIDE;

static void check(cudaError_t e) {
  if (e) {
    fprintf(stderr, "%s\n", cudaGetErrorString(e));
    exit(1);
  }
}

__device__ unsigned mix(unsigned h) {
  h *= 2654435761u;
  h ^= h >> 15;
  h *= 2246822519u;
  h ^= h >> 13;
  h *= 3266489917u;
  return h ^ h >> 16;
}
__device__ size_t id() { return size_t(blockIdx.x) * 256 + threadIdx.x; }
__global__ void random_floats(float *a) { a[id()] = (mix(id()) >> 8) / 16777216.f; }
__global__ void random_ints(int *a, unsigned mask) { a[id()] = mix(id()) & mask; }
__global__ void count_wrong(const float *a, const float *b, int *wrong) {
  if (!(fabsf(a[id()] - b[id()]) < 1e-5f)) atomicAdd(wrong, 1);
}
struct AboveHalf {
  __device__ bool operator()(float x) const { return x > 0.5f; }
};

// The recurrence y[i] = a[i] y[i - 1] + b[i], as a scan over pairs that are made and taken apart on the way.
struct MakePair {
  const float *a, *b;
  __host__ __device__ float2 operator()(size_t i) const { return {a[i], b[i]}; }
};
struct Compose {
  __host__ __device__ float2 operator()(float2 f, float2 g) const { return {g.x * f.x, g.x * f.y + g.y}; }
};
struct TakeOffset {
  __host__ __device__ float operator()(float2 f) const { return f.y; }
};

__global__ void one_step(const float *a, float *b) {
  unsigned i = id(), x = i % SIDE, y = i / SIDE;
  bool inside = x > 0 && y > 0 && x < SIDE - 1 && y < SIDE - 1;
  b[i] = inside ? 0.2f * (a[i] + (a[i - SIDE] + a[i + SIDE] + a[i - 1] + a[i + 1])) : a[i];
}

// A warp streams down a strip 128 cells wide and keeps two rows of each of DEPTH time levels in registers.
template <bool EDGE>
__device__ __forceinline__ void strip(const float *__restrict__ a, float *__restrict__ b, int x, int top, int lane) {
  float4 up[DEPTH] = {}, mid[DEPTH] = {};
  bool within = x >= 0 && x < SIDE, owner = within && lane >= DEPTH / 4 && lane < 32 - DEPTH / 4;
#pragma unroll 6
  for (int y = top - DEPTH; y < top + ROWS + DEPTH; y++) {
    float4 d = !EDGE || (within && y >= 0 && y < SIDE) ? *(const float4 *)(a + size_t(y) * SIDE + x) : float4{};
#pragma unroll
    for (int t = 0; t < DEPTH; t++) {
      float4 u = up[t], m = mid[t];
      float left = __shfl_up_sync(~0u, m.w, 1), right = __shfl_down_sync(~0u, m.x, 1);
      float4 r = {0.2f * (m.x + (u.x + d.x + left + m.y)), 0.2f * (m.y + (u.y + d.y + m.x + m.z)),
                  0.2f * (m.z + (u.z + d.z + m.y + m.w)), 0.2f * (m.w + (u.w + d.w + m.z + right))};
      if (EDGE) {
        if (y - t - 1 <= 0 || y - t - 1 >= SIDE - 1) r = m;
        if (x == 0) r.x = m.x;
        if (x + 4 == SIDE) r.w = m.w;
      }
      up[t] = m, mid[t] = d, d = r;
    }
    if (owner && y - DEPTH >= top) *(float4 *)(b + size_t(y - DEPTH) * SIDE + x) = d;
  }
}

__global__ void __launch_bounds__(128) many_steps(const float *a, float *b) {
  int lane = threadIdx.x % 32, top = blockIdx.y * ROWS;
  int x = int(blockIdx.x * 4 + threadIdx.x / 32) * (128 - 2 * DEPTH) - DEPTH;
  if (x + DEPTH >= SIDE) return;
  if (x <= 0 || x + 128 >= SIDE || top <= DEPTH || top + ROWS + DEPTH >= SIDE)
    strip<true>(a, b, x + 4 * lane, top, lane);
  else
    strip<false>(a, b, x + 4 * lane, top, lane);
}

template <class F> void report(const char *name, F run) {
  std::vector<double> ms;
  for (int i = 0; i < 21; i++) {
    check(cudaDeviceSynchronize());
    auto start = std::chrono::steady_clock::now();
    run();
    check(cudaDeviceSynchronize());
    ms.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  check(cudaGetLastError());
  std::sort(ms.begin(), ms.end());
  printf("%s,%.3f\n", name, ms[10]);
  fflush(stdout);
}

static void time_stencil(float *a, float *b, float *expected, int *counter) {
  auto blocked = [&] {
    for (int s = 0; s < STEPS / DEPTH; s++, std::swap(a, b))
      many_steps<<<dim3(SIDE / (128 - 2 * DEPTH) / 4 + 1, SIDE / ROWS), 128>>>(a, b);
  };
  random_floats<<<N / 256, 256>>>(a);
  for (int s = 0; s < STEPS; s++, std::swap(a, b)) one_step<<<N / 256, 256>>>(a, b);
  check(cudaMemcpy(expected, a, 4 * N, cudaMemcpyDeviceToDevice));
  random_floats<<<N / 256, 256>>>(a);
  blocked();
  int wrong;
  check(cudaMemset(counter, 0, sizeof wrong));
  count_wrong<<<N / 256, 256>>>(a, expected, counter);
  check(cudaMemcpy(&wrong, counter, sizeof wrong, cudaMemcpyDeviceToHost));
  if (wrong)
    printf("by-hand,jacobi2d,failed,\"%d wrong cells\"\n", wrong);
  else
    report("by-hand,jacobi2d", blocked);
}

int main(int count, char **words) {
  double scale = count > 1 ? atof(words[1]) : 1;
  auto wanted = [&](std::string name) { return count < 2 || std::count(words + 2, words + count, name) > 0; };
  auto scaled = [&](size_t size) { return std::max(size_t(size * scale + 0.5), size_t(3)); };
  size_t n = scaled(N), blocks = n / 256 + 1, room = 1024 * blocks + (1 << 24);
  float *a, *b, *spare;
  int *small;
  void *scratch;
  for (void **p : {(void **)&a, (void **)&b, (void **)&spare, (void **)&small, &scratch}) check(cudaMalloc(p, room));
  int *keys = (int *)a;
  random_floats<<<blocks, 256>>>(a);
  report("memcpy,copy", [&] { check(cudaMemcpyAsync(b, a, 4 * n, cudaMemcpyDeviceToDevice)); });
  if (n > INT_MAX) return fprintf(stderr, "cub is left out: it is timed with 32-bit sizes only\n"), 0;
  auto time_cub = [&](std::string name, auto run) {
    if (wanted(name)) report(("cub," + name).c_str(), [&] { check(run()); });
  };
  time_cub("total", [&] { return cub::DeviceReduce::Sum(scratch, room, a, b, int(n)); });
  time_cub("scan", [&] { return cub::DeviceScan::InclusiveSum(scratch, room, a, b, int(n)); });
  time_cub("select", [&] { return cub::DeviceSelect::If(scratch, room, a, b, small, int(n), AboveHalf()); });
  auto pairs = thrust::make_transform_iterator(thrust::counting_iterator<size_t>(0), MakePair{a, a + n / 2});
  auto offsets = thrust::make_transform_output_iterator(b, TakeOffset());
  time_cub("recurrence", [&] {
    return cub::DeviceScan::InclusiveScan(scratch, room, pairs, offsets, Compose(), int(scaled(N / 2)));
  });
  random_ints<<<blocks, 256>>>(keys, 255);
  time_cub("histogram",
           [&] { return cub::DeviceHistogram::HistogramEven(scratch, room, keys, small, 257, 0, 256, int(n)); });
  random_ints<<<blocks, 256>>>(keys, 0x7fffffff);
  time_cub("sort", [&] { return cub::DeviceRadixSort::SortKeys(scratch, room, keys, (int *)b, int(scaled(N / 4))); });
  if (n == N && wanted("jacobi2d")) time_stencil(a, b, spare, small);
}
