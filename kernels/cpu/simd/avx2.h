// This level needs AVX2, FMA and F16C.
#pragma once

#include <immintrin.h>

namespace jumar::cpu {
constexpr int kLanes = 8;
}

#include "kernels/cpu/simd/base.h"

namespace jumar::cpu {
namespace {

JUMAR_INLINE Native NativeFma(Native a, Native b, Native c) { return _mm256_fmadd_ps(a, b, c); }
JUMAR_INLINE Native NativeSqrt(Native a) { return _mm256_sqrt_ps(a); }
JUMAR_INLINE Native NativeMin(Native a, Native b) { return _mm256_min_ps(a, b); }
JUMAR_INLINE Native NativeMax(Native a, Native b) { return _mm256_max_ps(a, b); }

JUMAR_INLINE float NativeSum(Native a) {
  __m128 sum = _mm256_castps256_ps128(a) + _mm256_extractf128_ps(a, 1);
  sum += _mm_movehl_ps(sum, sum);
  return sum[0] + sum[1];
}

JUMAR_INLINE float NativeLargest(Native a) {
  __m128 most = _mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
  most = _mm_max_ps(most, _mm_movehl_ps(most, most));
  return most[0] > most[1] ? most[0] : most[1];
}

JUMAR_INLINE Native LoadNative(const Half* from) {
  return _mm256_cvtph_ps(LoadBytes<__m128i>(from));
}

JUMAR_INLINE void StoreNative(Half* to, Native value) {
  StoreBytes(to, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

// A broadcasting load and one in-lane shuffle cost less than widening across lanes and shifting.
JUMAR_INLINE Native LoadNative(const BFloat16* from) {
  const __m256i to_high_halves =
      _mm256_setr_epi8(-1, -1, 0, 1, -1, -1, 2, 3, -1, -1, 4, 5, -1, -1, 6, 7,  //
                       -1, -1, 8, 9, -1, -1, 10, 11, -1, -1, 12, 13, -1, -1, 14, 15);
  const __m256i twice = _mm256_broadcastsi128_si256(LoadBytes<__m128i>(from));
  return (Native)_mm256_shuffle_epi8(twice, to_high_halves);
}

JUMAR_INLINE void StoreNative(BFloat16* to, Native value) {
  const __m256i bits = (__m256i)RoundToBFloat16(value);
  StoreBytes(to, _mm_packus_epi32(_mm256_castsi256_si128(bits), _mm256_extracti128_si256(bits, 1)));
}

// Rounds all sixteen at once, in 16-bit lanes. A NaN must be quiet, as any result of arithmetic is.
JUMAR_INLINE NativeBits NarrowPair(BFloat16, Native first, Native second) {
  const __m256i by_halves =
      _mm256_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15,  //
                       0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
  const __m256i a = _mm256_shuffle_epi8((__m256i)first, by_halves);
  const __m256i b = _mm256_shuffle_epi8((__m256i)second, by_halves);
  const __m256i low = _mm256_unpacklo_epi64(a, b), high = _mm256_unpackhi_epi64(a, b);
  const __m256i one = _mm256_set1_epi16(1);
  // The carry is set if the low half is over 0x8000, or equal to it beside an odd high half.
  const __m256i carry = _mm256_srli_epi16(_mm256_subs_epu16(low | (high & one), one), 15);
  // Saturation keeps the NaN 0x7fff from wrapping round, and the maximum does so for 0xffff.
  const __m256i rounded = _mm256_max_epu16(_mm256_adds_epi16(high, carry), high);
  return (NativeBits)_mm256_permute4x64_epi64(rounded, _MM_SHUFFLE(3, 1, 2, 0));
}

JUMAR_INLINE NativeBits NarrowPair(Half, Native first, Native second) {
  return (NativeBits)_mm256_set_m128i(_mm256_cvtps_ph(second, _MM_FROUND_TO_NEAREST_INT),
                                      _mm256_cvtps_ph(first, _MM_FROUND_TO_NEAREST_INT));
}

JUMAR_INLINE void StreamBits(void* to, NativeBits bits) {
  _mm256_stream_si256(static_cast<__m256i*>(to), (__m256i)bits);
}

}  // namespace
}  // namespace jumar::cpu
