// A Pack is a few native vectors that are handled as one value, so that a formula is written once
// and its long dependency chains still interleave.
#pragma once

#if defined(JUMAR_SIMD_avx512)
#include "kernels/cpu/simd/avx512.h"
#elif defined(JUMAR_SIMD_avx2)
#include "kernels/cpu/simd/avx2.h"
#elif defined(JUMAR_SIMD_neon)
#include "kernels/cpu/simd/neon.h"
#else
#include "kernels/cpu/simd/portable.h"
#endif

#define JUMAR_EACH(k, count) _Pragma("GCC unroll 8") for (int k = 0; k < (count); ++k)

namespace jumar::cpu {
namespace {

template <int N>
struct Pack {
  Pack() = default;
  JUMAR_INLINE explicit Pack(Native only) : v{only} {}
  // It copies vector by vector, because GCC copies a whole struct of this size through the stack.
  JUMAR_INLINE Pack(const Pack& other) { *this = other; }
  JUMAR_INLINE Pack& operator=(const Pack& other) {
    JUMAR_EACH(k, N) v[k] = other.v[k];
    return *this;
  }

  Native v[N];
};

// Lets a formula mix packs with scalars and single vectors.
template <int N>
JUMAR_INLINE Native Part(const Pack<N>& pack, int k) {
  return pack.v[k];
}
JUMAR_INLINE Native Part(Native vector, int) { return vector; }
JUMAR_INLINE Native Part(float scalar, int) { return Splat(scalar); }

#define JUMAR_PACKWISE(expression)           \
  Pack<N> result;                            \
  JUMAR_EACH(k, N) result.v[k] = expression; \
  return result

template <int N, class B>
JUMAR_INLINE Pack<N> operator+(const Pack<N>& a, const B& b) {
  JUMAR_PACKWISE(a.v[k] + Part(b, k));
}

// Under a run-time condition, change a pack in place: a choice between two goes through the stack.
template <int N, class B>
JUMAR_INLINE void operator+=(Pack<N>& a, const B& b) {
  JUMAR_EACH(k, N) a.v[k] += Part(b, k);
}

template <int N, class B>
JUMAR_INLINE Pack<N> operator-(const Pack<N>& a, const B& b) {
  JUMAR_PACKWISE(a.v[k] - Part(b, k));
}

template <int N, class B>
JUMAR_INLINE Pack<N> operator*(const Pack<N>& a, const B& b) {
  JUMAR_PACKWISE(a.v[k] * Part(b, k));
}

template <int N, class A>
JUMAR_INLINE Pack<N> operator/(const A& a, const Pack<N>& b) {
  JUMAR_PACKWISE(Part(a, k) / b.v[k]);
}

template <int N>
JUMAR_INLINE Pack<N> operator-(float a, const Pack<N>& b) {
  JUMAR_PACKWISE(a - b.v[k]);
}

template <int N>
JUMAR_INLINE Pack<N> operator-(const Pack<N>& a) {
  JUMAR_PACKWISE(-a.v[k]);
}

template <int N, class B, class C>
JUMAR_INLINE Pack<N> Fma(const Pack<N>& a, const B& b, const C& c) {
  JUMAR_PACKWISE(NativeFma(a.v[k], Part(b, k), Part(c, k)));
}

// Min and Max keep a NaN in their first operand.
template <int N>
JUMAR_INLINE Pack<N> Min(const Pack<N>& a, float limit) {
  JUMAR_PACKWISE(NativeMin(Splat(limit), a.v[k]));
}

template <int N, class B>
JUMAR_INLINE Pack<N> Max(const Pack<N>& a, const B& limit) {
  JUMAR_PACKWISE(NativeMax(Part(limit, k), a.v[k]));
}

template <int N>
JUMAR_INLINE Pack<N> Abs(const Pack<N>& a) {
  JUMAR_PACKWISE((Native)((NativeBits)a.v[k] & 0x7fffffff));
}

// Returns 1 - a where `sign` is positive, and a elsewhere.
template <int N>
JUMAR_INLINE Pack<N> ComplementWherePositive(const Pack<N>& a, const Pack<N>& sign) {
  JUMAR_PACKWISE(sign.v[k] > 0.0f ? 1.0f - a.v[k] : a.v[k]);
}

// Returns the float whose exponent field is the low byte of a's bits.
template <int N>
JUMAR_INLINE Pack<N> LowBitsAsExponent(const Pack<N>& a) {
  JUMAR_PACKWISE((Native)((NativeBits)a.v[k] << 23));
}

constexpr int kUnroll = 4;
constexpr int kPackElements = kUnroll * kLanes;

JUMAR_INLINE Native Fold(const Native (&registers)[4]) {
  return (registers[0] + registers[1]) + (registers[2] + registers[3]);
}

// The running sums are spread over enough registers to hide the adder's latency.
class Accumulator {
 public:
  template <int N>
  JUMAR_INLINE void Add(const Pack<N>& a) {
    JUMAR_EACH(k, N) sums_[k] += a.v[k];
  }

  template <int N>
  JUMAR_INLINE void AddProduct(const Pack<N>& a, const Pack<N>& b) {
    JUMAR_EACH(k, N) sums_[k] = NativeFma(a.v[k], b.v[k], sums_[k]);
  }

  JUMAR_INLINE Native Lanes() const { return Fold(sums_); }

  JUMAR_INLINE float Total() const { return NativeSum(Lanes()); }

 private:
  Native sums_[kUnroll] = {};
};

}  // namespace
}  // namespace jumar::cpu
