// This level needs only the NEON of ARMv8.0, which every aarch64 processor has.
#pragma once

#include <arm_neon.h>

namespace jumar::cpu {
constexpr int kLanes = 4;
}

#include "kernels/cpu/simd/base.h"

namespace jumar::cpu {
namespace {

JUMAR_INLINE Native NativeFma(Native a, Native b, Native c) { return vfmaq_f32(c, a, b); }
JUMAR_INLINE Native NativeSqrt(Native a) { return vsqrtq_f32(a); }
JUMAR_INLINE Native NativeMin(Native a, Native b) { return vminq_f32(a, b); }
JUMAR_INLINE Native NativeMax(Native a, Native b) { return vmaxq_f32(a, b); }
JUMAR_INLINE float NativeSum(Native a) { return vaddvq_f32(a); }
JUMAR_INLINE float NativeLargest(Native a) { return vmaxvq_f32(a); }

JUMAR_INLINE Native LoadNative(const Half* from) {
  return vcvt_f32_f16(vreinterpret_f16_u16(LoadBytes<uint16x4_t>(from)));
}

JUMAR_INLINE void StoreNative(Half* to, Native value) {
  StoreBytes(to, vreinterpret_u16_f16(vcvt_f16_f32(value)));
}

JUMAR_INLINE Native LoadNative(const BFloat16* from) {
  return vreinterpretq_f32_u32(vshll_n_u16(LoadBytes<uint16x4_t>(from), 16));
}

JUMAR_INLINE void StoreNative(BFloat16* to, Native value) {
  StoreBytes(to, vmovn_u32(RoundToBFloat16(value)));
}

JUMAR_INLINE NativeBits NarrowPair(BFloat16, Native first, Native second) {
  return vreinterpretq_u32_u16(vuzp1q_u16(vreinterpretq_u16_u32(RoundToBFloat16(first)),
                                          vreinterpretq_u16_u32(RoundToBFloat16(second))));
}

}  // namespace
}  // namespace jumar::cpu
