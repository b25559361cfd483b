// This computes GELU and its derivative in place, in the form that gelu_fit.h explains.
#pragma once

#include "../gelu_fit.h"
#include "elementwise.h"

namespace jumar::ascend {

class Gelu {
 public:
  // `companion` and `temporary` each hold `piece` floats. For the slope of the tanh form, and for
  // ValueAndSlope, `temporary` holds twice that.
  __aicore__ inline Gelu(Activation activation, DType out_dtype, const Floats& companion,
                         const Floats& temporary, int32_t piece)
      : piece_(piece),
        tanh_(activation == Activation::kGeluTanh),
        sixteen_bit_(out_dtype != DType::kFloat32),
        a_(temporary),
        t_(companion) {}

  __aicore__ inline void Value(const Floats& values, int32_t count) const {
    for (int32_t done = 0; done < count; done += piece_) {
      const int32_t n = Smaller(piece_, count - done);
      const Floats v = values[done];
      if (tanh_) {
        TanhExponential(v, 1.0f, n);
        vec::Adds(t_, t_, 1.0f, n);
        vec::Div(a_, a_, t_, n);
      } else {
        sixteen_bit_ ? Fitted<ErfTail16>(v, n) : Fitted<ErfTail>(v, n);
        vec::Mul(a_, a_, t_, n);
      }
      vec::Maxs(v, v, 0.0f, n);
      vec::Sub(v, v, a_, n);
    }
  }

  __aicore__ inline void Slope(const Floats& values, int32_t count) const {
    for (int32_t done = 0; done < count; done += piece_) {
      const int32_t n = Smaller(piece_, count - done);
      const Floats v = values[done];
      if (tanh_) {
        TanhTail(v, n);
        TanhTailSlope(n);
      } else {
        Fitted<ErfSlope>(v, n);
        vec::Adds(a_, a_, -ErfSlope::kRoot, n);
        vec::Mul(t_, t_, a_, n);
      }
      SlopeFromTail(v, n);
    }
  }

  // Sets `value` to GELU of one piece, and replaces `v` with the slope. Both come from one T.
  __aicore__ inline void ValueAndSlope(const Floats& value, const Floats& v, int32_t n) const {
    const Floats spare = a_[piece_];
    if (tanh_) {
      TanhTail(v, n);
    } else {
      constexpr float kDensityLimit = 16.0f;  // The normal density is zero here in float32.
      Fitted<ErfTail>(v, n, kDensityLimit);
    }
    vec::Mul(value, a_, t_, n);
    if (tanh_) {
      TanhTailSlope(n);
    } else {
      // -G is a times the normal density, less T.
      constexpr float kPeakDensity = 0.398942280f;
      vec::Muls(spare, a_, -0.5f, n);
      vec::Mul(spare, spare, a_, n);
      vec::Exp(spare, spare, n);
      vec::Muls(a_, a_, kPeakDensity, n);
      vec::Mul(a_, a_, spare, n);
      vec::Sub(t_, a_, t_, n);
    }
    vec::Maxs(a_, v, 0.0f, n);
    vec::Sub(value, a_, value, n);
    SlopeFromTail(v, n);
  }

 private:
  // Sets a_ to the clamped |v|, t_ to T, and the spare piece to 1 + e.
  __aicore__ inline void TanhTail(const Floats& v, int32_t n) const {
    TanhExponential(v, -1.0f, n);
    vec::Adds(a_[piece_], t_, 1.0f, n);
    vec::Div(t_, t_, a_[piece_], n);
  }

  // Takes what TanhTail left, and sets t_ to -G.
  __aicore__ inline void TanhTailSlope(int32_t n) const {
    const Floats spare = a_[piece_];
    vec::Div(spare, a_, spare, n);
    vec::Mul(a_, a_, a_, n);
    vec::Muls(a_, a_, 3.0f * TanhForm::kCubic, n);
    vec::Adds(a_, a_, TanhForm::kLinear, n);
    vec::Mul(a_, a_, spare, n);
    vec::Adds(a_, a_, -1.0f, n);
    vec::Mul(t_, t_, a_, n);
  }

  // With -G in t_, replaces `v` with the slope, G + step(v) (1 - 2 G). The step is a ramp only
  // where 1 - 2 G is zero.
  __aicore__ inline void SlopeFromTail(const Floats& v, int32_t n) const {
    vec::Muls(v, v, 0x1p60f, n);
    vec::Maxs(v, v, 0.0f, n);
    vec::Mins(v, v, 1.0f, n);
    vec::Muls(a_, t_, 2.0f, n);
    vec::Adds(a_, a_, 1.0f, n);
    vec::Mul(v, v, a_, n);
    vec::Sub(v, v, t_, n);
  }

  // Sets a_ to the clamped |v|, and t_ to TanhForm's e if `sign` is -1, or else to 1 / e.
  __aicore__ inline void TanhExponential(const Floats& v, float sign, int32_t n) const {
    vec::Abs(a_, v, n);
    vec::Mins(a_, a_, TanhForm::kFarLimit, n);
    vec::Mul(t_, a_, a_, n);
    vec::Muls(t_, t_, sign * TanhForm::kCubic, n);
    vec::Adds(t_, t_, sign * TanhForm::kLinear, n);
    vec::Mul(t_, t_, a_, n);
    vec::Exp(t_, t_, n);
  }

  // Sets a_ to the clamped |v|, and t_ to the fit's value there.
  template <class Fit>
  __aicore__ inline void Fitted(const Floats& v, int32_t n, float limit = Fit::kFarLimit) const {
    vec::Abs(a_, v, n);
    vec::Mins(a_, a_, limit, n);
    Horner<Fit, 0>(n);
    vec::Exp(t_, t_, n);
  }

  // The loop is unrolled at compile time, so that the coefficients are immediates and no table
  // reaches the device.
  template <class Fit, int kPower>
  __aicore__ inline void Horner(int32_t n) const {
    constexpr float kCoefficient = Fit::kLog2[kPower] * kLn2;
    if constexpr (kPower == Fit::kDegree) {
      vec::Muls(t_, a_, kCoefficient, n);
    } else {
      Horner<Fit, kPower + 1>(n);
      vec::Adds(t_, t_, kCoefficient, n);
      if constexpr (kPower > 0) vec::Mul(t_, t_, a_, n);
    }
  }

  int32_t piece_;
  bool tanh_;
  bool sixteen_bit_;
  Floats a_;
  Floats t_;
};

// The tanh form's slope needs two adjacent scratch tiles, and tile 2 follows tile 0 in UB.
__aicore__ inline Gelu GeluOf(const Scratch& s) {
  const Activation activation = s.problem.choice ? Activation::kGeluTanh : Activation::kGeluErf;
  return Gelu(activation, s.problem.dtype, s.Tile(1), s.Tile(0), s.n);
}

__aicore__ inline void Apply(kernel::Gelu, const Scratch& s, const Floats (&x)[1]) {
  GeluOf(s).Value(x[0], s.n);
}

__aicore__ inline void Apply(kernel::GeluBackward, const Scratch& s, const Floats (&v)[2]) {
  const Floats &dy = v[0], &x = v[1];
  GeluOf(s).Slope(x, s.n);
  vec::Mul(x, x, dy, s.n);
}

}  // namespace jumar::ascend
