// This level needs AVX-512 F, BW, DQ and VL.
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

JUMAR_INLINE float NativeLargest(Native a) { return _mm512_reduce_max_ps(a); }

// Lane k is vectors[k] reduced, in the order of NativeSum, at a third of the cost for each.
template <class Combine>
JUMAR_INLINE Native ReduceEach(const Native* vectors, Combine combine) {
  Native eights[8], fours[4], twos[2];
#define JUMAR_HALVE(to, from, shuffle, low, high)                                 \
  _Pragma("GCC unroll 8") for (int k = 0; k < int(sizeof to / sizeof *to); ++k) { \
    to[k] = combine(shuffle(from[2 * k], from[2 * k + 1], low),                   \
                    shuffle(from[2 * k], from[2 * k + 1], high));                 \
  }
  JUMAR_HALVE(eights, vectors, _mm512_shuffle_f32x4, 0x44, 0xee)
  JUMAR_HALVE(fours, eights, _mm512_shuffle_f32x4, 0x88, 0xdd)
  JUMAR_HALVE(twos, fours, _mm512_shuffle_ps, 0x44, 0xee)
#undef JUMAR_HALVE
  const Native ones =
      combine(_mm512_shuffle_ps(twos[0], twos[1], 0x88), _mm512_shuffle_ps(twos[0], twos[1], 0xdd));
  return _mm512_permutexvar_ps(
      _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), ones);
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

// Rounds 32 floats, given as their halves. A NaN must be quiet, as any result of arithmetic is:
// then its high half is a NaN as it stands.
JUMAR_INLINE __m512i RoundHalves(__m512i low, __m512i high) {
  const __m512i one = _mm512_set1_epi16(1);
  const __mmask32 carry = _mm512_cmpgt_epu16_mask(low | (high & one), _mm512_set1_epi16(-0x8000));
  // Saturation keeps the NaN 0x7fff from wrapping round, and the maximum does so for 0xffff.
  return _mm512_max_epu16(_mm512_mask_adds_epi16(high, carry, high, one), high);
}

JUMAR_INLINE __m512i InEachLane(int64_t first_bytes, int64_t last_bytes) {
  return _mm512_set4_epi64(last_bytes, first_bytes, last_bytes, first_bytes);
}

JUMAR_INLINE NativeBits NarrowPair(BFloat16, Native first, Native second) {
  const __m512i by_halves = InEachLane(0x0d0c090805040100, 0x0f0e0b0a07060302);
  const __m512i a = _mm512_shuffle_epi8((__m512i)first, by_halves);
  const __m512i b = _mm512_shuffle_epi8((__m512i)second, by_halves);
  const __m512i rounded = RoundHalves(_mm512_unpacklo_epi64(a, b), _mm512_unpackhi_epi64(a, b));
  return (NativeBits)_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), rounded);
}

// This is bfloat16 that is loaded as one vector of even elements and one of odd ones. No element
// then has to cross a lane, which halves the cost of widening and narrowing.
struct Interleaved : BFloat16 {};

JUMAR_INLINE NativeBits NarrowPair(Interleaved, Native even, Native odd) {
  const __m512i a = (__m512i)even, b = (__m512i)odd;
  const __m512i swap = InEachLane(0x0504070601000302, 0x0d0c0f0e09080b0a);
  return (NativeBits)RoundHalves(_mm512_mask_shuffle_epi8(a, 0xcccccccccccccccc, b, swap),
                                 _mm512_mask_shuffle_epi8(b, 0x3333333333333333, a, swap));
}

JUMAR_INLINE NativeBits NarrowPair(Half, Native first, Native second) {
  return (NativeBits)_mm512_inserti64x4(
      _mm512_castsi256_si512(_mm512_cvtps_ph(first, _MM_FROUND_TO_NEAREST_INT)),
      _mm512_cvtps_ph(second, _MM_FROUND_TO_NEAREST_INT), 1);
}

// Masked moves do not touch the memory past the first `count` elements.
template <class T>
JUMAR_INLINE void FillVector(T* vector, const T* from, int count) {
  const __mmask16 mask = (1u << count) - 1;
  if constexpr (sizeof(T) == 4) StoreBytes(vector, _mm512_maskz_loadu_epi32(mask, from));
  if constexpr (sizeof(T) == 2) StoreBytes(vector, _mm256_maskz_loadu_epi16(mask, from));
}

template <class T>
JUMAR_INLINE void CopyFirst(T* to, const T* vector, int count) {
  const __mmask16 mask = (1u << count) - 1;
  if constexpr (sizeof(T) == 4) _mm512_mask_storeu_epi32(to, mask, LoadBytes<__m512i>(vector));
  if constexpr (sizeof(T) == 2) _mm256_mask_storeu_epi16(to, mask, LoadBytes<__m256i>(vector));
}

JUMAR_INLINE void StreamBits(void* to, NativeBits bits) {
  _mm512_stream_si512(static_cast<__m512i*>(to), (__m512i)bits);
}

}  // namespace
}  // namespace jumar::cpu
