// The baseline level uses the compiler's generic vectors, and converts float16 with integers.
#pragma once

namespace jumar::cpu {
constexpr int kLanes = 4;
}

#include "kernels/cpu/simd/base.h"

namespace jumar::cpu {
namespace {

JUMAR_INLINE Native NativeFma(Native a, Native b, Native c) { return a * b + c; }
JUMAR_INLINE Native NativeMin(Native a, Native b) { return a < b ? a : b; }
JUMAR_INLINE Native NativeMax(Native a, Native b) { return a > b ? a : b; }
JUMAR_INLINE float NativeSum(Native a) { return (a[0] + a[2]) + (a[1] + a[3]); }

JUMAR_INLINE float NativeLargest(Native a) {
  a = NativeMax(a, Native{a[2], a[3], a[0], a[1]});
  return a[0] > a[1] ? a[0] : a[1];
}

JUMAR_INLINE Native NativeSqrt(Native a) {
  for (int lane = 0; lane < kLanes; ++lane) a[lane] = __builtin_sqrtf(a[lane]);
  return a;
}

JUMAR_INLINE NativeBits LoadShorts(const void* from) {
  return __builtin_convertvector(LoadBytes<NativeShorts>(from), NativeBits);
}

JUMAR_INLINE void StoreShorts(void* to, NativeBits bits) {
  StoreBytes(to, __builtin_convertvector(bits, NativeShorts));
}

constexpr uint32_t kHalfBiasChange = (127 - 15) << 23;

JUMAR_INLINE Native LoadNative(const Half* from) {
  const NativeBits bits = LoadShorts(from);
  const NativeInts magnitude = (NativeInts)(bits & 0x7fff);
  const NativeBits normal = ((NativeBits)magnitude << 13) + kHalfBiasChange;
  const NativeBits subnormal = (NativeBits)(__builtin_convertvector(magnitude, Native) * 0x1p-24f);
  const NativeBits finite = magnitude < 0x400 ? subnormal : normal;
  return (Native)((magnitude >= 0x7c00 ? normal | 0x7f800000 : finite) | (bits & 0x8000) << 16);
}

JUMAR_INLINE void StoreNative(Half* to, Native value) {
  const NativeBits bits = (NativeBits)value & 0x7fffffff;
  const Native magnitude = (Native)bits;
  const NativeBits normal = (bits - kHalfBiasChange + 0xfff + ((bits >> 13) & 1)) >> 13;
  // Floats near 0.5 are 2^-24 apart, as float16 subnormals are, so this addition rounds for us.
  const NativeBits subnormal = (NativeBits)(magnitude + 0.5f) & 0x7ff;
  NativeBits half = magnitude < 0x1p-14f ? subnormal : normal;
  half = magnitude < 65520.0f ? half : NativeBits{} + 0x7c00;
  half |= (NativeBits)(value != value) & 0x200;
  StoreShorts(to, half | (((NativeBits)value >> 16) & 0x8000));
}

JUMAR_INLINE Native LoadNative(const BFloat16* from) { return (Native)(LoadShorts(from) << 16); }

JUMAR_INLINE void StoreNative(BFloat16* to, Native value) {
  StoreShorts(to, RoundToBFloat16(value));
}

JUMAR_INLINE NativeBits NarrowPair(BFloat16, Native first, Native second) {
  BFloat16 pair[2 * kLanes];
  StoreNative(pair, first);
  StoreNative(pair + kLanes, second);
  return LoadBytes<NativeBits>(pair);
}

}  // namespace
}  // namespace jumar::cpu
