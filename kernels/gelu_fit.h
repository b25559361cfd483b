// Both GELUs are written with their tail probability T(a), a = |v|:
//
//   gelu(v)  = max(v, 0) - a T(a)
//   gelu'(v) = v > 0 ? 1 - G(a) : G(a),  where G(a) = d/da (a T(a))
//
// Nothing cancels in the negative tail, and clamping a where T underflows to zero keeps the
// infinities right.
//
// Each fit is 2^P(a), for a polynomial P from fit_gelu.py that lists its constant term first. At
// kLimit it is 2^-127, just below the normal floats; at kFarLimit, below the subnormal ones too.
#pragma once

#include "constants.h"

namespace jumar {

// This fits T within 6e-8. Its relative error is within 6e-6 until GELU's error is below 4e-10.
struct ErfTail {
  static constexpr int kDegree = 8;
  static constexpr float kLog2[] = {
      -1.0f,           -1.15111053f,     -0.459150434f,    -0.052696798f,
      0.00737588992f,  -0.000384270097f, -8.33686572e-05f, 1.8075787e-05f,
      -1.10532869e-06f};
  static constexpr float kLimit = 11.02734375f;
  static constexpr float kFarLimit = 11.59765625f;
};

// This fits T for 16-bit results. Its relative error, 1e-4, is a fifth of a float16 rounding error.
struct ErfTail16 {
  static constexpr int kDegree = 5;
  static constexpr float kLog2[] = {-1.0f,          -1.1506778f,    -0.461034864f,
                                    -0.0504258052f, 0.00645696186f, -0.000383667997f};
  static constexpr float kLimit = 11.8984375f;
  static constexpr float kFarLimit = 12.92578125f;
};

// This fits G / (kRoot - a), and gives G within 1e-8. It has no coarser variant, because a gradient
// is summed over many rows, often into float32.
struct ErfSlope {
  static constexpr float kRoot = 0.751791525f;
  static constexpr int kDegree = 10;
  static constexpr float kLog2[] = {-0.588404536f,   -0.383199662f,   -0.560589492f,
                                    -0.0550848804f,  0.0151092485f,   -0.00312978006f,
                                    0.000430235843f, -2.4973795e-05f, -2.65121389e-06f,
                                    5.74402634e-07f, -3.03811518e-08f};
  static constexpr float kLimit = 10.66015625f;
  static constexpr float kFarLimit = 11.046875f;
};

// The tanh form needs no fit: T = e / (1 + e), with e = exp(-a (kLinear + kCubic a^2)).
struct TanhForm {
  static constexpr float kLinear = 1.59576912f;   // This is 2 sqrt(2 / pi).
  static constexpr float kCubic = 0.0713548163f;  // This is 0.044715 kLinear.
  static constexpr float kLimit = 10.03125f;
  static constexpr float kFarLimit = 11.0f;
};

}  // namespace jumar
