// The instruction sets share this file. Each defines kLanes before including it, and then these:
//
//   LoadNative, StoreNative   for Half and BFloat16, rounding to nearest even
//   NarrowPair                two vectors as one of BFloat16
//   NativeFma, NativeSqrt, NativeSum
//   NativeLargest             the largest lane; a NaN may be missed
//   NativeMin, NativeMax      a NaN in the second operand comes through
//
// The x86 sets also have StreamBits, which stores past the caches, and NarrowPair for Half.
// AVX-512 has its own FillVector and CopyFirst, for tails, and ReduceEach, for short rows.
#pragma once

#include <cstdint>

#define JUMAR_INLINE inline __attribute__((always_inline))

namespace jumar::cpu {
namespace {

struct Half {
  uint16_t bits;
};

struct BFloat16 {
  uint16_t bits;
};

using Native = float __attribute__((vector_size(kLanes * 4)));
using NativeBits = uint32_t __attribute__((vector_size(kLanes * 4)));
using NativeInts = int32_t __attribute__((vector_size(kLanes * 4)));
using NativeShorts = uint16_t __attribute__((vector_size(kLanes * 2)));

template <class Vector>
JUMAR_INLINE Vector LoadBytes(const void* from) {
  Vector vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class Vector>
JUMAR_INLINE void StoreBytes(void* to, Vector vector) {
  __builtin_memcpy(to, &vector, sizeof vector);
}

// Subtracting zero, unlike adding it, keeps the sign of a zero.
JUMAR_INLINE Native Splat(float value) { return value - Native{}; }

JUMAR_INLINE Native LoadNative(const float* from) { return LoadBytes<Native>(from); }

JUMAR_INLINE void StoreNative(float* to, Native value) { StoreBytes(to, value); }

// Returns the nearest bfloat16 in the low half of each lane. Rounding could carry a NaN's payload
// into its sign, so a NaN becomes all ones instead.
JUMAR_INLINE NativeBits RoundToBFloat16(Native value) {
  const NativeBits bits = (NativeBits)value;
  const NativeBits rounded = bits + 0x7fff + ((bits >> 16) & 1);
  return (rounded | (NativeBits)(value != value)) >> 16;
}

}  // namespace
}  // namespace jumar::cpu
