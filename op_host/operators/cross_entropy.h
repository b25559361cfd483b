// The cross-entropy is (logits, labels) -> (losses, stats), and its backward pass is
// (dlosses, logits, labels, stats) -> (dlogits).
#pragma once

#include "op_host/operator.h"

namespace jumar {

template <class Declared, class Kernel>
struct CrossEntropyOperator {
  static constexpr bool kBackward = Kernel::kId == KernelId::kCrossEntropyBackward;

  static void Infer(Call& call) {
    const Tensor &logits = call.inputs[kBackward], &labels = call.inputs[kBackward + 1];
    Require(logits.shape.size() >= 1 && logits.shape[logits.shape.size() - 1] != 0,
            "logits must have one or more classes on their last axis");
    const Dims rows(logits.shape.begin(), logits.shape.end() - 1);
    Require(Compatible(labels.shape, rows), "labels must have the shape of logits' other axes");
    Dims stats{2};
    for (const int64_t size : rows) stats.push_back(size);
    if constexpr (kBackward) {
      Require(Compatible(call.inputs[0].shape, rows) && Compatible(call.inputs[3].shape, stats),
              "the gradient or the statistics do not have the shape that the labels give them");
      call.outputs[0].SetLike(logits, logits.dtype);
    } else {
      call.outputs[0].SetLike(labels, DType::kFloat32);
      call.outputs[1].dtype = DType::kFloat32;
      call.outputs[1].shape = stats;
    }
  }

  static bool ReadsInPlace(const Call& call, int index) {
    const Tensor& input = call.inputs[index];
    return index == kBackward && input.RowPitch(input.shape.size() - 1).has_value();
  }

  static void CheckLabels(const LossProblem& p, const void* labels) {
    for (int64_t row = 0; row < p.rows; ++row) {
      const int64_t label = p.label_dtype == DType::kInt64
                                ? static_cast<const int64_t*>(labels)[row]
                                : static_cast<const int32_t*>(labels)[row];
      if (label == p.ignore_index || (label >= 0 && label < p.classes)) continue;
      throw std::out_of_range("cross_entropy: labels must be from 0 to " +
                              std::to_string(p.classes - 1) + " or ignore_index, got " +
                              std::to_string(label));
    }
  }

  static const char* Run(const Call& call, Backend& backend) {
    const Declared attributes{call.attributes};
    const Tensor *const in = call.inputs, *const out = call.outputs;
    const Tensor &logits = in[kBackward], &labels = in[kBackward + 1];
    const int last = logits.shape.size() - 1;
    Require(out[0].Present(), "the result is not optional");
    Require(attributes.label_smoothing >= 0 && attributes.label_smoothing <= 1,
            "label_smoothing must be from 0 to 1");
    Require(attributes.softcap >= 0, "softcap must be positive, or 0 for none");
    const LossProblem problem{labels.Elements(),
                              logits.shape[last],
                              logits.RowPitch(last).value(),
                              attributes.ignore_index,
                              logits.dtype,
                              labels.dtype,
                              static_cast<float>(attributes.label_smoothing),
                              static_cast<float>(attributes.softcap)};
    // On a device, a check would wait for the labels.
    if (backend.IsCpu()) CheckLabels(problem, labels.data);
    void* stats = kBackward ? in[3].data : out[1].data;
    if (!kBackward && !out[1].Present()) stats = backend.Workspace(2 * problem.rows);
    const auto* dy = static_cast<const float*>(kBackward ? in[0].data : nullptr);
    return backend.Run(Kernel{}, problem,
                       {logits.data, labels.data, dy, static_cast<float*>(stats), out[0].data});
  }
};

}  // namespace jumar
