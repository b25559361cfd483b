// Computes activation functions and softmax, with their gradients.
#include <cmath>

#include "aclnn.h"

namespace jumar::sim {
namespace {

constexpr double kGeluCubic = 0.044715;
const double kRootTwoOverPi = std::sqrt(2 / M_PI);

Array Sigmoid(const Array& x) { return 1 / (1 + Exp(-x)); }

// GELU is x times this: the normal distribution function, or its approximation by tanh.
Array GeluFactor(const Array& x, bool approximate) {
  if (approximate) return Sigmoid(2 * kRootTwoOverPi * x * (1 + kGeluCubic * x * x));
  return 0.5 * Map(-x * M_SQRT1_2, std::erfc);
}

Array GeluSlope(const Array& x, bool approximate) {
  const Array factor = GeluFactor(x, approximate);
  if (!approximate) return factor + x * Exp(-0.5 * x * x) * (kRootTwoOverPi / 2);
  return factor + x * factor * (1 - factor) * (2 * kRootTwoOverPi) * (1 + 3 * kGeluCubic * x * x);
}

}  // namespace

JUMAR_ACLNN(Relu, In x, Out out) { out.Write(Maximum(x, 0)); }
JUMAR_ACLNN(ThresholdBackward, In dy, In x, Scalar threshold, Out dx) {
  dx.Write(Where(x <= threshold, 0, dy));
}

JUMAR_ACLNN(Tanh, In x, Out out) { out.Write(Map(x, std::tanh)); }
JUMAR_ACLNN(TanhBackward, In dy, In y, Out dx) { dx.Write(dy * (1 - y * y)); }

JUMAR_ACLNN(Sigmoid, In x, Out out) { out.Write(Sigmoid(x)); }
JUMAR_ACLNN(SigmoidBackward, In dy, In y, Out dx) { dx.Write(dy * y * (1 - y)); }

JUMAR_ACLNN(Silu, In x, Out out) { out.Write(x * Sigmoid(x)); }
JUMAR_ACLNN(SiluBackward, In dy, In x, Out dx) {
  dx.Write(dy * Sigmoid(x) * (1 + x * Sigmoid(-x)));
}

// The first version of CANN's GELU is the approximate one.
JUMAR_ACLNN(Gelu, In x, Out out) { out.Write(x * GeluFactor(x, true)); }
JUMAR_ACLNN(GeluBackward, In dy, In x, Out dx) { dx.Write(dy * GeluSlope(x, true)); }
JUMAR_ACLNN(GeluV2, In x, int64_t approximate, Out out) {
  out.Write(x * GeluFactor(x, approximate == 1));
}
JUMAR_ACLNN(GeluBackwardV2, In dy, In x, String approximate, Out dx) {
  dx.Write(dy * GeluSlope(x, approximate == "tanh"));
}

JUMAR_ACLNN(Softmax, In x, int64_t dim, Out out) { out.Write(Exp(LogSoftmax(x, {dim}))); }
JUMAR_ACLNN(SoftmaxBackward, In dy, In y, int64_t dim, Out dx) {
  dx.Write(y * (dy - Sum(dy * y, {dim})));
}

JUMAR_ACLNN(LogSoftmax, In x, int64_t dim, Out out) { out.Write(LogSoftmax(x, {dim})); }
JUMAR_ACLNN(LogSoftmaxBackward, In dy, In y, int64_t dim, Out dx) {
  dx.Write(dy - Exp(y) * Sum(dy, {dim}));
}

}  // namespace jumar::sim
