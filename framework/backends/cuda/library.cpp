// These are the CUDA library's entry points, beside those of mindspore/aot.cpp.
// jumar/_toolchains/cuda builds and loads the library.
#include <atomic>
#include <vector>

#include "framework/backends/cuda/abi.h"
#include "framework/mindspore/aot.h"
#include "kernels/cuda/cuda.h"

namespace jumar {
namespace {

using cuda::Check;

using Log = void (*)(const char* op, const char* backend, const char* variant, bool simulated);
std::atomic<Log> launch_log{nullptr};

class CudaBackend final : public Backend, public cuda::Queue {
 public:
  explicit CudaBackend(const CudaContext& context) : context_(context) {
    int device = context.device;
    // A new thread has no current device of its own, whatever the framework believes.
    Check(device < 0 ? cudaGetDevice(&device) : cudaSetDevice(device));
    Check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
    stream = static_cast<cudaStream_t>(context.stream);
  }

  ~CudaBackend() override {
    for (void* workspace : workspaces_) cudaFreeAsync(workspace, stream);
  }

  float* Workspace(int64_t floats) override {
    if (context_.allocate) return context_.allocate(context_.owner, floats);
    void* workspace = nullptr;
    Check(cudaMallocAsync(&workspace, floats * sizeof(float), stream));
    workspaces_.push_back(workspace);
    return static_cast<float*>(workspace);
  }

  void FillWithZeros(void* data, int64_t elements, DType dtype) override {
    Check(cudaMemsetAsync(data, 0, elements * ElementBytes(dtype), stream));
  }

 private:
  const char* RunTask(const Task& task) override { return cuda::RunTask(task, *this); }

  CudaContext context_;
  std::vector<void*> workspaces_;
};

const char* ErrorMessage(cudaError_t status) {
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

}  // namespace

void RunForMindSpore(const Operator& op, const Call& call, const AotTarget& target) {
  CudaBackend backend({-1, target.stream, nullptr, nullptr});
  const char* strategy = Run(op, call, backend);
  if (const Log log = launch_log) log(op.name, "cuda", strategy, false);
}

#pragma GCC visibility push(default)
extern "C" {

Backend* JumarCudaBackend(const CudaContext* context) { return new CudaBackend(*context); }

void JumarCudaLogTo(Log log) { launch_log = log; }

// These let the kernels be checked with no framework. Each returns what went wrong, or null.
const char* JumarCudaAllocate(int device, size_t bytes, void** data) {
  const cudaError_t status = cudaSetDevice(device);
  return ErrorMessage(status == cudaSuccess ? cudaMalloc(data, bytes) : status);
}

const char* JumarCudaCopy(void* to, const void* from, size_t bytes) {
  return ErrorMessage(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
}

const char* JumarCudaFree(void* data) { return ErrorMessage(cudaFree(data)); }
}
#pragma GCC visibility pop

}  // namespace jumar
