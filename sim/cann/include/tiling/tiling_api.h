// Declares the host's functions that size the scratch of high-level calls.
//
// CANN does not document how it computes a size. The simulated calls use one block of their
// scratch, so each function here gives a single repeat, whatever the shape.
#pragma once

#include "graph/tensor.h"
#include "register/contexts.h"
#include "register/tilingdata_base.h"
#include "sim/softmax_tiling.h"
#include "tiling/platform/platform_ascendc.h"

namespace jumar::sim {

constexpr uint32_t kScratchBytes = 256;

}  // namespace jumar::sim

// The last arguments are the types of the function's inputs.
#define JUMAR_SIM_SCRATCH_SIZES(Name, ...)                                             \
  inline void Get##Name##MaxMinTmpSize(__VA_ARGS__, uint32_t& most, uint32_t& least) { \
    most = least = jumar::sim::kScratchBytes;                                          \
  }
#define JUMAR_SIM_SIZES_BY_SHAPE(Name) \
  JUMAR_SIM_SCRATCH_SIZES(Name, const ge::Shape&, uint32_t, bool)

namespace AscendC {

using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;
enum class ReducePattern { AR, RA };

#define JUMAR_SIM_FORMULA(Name, ...) JUMAR_SIM_SIZES_BY_SHAPE(Name)
#include "sim/elementwise_calls.h"

JUMAR_SIM_SIZES_BY_SHAPE(Axpy)
JUMAR_SIM_SIZES_BY_SHAPE(Clamp)
JUMAR_SIM_SIZES_BY_SHAPE(Exp)
JUMAR_SIM_SCRATCH_SIZES(Power, const ge::Shape&, const ge::Shape&, bool, uint32_t, bool)
JUMAR_SIM_SCRATCH_SIZES(Sum, uint32_t, uint32_t, bool)
JUMAR_SIM_SCRATCH_SIZES(Mean, uint32_t, uint32_t, uint32_t, bool)
JUMAR_SIM_SCRATCH_SIZES(BroadCast, const platform_ascendc::PlatformAscendC&, const ge::Shape&,
                        const ge::Shape&, uint32_t, bool)

JUMAR_SIM_SCRATCH_SIZES(ReduceSum, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)
JUMAR_SIM_SCRATCH_SIZES(ReduceMean, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)
JUMAR_SIM_SCRATCH_SIZES(ReduceMax, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)
JUMAR_SIM_SCRATCH_SIZES(ReduceMin, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)
JUMAR_SIM_SCRATCH_SIZES(ReduceProd, const ge::Shape&, ge::DataType, ReducePattern, bool, bool)

inline uint32_t GetSoftMaxMinTmpSize(const ge::Shape&, uint32_t, bool) {
  return jumar::sim::kScratchBytes;
}
inline uint32_t GetSoftMaxMaxTmpSize(const ge::Shape&, uint32_t, bool) {
  return jumar::sim::kScratchBytes;
}

// Only the shape is filled in, because the simulated SoftMax does not work in pieces.
inline void SoftMaxTilingFunc(const ge::Shape& shape, uint32_t, uint32_t, SoftMaxTiling& tiling) {
  tiling = {};
  tiling.srcSize = static_cast<uint32_t>(shape.GetShapeSize());
  tiling.srcK = static_cast<uint32_t>(shape.GetDim(shape.GetDimNum() - 1));
  tiling.srcM = tiling.srcSize / tiling.srcK;
}

inline void GetArithProgressionMaxMinTmpSize(uint32_t& most, uint32_t& least) { most = least = 0; }
inline void GetArangeMaxMinTmpSize(uint32_t& most, uint32_t& least) { most = least = 0; }
inline uint32_t GetGeluMinTmpSize(const ge::Shape&, uint32_t) { return jumar::sim::kScratchBytes; }
inline uint32_t GetGeluMaxTmpSize(const ge::Shape&, uint32_t) { return jumar::sim::kScratchBytes; }

inline void GetSwiGLUMaxMinTmpSize(const ge::Shape&, uint32_t, uint32_t& most, uint32_t& least,
                                   bool) {
  most = least = jumar::sim::kScratchBytes;
}

inline void GetSwishTmpSize(const ge::Shape&, uint32_t, bool, uint32_t& most, uint32_t& least) {
  most = least = 0;
}
inline void GetSiluTmpSize(const ge::Shape&, uint32_t, bool, uint32_t& most, uint32_t& least) {
  most = least = 0;
}

}  // namespace AscendC
