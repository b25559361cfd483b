// Declares the tiling of the high-level SoftMax, which the host fills in and a kernel passes on.
#pragma once

#include <cstdint>

// CANN steers its own loops by these fields. The simulator needs only the shape.
struct SoftMaxTiling {
  uint32_t srcM = 0, srcK = 0, srcSize = 0, outMaxM = 0, outMaxK = 0, outMaxSize = 0, splitM = 0,
           splitK = 0, splitSize = 0, reduceM = 0, reduceK = 0, reduceSize = 0, rangeM = 0,
           tailM = 0, tailSplitSize = 0, tailReduceSize = 0;
};

namespace AscendC {
using ::SoftMaxTiling;
namespace tiling {
using ::SoftMaxTiling;
}  // namespace tiling
}  // namespace AscendC
