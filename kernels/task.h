// All work reaches a back end as a Task.
#pragma once

#include "kernels/generated/kernels.h"

namespace jumar {

// This is plain data, because different compilers build the back ends.
struct Task {
  KernelId kernel;
  const void* problem;  // It points to the kernel's Problem.
  const void* args;     // It points to the kernel's Args.
};

// Returns run(Kernel{}, problem, args), with the types of the task's kernel. A back end that lacks
// one of our kernels therefore does not compile. For a custom operator's kernel it returns null.
template <class Run>
const char* Dispatch(const Task& task, Run run) {
  switch (task.kernel) {
#define JUMAR_CASE(Name)                                                                 \
  case KernelId::k##Name:                                                                \
    return run(kernel::Name{}, *static_cast<const kernel::Name::Problem*>(task.problem), \
               *static_cast<const kernel::Name::Args*>(task.args));
    JUMAR_KERNELS(JUMAR_CASE)
#undef JUMAR_CASE
    case KernelId::kCustom: break;
  }
  return nullptr;
}

}  // namespace jumar
