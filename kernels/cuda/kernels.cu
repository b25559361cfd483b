// Every CUDA kernel is compiled here.
#include "kernels/cuda/generated/kernels.h"

namespace jumar::cuda {

const char* RunTask(const Task& task, Queue& queue) {
  return Dispatch(task, [&](auto kernel, const auto& problem, const auto& args) -> const char* {
    if constexpr (decltype(kernel)::kRunsOnCuda) {
      return Run(kernel, problem, args, queue);
    } else {
      return nullptr;
    }
  });
}

}  // namespace jumar::cuda
