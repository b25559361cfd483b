// One launch of an Ascend C kernel, as the host describes it.
#pragma once

#include <cstdint>

#include "tiling_data.h"

namespace jumar::ascend {

enum class Family : int32_t { kNormForward, kNormBackward, kMap, kSum };

constexpr int kMaxAddresses = 10;

struct Launch {
  Family family;
  int32_t key;  // the Stage or Along; in an operator project, the tiling key
  uint32_t blocks;
  const void*
      addresses[kMaxAddresses];  // the pointer parameters of the body in entries.h, in order
  union {
    NormTiling norm;
    MapTiling map;
    SumTiling sum;
  };
};

}  // namespace jumar::ascend

// Defined in launch.asc. `stream` is an aclrtStream of the calling thread's device.
extern "C" void JumarLaunch(const jumar::ascend::Launch* launch, void* stream);
