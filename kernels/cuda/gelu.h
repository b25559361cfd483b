// This computes GELU and its derivative, in the form that gelu_fit.h explains.
#pragma once

#include "kernels/cuda/elementwise.h"
#include "kernels/gelu_fit.h"

namespace jumar::cuda {

template <class Fit, int kPower = 0>
JUMAR_DEVICE float Log2Of(float a) {
  constexpr float kCoefficient = Fit::kLog2[kPower];
  if constexpr (kPower == Fit::kDegree) {
    return kCoefficient;
  } else {
    return fmaf(Log2Of<Fit, kPower + 1>(a), a, kCoefficient);
  }
}

JUMAR_DEVICE float TanhOdds(float a) {
  return exp2f(a * fmaf(a * a, -kLog2E * TanhForm::kCubic, -kLog2E * TanhForm::kLinear));
}

JUMAR_DEVICE void ApplyGelu(Activation activation, Pack& v) {
  if (activation == Activation::kGeluErf) {
    JUMAR_EACH(k, kPack) {
      const float a = SizeUpTo(v[k], ErfTail::kFarLimit);
      v[k] = fmaf(-a, exp2f(Log2Of<ErfTail>(a)), fmaxf(v[k], 0.0f));
    }
  } else if (activation == Activation::kGeluTanh) {
    JUMAR_EACH(k, kPack) {
      const float a = SizeUpTo(v[k], TanhForm::kFarLimit), odds = TanhOdds(a);
      v[k] = fmaf(-a, __fdividef(odds, 1.0f + odds), fmaxf(v[k], 0.0f));
    }
  }
}

JUMAR_DEVICE void ScaleByGeluSlope(Activation activation, const Pack& v, Pack& dy) {
  if (activation == Activation::kGeluErf) {
    JUMAR_EACH(k, kPack) {
      const float a = SizeUpTo(v[k], ErfSlope::kFarLimit);
      const float tail = exp2f(Log2Of<ErfSlope>(a)) * (ErfSlope::kRoot - a);
      dy[k] *= v[k] > 0 ? 1.0f - tail : tail;
    }
  } else {
    JUMAR_EACH(k, kPack) {
      const float a = SizeUpTo(v[k], TanhForm::kFarLimit), odds = TanhOdds(a);
      const float body = __fdividef(1.0f, 1.0f + odds);
      const float decay = a * fmaf(a * a, -3 * TanhForm::kCubic, -TanhForm::kLinear);
      const float tail = odds * body * fmaf(decay, body, 1.0f);
      dy[k] *= v[k] > 0 ? 1.0f - tail : tail;
    }
  }
}

JUMAR_DEVICE Activation GeluOf(int approximate) {
  return approximate ? Activation::kGeluTanh : Activation::kGeluErf;
}

JUMAR_DEVICE void Apply(kernel::Gelu, int approximate, Pack (&x)[1]) {
  ApplyGelu(GeluOf(approximate), x[0]);
}

JUMAR_DEVICE void Apply(kernel::GeluBackward, int approximate, Pack (&v)[2]) {
  auto& [dy, x] = v;
  ScaleByGeluSlope(GeluOf(approximate), x, dy);
  x = dy;
}

}  // namespace jumar::cuda
