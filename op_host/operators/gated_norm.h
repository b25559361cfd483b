// The gated norm is (x, gate, weight) -> (y), and its backward pass is
// (dy, x, gate, weight) -> (dx, dgate, dweight).
#pragma once

#include "op_host/operator.h"

namespace jumar {

template <class Declared, class Kernel>
struct GatedNormOperator {
  static constexpr bool kBackward = Kernel::kId == KernelId::kGatedNormBackward;

  static int FirstAxis(const Call& call) {
    return call.inputs[kBackward].shape.size() - Declared{call.attributes}.normalized_shape.size();
  }

  static void Infer(Call& call) {
    const Declared attributes{call.attributes};
    const Tensor *in = call.inputs + kBackward, &x = in[0], &gate = in[1], &weight = in[2];
    const int first = FirstAxis(call);
    Require(!attributes.begin_dim, "the gated kernels take only the last axes");
    Require(first >= 0 && first < x.shape.size() &&
                Compatible({x.shape.begin() + first, x.shape.end()}, attributes.normalized_shape),
            "x must end with normalized_shape");
    Require(Compatible(gate.shape, x.shape) && Compatible(call.inputs[0].shape, x.shape),
            "the gate and any gradient must have the shape of x");
    Require(!weight.Present() || Compatible(weight.shape, attributes.normalized_shape),
            "the weight must have normalized_shape");
    call.outputs[0].SetLike(x, kBackward ? x.dtype : DTypeOr(attributes.out_dtype, x.dtype));
    if (!kBackward) return;
    call.outputs[1].SetLike(gate, gate.dtype);
    call.outputs[2].SetLike(weight, weight.dtype);
  }

  static bool ReadsInPlace(const Call& call, int index) {
    const bool is_rows = index == kBackward || index == kBackward + 1;
    return is_rows && call.inputs[index].RowPitch(FirstAxis(call)).has_value();
  }

  static const char* Run(const Call& call, Backend& backend) {
    const Declared attributes{call.attributes};
    const Tensor *in = call.inputs + kBackward, &x = in[0], &gate = in[1], &weight = in[2];
    const int first = FirstAxis(call);
    const GatedNormProblem problem{
        x.shape.Product(0, first),
        x.shape.Product(first),
        x.RowPitch(first).value(),
        gate.RowPitch(first).value(),
        x.dtype,
        gate.dtype,
        weight.dtype,
        (kBackward ? call.inputs[0] : call.outputs[0]).dtype,
        static_cast<float>(attributes.eps),
        weight.Present() ? static_cast<float>(attributes.weight_offset) : 0,
        attributes.round_before_weight && x.dtype != DType::kFloat32,
        attributes.gate_first};
    Require(problem.width <= kMaxGatedNormWidth, "the gated kernels take rows of up to 8192");
    Require(kBackward || call.outputs[0].Present(), "the result is not optional");
    // A gradient is seldom unwanted, so the kernels write those of both inputs.
    const auto address = [&](int index) {
      const Tensor& output = call.outputs[index];
      return output.Present() ? output.data : backend.Workspace(CeilDiv(in[index].DenseBytes(), 4));
    };
    GatedNormArgs args{x.data, gate.data, weight.data, nullptr, address(0), nullptr, nullptr};
    if (kBackward) {
      args.dy = call.inputs[0].data;
      args.dgate = address(1);
      args.dweight = call.outputs[2].Present() ? call.outputs[2].data : nullptr;
    }
    return backend.Run(Kernel{}, problem, args);
  }
};

}  // namespace jumar
