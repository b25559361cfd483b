// The host reaches the CUDA kernels through this header.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "kernels/task.h"

namespace jumar::cuda {

inline void Check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("Jumar's CUDA call failed: ") +
                             cudaGetErrorString(status));
  }
}

// A Queue is a stream of the current device.
class Queue {
 public:
  cudaStream_t stream = nullptr;
  int multiprocessors = 0;

  // Returns uninitialised memory, aligned to 16 bytes, that lasts until the queued work has run.
  virtual float* Workspace(int64_t floats) = 0;

 protected:
  ~Queue() = default;
};

// Queues the work, and returns its strategy's name, or null if the kernel has no CUDA form.
const char* RunTask(const Task&, Queue&);

}  // namespace jumar::cuda
