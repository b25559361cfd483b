// A Launch is the host's description of one launch of an Ascend C kernel.
#pragma once

#include <cstdint>

#include "../generated/kernels.h"

namespace jumar::ascend {

constexpr int kMaxAddresses = 33;  // A custom kernel takes a Call's tensors, and a workspace.
constexpr int kMaxTilingBytes = 384;
constexpr int kMaxCustomTilingBytes = 256;

struct Launch;

// Returns false if it has no entry for the launch. `stream` is an aclrtStream of the calling
// thread's device.
using LaunchFunction = bool (*)(const Launch*, void* stream);

struct Launch {
  KernelId kernel;
  // This picks one of the kernel's entries, and in an operator project it is the tiling key. It is
  // a Stage, a norm's specialisation, an Along, or for a custom operator a DType.
  int32_t variant;
  uint32_t blocks;
  LaunchFunction custom_function;        // It is null unless the kernel is a custom operator's.
  const void* addresses[kMaxAddresses];  // These are the entry's pointer parameters, in order.
  alignas(8) uint8_t tiling[kMaxTilingBytes];
  // Only a custom operator uses these: its workspace's size, and which of its launches this is.
  int64_t workspace_bytes = 0;
  int32_t index = 0;

  uint8_t* Address(int index) const {
    return static_cast<uint8_t*>(const_cast<void*>(addresses[index]));
  }

  template <class Tiling>
  Tiling TilingAs() const {
    Tiling typed;
    __builtin_memcpy(&typed, tiling, sizeof typed);
    return typed;
  }

  template <class Tiling>
  void SetTiling(const Tiling& typed) {
    static_assert(sizeof typed <= sizeof tiling);
    __builtin_memcpy(tiling, &typed, sizeof typed);
  }
};

}  // namespace jumar::ascend

// This is the LaunchFunction of our kernels, which generated/launch.asc defines.
extern "C" bool JumarLaunch(const jumar::ascend::Launch* launch, void* stream);
