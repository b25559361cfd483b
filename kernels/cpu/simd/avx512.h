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

// A NaN must be quiet, as any result of arithmetic is: then its high half is a NaN as it stands.
JUMAR_INLINE NativeBits NarrowPair(BFloat16, Native first, Native second) {
  const auto round = [](Native value) {
    const __m512i bits = (__m512i)value;
    const __m512i nearly_half = _mm512_set1_epi32(0x7fff), half = _mm512_set1_epi32(0x8000);
    const __mmask16 odd = _mm512_test_epi32_mask(bits, _mm512_set1_epi32(0x10000));
    return _mm512_mask_add_epi32(bits, _mm512_cmp_ps_mask(value, value, _CMP_ORD_Q), bits,
                                 _mm512_mask_blend_epi32(odd, nearly_half, half));
  };
  const NativeBits pairs = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const __m512i high_halves = (__m512i)(pairs * 0x40004 + 0x30001);
  return (NativeBits)_mm512_permutex2var_epi16(round(first), high_halves, round(second));
}

JUMAR_INLINE NativeBits NarrowPair(Half, Native first, Native second) {
  return (NativeBits)_mm512_inserti64x4(
      _mm512_castsi256_si512(_mm512_cvtps_ph(first, _MM_FROUND_TO_NEAREST_INT)),
      _mm512_cvtps_ph(second, _MM_FROUND_TO_NEAREST_INT), 1);
}

JUMAR_INLINE void StreamBits(void* to, NativeBits bits) {
  _mm512_stream_si512(static_cast<__m512i*>(to), (__m512i)bits);
}

}  // namespace
}  // namespace jumar::cpu
