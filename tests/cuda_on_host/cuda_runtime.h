// As much of CUDA as kernels/cuda uses, on the host. Device memory is the heap, so that
// AddressSanitizer watches it, and work is done as it is queued.
#pragma once

#include <math.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>

#define __global__
#define __device__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
// Blocks run one after another.
#define __shared__ static

struct dim3 {
  dim3(unsigned x = 1) : x(x) {}
  unsigned x;
};

// UndefinedBehaviorSanitizer stops a vector access that a GPU would fault on.
struct alignas(16) uint4 {
  uint32_t x, y, z, w;
};

struct float2 {
  float x, y;
};

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

// Each waits for the whole block or warp, and aborts if that can never come.
void __syncthreads();
uint32_t __shfl_xor_sync(unsigned mask, uint32_t value, int lane_bits);
bool __any_sync(unsigned mask, bool condition);

template <class T>
T __ldg(const T* address) {
  return *address;
}

inline int __ffs(int value) { return __builtin_ffs(value); }
inline float __fdividef(float a, float b) { return a / b; }
inline double rsqrt(double value) { return 1 / sqrt(value); }
using std::min;

enum cudaError_t { cudaSuccess, cudaErrorInvalidConfiguration, cudaErrorMemoryAllocation };
enum { cudaDevAttrMultiProcessorCount, cudaMemcpyDefault };
using cudaStream_t = struct Stream*;

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

cudaError_t RunGrid(const cudaLaunchConfig_t&, const std::function<void()>& thread);

template <class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Arguments...),
                               Arguments... arguments) {
  return RunGrid(*config, [&] { kernel(arguments...); });
}

// What tests set and read.
struct HostDevice {
  int multiprocessors;
  int current;
  cudaStream_t last_stream;
};
extern "C" __attribute__((visibility("default"))) HostDevice host_device;

inline const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory" : "invalid configuration argument";
}

inline cudaError_t cudaGetDevice(int* device) { return *device = host_device.current, cudaSuccess; }
inline cudaError_t cudaSetDevice(int device) { return host_device.current = device, cudaSuccess; }

inline cudaError_t cudaDeviceGetAttribute(int* value, int, int) {
  return *value = host_device.multiprocessors, cudaSuccess;
}

// New memory holds NaN, so that reading what was never written shows.
inline cudaError_t cudaMalloc(void** data, size_t bytes) {
  if (!(*data = malloc(bytes))) return cudaErrorMemoryAllocation;
  return memset(*data, 0xff, bytes), cudaSuccess;
}

inline cudaError_t cudaFree(void* data) { return free(data), cudaSuccess; }
inline cudaError_t cudaFreeAsync(void* data, cudaStream_t) { return cudaFree(data); }

inline cudaError_t cudaMallocAsync(void** data, size_t bytes, cudaStream_t) {
  return cudaMalloc(data, bytes);
}

inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, int) {
  return memcpy(to, from, bytes), cudaSuccess;
}

inline cudaError_t cudaMemsetAsync(void* data, int byte, size_t bytes, cudaStream_t) {
  return memset(data, byte, bytes), cudaSuccess;
}
