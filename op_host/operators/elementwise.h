// This serves any elementwise operator, forward or backward. Its tensors share a shape and dtype.
#pragma once

#include "op_host/operator.h"

namespace jumar {

template <class Declared, class Kernel>
struct ElementwiseOperator {
  static_assert(Kernel::kOutputs <= Kernel::kInputs && Kernel::kInputs <= kMaxElementwiseTensors,
                "the drivers leave the outputs in the places of the inputs");

  static void Infer(Call& call) {
    const Tensor& first = call.inputs[0];
    for (int k = 1; k < Kernel::kInputs; ++k) {
      Require(call.inputs[k].dtype == first.dtype && Compatible(call.inputs[k].shape, first.shape),
              "the inputs must have one shape and one dtype");
    }
    for (int k = 0; k < Kernel::kOutputs; ++k) call.outputs[k].SetLike(first, first.dtype);
  }

  // A packed tensor's halves are rows with gaps. Short rows are quicker to copy first.
  static bool ReadsInPlace(const Call& call, int index) {
    constexpr int64_t kLeastColumns = 16;
    const Tensor& input = call.inputs[index];
    const int last = input.shape.size() - 1;
    return input.shape[last] >= kLeastColumns && input.RowPitch(last).has_value();
  }

  static const char* Run(const Call& call, Backend& backend) {
    const Tensor* const inputs = call.inputs;
    const bool dense = std::all_of(inputs, inputs + Kernel::kInputs,
                                   [](const Tensor& input) { return input.DenseFrom(0); });
    const Dims& shape = inputs[0].shape;
    const int first_axis = dense ? 0 : shape.size() - 1;  // Dense tensors are one long row.
    ElementwiseProblem problem{shape.Product(0, first_axis),
                               shape.Product(first_axis),
                               {},
                               Kernel::kInputs,
                               Kernel::kOutputs,
                               inputs[0].dtype,
                               0};
    if constexpr (Kernel::kChoices > 1) {
      [[maybe_unused]] const Declared checked{call.attributes};
      problem.choice = static_cast<int32_t>(call.attributes.integers[0]);
    }
    ElementwiseArgs args{};
    for (int k = 0; k < Kernel::kInputs; ++k) {
      args.inputs[k] = inputs[k].data;
      problem.pitches[k] = inputs[k].RowPitch(first_axis).value();
    }
    // An output is seldom unwanted, so the drivers write them all.
    for (int k = 0; k < Kernel::kOutputs; ++k) {
      const Tensor& output = call.outputs[k];
      args.outputs[k] =
          output.Present() ? output.data : backend.Workspace(CeilDiv(inputs[0].DenseBytes(), 4));
    }
    return backend.Run(Kernel{}, problem, args);
  }
};

}  // namespace jumar
