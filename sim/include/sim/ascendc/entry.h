// Declares a kernel's type, and its direct launch.
#pragma once

#include <functional>
#include <tuple>
#include <vector>

#include "sim/ascendc/types.h"

enum KernelMetaType {
  KERNEL_TYPE_AIV_ONLY,
  KERNEL_TYPE_AIC_ONLY,
  KERNEL_TYPE_MIX_AIV_1_0,
  KERNEL_TYPE_MIX_AIC_1_0,
  KERNEL_TYPE_MIX_AIC_1_1,
  KERNEL_TYPE_MIX_AIC_1_2,
  KERNEL_TYPE_AICORE,
  KERNEL_TYPE_VECTORCORE,
  KERNEL_TYPE_MIX_AICORE,
  KERNEL_TYPE_MIX_VECTOR_CORE,
};

#define KERNEL_TASK_TYPE_DEFAULT(type) ::jumar::sim::DeclareType<type>();
#define KERNEL_TASK_TYPE(key, type) \
  if (::jumar::sim::TilingKey() == static_cast<uint64_t>(key)) KERNEL_TASK_TYPE_DEFAULT(type)

// The simulated compiler sets this for a file whose kernels are all __vector__.
#ifndef JUMAR_SIM_VECTOR_ONLY
#define JUMAR_SIM_VECTOR_ONLY 0
#endif

#ifdef __NPU_ARCH__
#define JUMAR_SIM_NPU_ARCH __NPU_ARCH__
#else
#define JUMAR_SIM_NPU_ARCH 2201
#endif

namespace jumar::sim {

template <KernelMetaType kType>
void DeclareType() {
  // The last four types are those of other chips, and kernels that also serve those declare them.
  static_assert(kType == KERNEL_TYPE_AIV_ONLY || kType == KERNEL_TYPE_MIX_AIV_1_0 ||
                    kType >= KERNEL_TYPE_AICORE,
                "Jumar's simulator has no cube unit. It runs only vector kernels.");
  DeclareVectorOnly(kType == KERNEL_TYPE_AIV_ONLY);
}

struct DirectLaunch {
  Site site;
  int64_t blocks;
  bool is_strict;
  bool is_vector_only;
  int npu_arch;  // The kernel was compiled for this architecture.
  std::vector<void*> addresses;
  // It is called with what the kernel should see in place of each of `addresses`.
  std::function<void(void* const*)> kernel;
  int64_t argument_bytes;
};

// The library that links the simulator defines this function, and so decides what a stream is.
void LaunchOn(void* stream, DirectLaunch);

// C++ has no kernel<<<blocks, 0, stream>>>(arguments), so the simulated compiler rewrites that as
// Chevrons(blocks, 0, stream).Of(a lambda that calls the kernel)(arguments).
class Chevrons {
 public:
  Chevrons(int64_t blocks, const void* = nullptr, void* stream = nullptr, JUMAR_SIM_SITE,
           bool is_strict = JUMAR_SIM_STRICT, bool is_vector_only = JUMAR_SIM_VECTOR_ONLY,
           int npu_arch = JUMAR_SIM_NPU_ARCH)
      : launch_{site, blocks, is_strict, is_vector_only, npu_arch, {}, {}, 0}, stream_(stream) {}

  template <class Kernel>
  auto Of(Kernel kernel) const {
    return [*this, kernel](auto... arguments) {
      static_assert((std::is_trivially_copyable_v<decltype(arguments)> && ...),
                    "a kernel takes numbers, pointers to global memory and plain structs");
      DirectLaunch launch = launch_;
      (NoteAddress(arguments, launch.addresses), ...);
      launch.argument_bytes = sizeof(std::tuple<decltype(arguments)...>);
      launch.kernel = [=]([[maybe_unused]] void* const* next) {
        // Braces make the arguments take their addresses in order.
        std::apply(kernel, std::tuple<decltype(arguments)...>{WithAddress(arguments, next)...});
      };
      LaunchOn(stream_, std::move(launch));
    };
  }

 private:
  template <class T>
  static void NoteAddress(const T& argument, std::vector<void*>& addresses) {
    if constexpr (std::is_pointer_v<T>)
      addresses.push_back(const_cast<void*>(static_cast<const void*>(argument)));
  }

  template <class T>
  static T WithAddress(const T& argument, void* const*& next) {
    if constexpr (std::is_pointer_v<T>) {
      return static_cast<T>(*next++);
    } else {
      return argument;
    }
  }

  DirectLaunch launch_;
  void* stream_;
};

}  // namespace jumar::sim
