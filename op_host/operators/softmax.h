// Softmax is (x) -> (y), and its backward pass is (dy, y) -> (dx).
#pragma once

#include "op_host/operator.h"

namespace jumar {

template <class Declared, class Kernel>
struct SoftmaxOperator {
  static constexpr bool kBackward = Kernel::kId == KernelId::kSoftmaxBackward;

  static AxisProblem Fold(const Call& call) {
    const Declared attributes{call.attributes};
    const Tensor &dy = call.inputs[0], &x = call.inputs[kBackward];
    Require(dy.dtype == x.dtype && Compatible(dy.shape, x.shape),
            "the gradient must have the shape and dtype of the result");
    const int axis = AxisIndex(attributes.dim, x.shape, "dim is out of range");
    return {x.shape.Product(0, axis),
            x.shape.Product(axis, axis + 1),
            x.shape.Product(axis + 1),
            x.dtype,
            kBackward ? x.dtype : DTypeOr(attributes.dtype, x.dtype),
            kBackward};
  }

  static void Infer(Call& call) { call.outputs[0].SetLike(call.inputs[0], Fold(call).out_dtype); }

  static bool ReadsInPlace(const Call&, int) { return false; }

  static const char* Run(const Call& call, Backend& backend) {
    const Tensor *in = call.inputs, &out = call.outputs[0];
    Require(out.Present(), "the result is not optional");
    // Any other dtype means converting x first, which is the caller's job.
    Require(out.dtype == in[0].dtype || out.dtype == DType::kFloat32,
            "dtype must be float32 or that of x");
    return backend.Run(Kernel{}, Fold(call),
                       {in[kBackward].data, kBackward ? in[0].data : nullptr, out.data});
  }
};

}  // namespace jumar
