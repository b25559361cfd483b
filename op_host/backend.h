// A Backend provides what operators need from a device. One object serves one call.
#pragma once

#include <cstdint>

#include "kernels/task.h"
#include "op_host/call.h"

namespace jumar {

class Backend {
 public:
  virtual ~Backend() = default;

  // Takes a problem that is not empty, and returns the name of the strategy that it used.
  template <class Kernel>
  const char* Run(Kernel, const typename Kernel::Problem& problem,
                  const typename Kernel::Args& args) {
    const char* strategy = RunTask({Kernel::kId, &problem, &args});
    Require(strategy, "this device has no kernel for the operator");
    return strategy;
  }

  // Gives uninitialised device memory that lasts until the call's kernels have run.
  virtual float* Workspace(int64_t floats) = 0;
  virtual void FillWithZeros(void* data, int64_t elements, DType) = 0;
  // On the CPU an operator may read its tensors, to check their values.
  virtual bool IsCpu() const { return false; }

 private:
  // Returns null if the device lacks the kernel.
  virtual const char* RunTask(const Task&) = 0;
};

}  // namespace jumar
