#pragma once

#include "kernels/constants.h"
#include "kernels/cpu/pack.h"

namespace jumar::cpu {
namespace {

template <int kDegree, int N>
JUMAR_INLINE Pack<N> Polynomial(const float* coefficients, const Pack<N>& x) {
  Pack<N> sum = Fma(x, coefficients[kDegree], coefficients[kDegree - 1]);
#pragma GCC unroll 16
  for (int power = kDegree - 2; power >= 0; --power) sum = Fma(sum, x, coefficients[power]);
  return sum;
}

// Exp2 returns 2^x for x in [kLeastPower, 0], with a relative error of 3e-6 if kCoarse, or else
// 1e-7. It is exactly zero below -126.5, and may be zero below -126.
#ifdef JUMAR_SIMD_avx512
constexpr float kLeastPower = -__builtin_inff();

template <bool kCoarse, int N>
JUMAR_INLINE Pack<N> Exp2(const Pack<N>& x) {
  static constexpr float kDegree4[] = {1.0f, 0.693044841f, 0.241280302f, 0.0522422716f,
                                       0.0134268105f};
  static constexpr float kDegree5[] = {1.0f,          0.693151295f,   0.240164444f,
                                       0.0557999313f, 0.00901700463f, 0.00186714204f};
  Pack<N> fraction;
  JUMAR_EACH(k, N)
  fraction.v[k] = _mm512_reduce_ps(x.v[k], _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
  const Pack<N> power = Polynomial<kCoarse ? 4 : 5>(kCoarse ? kDegree4 : kDegree5, fraction);
  JUMAR_PACKWISE(_mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(x.v[k], Splat(-126.0f), _CMP_NLT_UQ),
                                        power.v[k], x.v[k]));
}
#else
constexpr float kLeastPower = -127.0f;

template <bool kCoarse, int N>
JUMAR_INLINE Pack<N> Exp2(const Pack<N>& x) {
  static constexpr float kDegree4[] = {1.0f, 0.693124175f, 0.240240991f, 0.0559064671f,
                                       0.00958286971f};
  static constexpr float kDegree5[] = {1.0f,          0.693147004f,   0.240222424f,
                                       0.0555073358f, 0.00967151672f, 0.0013264739f};
  // Adding this rounds x to an integer and leaves it, with the exponent's bias, in the low bits.
  constexpr float kRounder = 0x1.8p23f + 127;
  const Pack<N> rounded = x + kRounder;
  const Pack<N> fraction = x - (rounded - kRounder);
  return Polynomial<kCoarse ? 4 : 5>(kCoarse ? kDegree4 : kDegree5, fraction) *
         LowBitsAsExponent(rounded);
}
#endif

}  // namespace
}  // namespace jumar::cpu
