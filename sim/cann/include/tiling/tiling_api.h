// Declares the host's functions that size the scratch of high-level calls.
//
// CANN does not document how it computes a size. The simulated calls use one block of their
// scratch, so each function here gives a single repeat, whatever the shape.
#pragma once

#include "graph/tensor.h"
#include "register/tilingdata_base.h"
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
