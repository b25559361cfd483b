// AVX-512 F, BW, DQ and VL.
#pragma once

// GCC 12 warns about the deliberately undefined registers inside its own intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

namespace jumar::cpu {
constexpr int kLanes = 16;
}

#include "kernels/cpu/simd/base.h"

namespace jumar::cpu {
namespace {

JUMAR_INLINE Native NativeFma(Native a, Native b, Native c) { return _mm512_fmadd_ps(a, b, c); }
JUMAR_INLINE Native NativeSqrt(Native a) { return _mm512_sqrt_ps(a); }
JUMAR_INLINE Native NativeMin(Native a, Native b) { return _mm512_min_ps(a, b); }
JUMAR_INLINE Native NativeMax(Native a, Native b) { return _mm512_max_ps(a, b); }

JUMAR_INLINE float NativeSum(Native a) {
  const __m256 half = _mm512_castps512_ps256(a) + _mm512_extractf32x8_ps(a, 1);
  __m128 sum = _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1);
  sum += _mm_movehl_ps(sum, sum);
  return sum[0] + sum[1];
}

JUMAR_INLINE Native LoadNative(const Half* from) {
  return _mm512_cvtph_ps(LoadBytes<__m256i>(from));
}

JUMAR_INLINE void StoreNative(Half* to, Native value) {
  StoreBytes(to, _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

JUMAR_INLINE Native LoadNative(const BFloat16* from) {
  return (Native)((NativeBits)_mm512_cvtepu16_epi32(LoadBytes<__m256i>(from)) << 16);
}

JUMAR_INLINE void StoreNative(BFloat16* to, Native value) {
  StoreBytes(to, _mm512_cvtepi32_epi16((__m512i)RoundToBFloat16(value)));
}

JUMAR_INLINE void StoreNativePair(BFloat16* to, Native first, Native second) {
  const __m512i packed =
      _mm512_packus_epi32((__m512i)RoundToBFloat16(first), (__m512i)RoundToBFloat16(second));
  StoreBytes(to, _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), packed));
}

}  // namespace
}  // namespace jumar::cpu
