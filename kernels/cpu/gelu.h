// GELU and its derivative on packs, in the form that gelu_fit.h explains.
#pragma once

#include <type_traits>

#include "kernels/cpu/pack.h"
#include "kernels/gelu_fit.h"

namespace jumar::cpu {
namespace {

template <int kDegree, int N>
JUMAR_INLINE Pack<N> Polynomial(const float* coefficients, const Pack<N>& x) {
  Pack<N> sum = Fma(x, coefficients[kDegree], coefficients[kDegree - 1]);
#pragma GCC unroll 16
  for (int power = kDegree - 2; power >= 0; --power) sum = Fma(sum, x, coefficients[power]);
  return sum;
}

// 2^x for x in [-127.5, 0], within 3e-6 or 1e-7 of itself. Exactly zero below -126.5.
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

// An activation has Value(v), Slope(v), and a cost per element in the units of WorkersFor.
struct Identity {
  static constexpr int kCost = 0;

  template <int N>
  static JUMAR_INLINE Pack<N> Value(const Pack<N>& v) {
    return v;
  }
};

template <bool kSixteenBit>
struct ErfGelu {
  static constexpr int kCost = 6;

  template <int N>
  static JUMAR_INLINE Pack<N> Value(const Pack<N>& v) {
    using Fit = std::conditional_t<kSixteenBit, ErfTail16, ErfTail>;
    const Pack<N> a = Min(Abs(v), Fit::kLimit);
    return Fma(-a, Exp2<kSixteenBit>(Polynomial<Fit::kDegree>(Fit::kLog2, a)), Max(v, 0.0f));
  }

  template <int N>
  static JUMAR_INLINE Pack<N> Slope(const Pack<N>& v) {
    const Pack<N> a = Min(Abs(v), ErfSlope::kLimit);
    const Pack<N> fit = Exp2<false>(Polynomial<ErfSlope::kDegree>(ErfSlope::kLog2, a));
    return ComplementWherePositive(fit * (ErfSlope::kRoot - a), v);
  }
};

template <bool kSixteenBit>
struct TanhGelu {
  static constexpr int kCost = 6;

  template <int N>
  static JUMAR_INLINE Pack<N> Value(const Pack<N>& v) {
    const Pack<N> a = Min(Abs(v), TanhForm::kLimit);
    const Pack<N> odds = Odds<kSixteenBit>(a);
    return Fma(-a, odds / (odds + 1.0f), Max(v, 0.0f));
  }

  template <int N>
  static JUMAR_INLINE Pack<N> Slope(const Pack<N>& v) {
    const Pack<N> a = Min(Abs(v), TanhForm::kLimit);
    const Pack<N> odds = Odds<false>(a);
    const Pack<N> body = 1.0f / (odds + 1.0f);
    const Pack<N> decay = a * Fma(a * a, -3 * TanhForm::kCubic, -TanhForm::kLinear);
    return ComplementWherePositive(odds * body * Fma(decay, body, 1.0f), v);
  }

 private:
  template <bool kCoarse, int N>
  static JUMAR_INLINE Pack<N> Odds(const Pack<N>& a) {
    return Exp2<kCoarse>(a * Fma(a * a, -kLog2E * TanhForm::kCubic, -kLog2E * TanhForm::kLinear));
  }
};

}  // namespace
}  // namespace jumar::cpu
