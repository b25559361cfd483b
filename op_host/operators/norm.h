// What the norms' operators share with their single-launch forms in aclnn/.
#pragma once

#include "op_host/call.h"

namespace jumar {

// A call's tensors by name. Those that it does not have are absent.
struct NormInputs {
  const Tensor& x;         // backward: what was normalised
  const Tensor& residual;  // backward: the gradient of the sum
  const Tensor& weight;
  const Tensor& bias;
};

struct NormOptions {
  Dims normalized_shape;
  int first_axis;
  bool centred;
  bool round_before_weight;
  Activation activation;
  DType sum_dtype;
  DType out_dtype;
  float eps;
  float weight_offset;

  int EndAxis() const { return first_axis + normalized_shape.size(); }
};

// Each throws InvalidCall. The first returns the shape of the statistics.
Dims CheckNormInputs(const NormInputs&, const NormOptions&);
void CheckNormBackwardInputs(const NormInputs&, const Tensor& dy, const Tensor& stats,
                             const NormOptions&);

// The tensors must have strides that the kernels can read. `dy` is absent in a forward pass.
NormProblem FoldNorm(const NormInputs&, const Tensor& dy, const NormOptions&);

}  // namespace jumar
