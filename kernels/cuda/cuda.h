// The CUDA kernels' entries. Each queues its work and returns its strategy's name, or throws.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "kernels/arguments.h"
#include "kernels/problem.h"

namespace jumar::cuda {

inline void Check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("Jumar's CUDA call failed: ") +
                             cudaGetErrorString(status));
  }
}

// A stream of the current device.
class Queue {
 public:
  cudaStream_t stream = nullptr;
  int multiprocessors = 0;

  // Uninitialised, aligned to 16 bytes, and good until the queued work has run.
  virtual float* Workspace(int64_t floats) = 0;

 protected:
  ~Queue() = default;
};

const char* NormForward(const NormProblem&, const NormForwardArgs&, Queue&);
const char* NormBackward(const NormProblem&, const NormBackwardArgs&, Queue&);
const char* Map(const MapProblem&, const MapArgs&, Queue&);
const char* Sum(const SumProblem&, const void* x, void* y, Queue&);

}  // namespace jumar::cuda
