// This computes GELU and its derivative on packs, in the form that gelu_fit.h explains.
#pragma once

#include <type_traits>

#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/exponential.h"
#include "kernels/gelu_fit.h"

namespace jumar::cpu {
namespace {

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

// Calls body(Act{}) with the exact GELU or its tanh approximation.
template <bool kSixteenBit, class Body>
auto WithGelu(Activation activation, Body body) {
  return activation == Activation::kGeluTanh ? body(TanhGelu<kSixteenBit>{})
                                             : body(ErfGelu<kSixteenBit>{});
}

template <class Variant>
using GeluOf = std::conditional_t<Variant::kChoice == 0, ErfGelu<Variant::kSixteenBit>,
                                  TanhGelu<Variant::kSixteenBit>>;

template <class Variant, int N>
JUMAR_INLINE void Apply(kernel::Gelu, Variant, Pack<N> (&x)[1]) {
  x[0] = GeluOf<Variant>::Value(x[0]);
}

template <class Variant, int N>
JUMAR_INLINE void Apply(kernel::GeluBackward, Variant, Pack<N> (&v)[2]) {
  auto& [dy, x] = v;
  x = GeluOf<Variant>::Slope(x) * dy;
}

}  // namespace
}  // namespace jumar::cpu
