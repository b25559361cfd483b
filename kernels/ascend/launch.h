// One launch of an Ascend C kernel, as the host describes it.
#pragma once

#include <cstdint>

#include "tiling_data.h"

namespace jumar::ascend {

enum class Family : int32_t { kNormForward, kNormBackward, kMap, kSum, kArithmetic, kCustom };

constexpr int kMaxAddresses = 10;

// That of a user's operator.
struct CustomTiling {
  alignas(8) uint8_t bytes[256];
  int32_t knobs[5];  // the values that its tiling was given, or 0 if it did not ask
};

struct Launch;

// `stream` is an aclrtStream of the calling thread's device.
using LaunchFunction = void (*)(const Launch*, void* stream);

struct Launch {
  Family family;
  int32_t key;  // the Stage, Along or DType; in an operator project, the tiling key
  uint32_t blocks;
  // The pointer parameters of the kernel's body, in order.
  const void* addresses[kMaxAddresses];
  LaunchFunction custom_function;  // null unless the kernel is a user's
  union {
    NormTiling norm;
    MapTiling map;
    SumTiling sum;
    ArithmeticTiling arithmetic;
    CustomTiling own;
  };

  void Start(LaunchFunction ours, void* stream) const {
    (custom_function ? custom_function : ours)(this, stream);
  }
};

}  // namespace jumar::ascend

// The LaunchFunction of launch.asc.
extern "C" void JumarLaunch(const jumar::ascend::Launch* launch, void* stream);
