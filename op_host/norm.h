// What the norms' operators share with their single-launch forms in aclnn/.
#pragma once

#include "op_host/call.h"

namespace jumar {

struct NormOptions {
  Activation activation;
  Dims normalized_shape;
  float eps;
};

// `inputs` points at x, weight and bias. Returns the shape of the statistics.
Dims CheckNormInputs(const Tensor* inputs, const NormOptions&);
// `inputs` points at dy, x, weight, bias and the statistics.
void CheckNormBackwardInputs(const Tensor* inputs, const NormOptions&);

// The rows of x must be contiguous and evenly spaced.
NormProblem FoldNorm(const Tensor* inputs, const NormOptions&);

}  // namespace jumar
