// `make generate` writes this file, so do not edit it.
#include "op_host/generated/declarations.h"
#include "op_host/operators/adaptive_norm.h"
#include "op_host/operators/arithmetic.h"
#include "op_host/operators/cross_entropy.h"
#include "op_host/operators/elementwise.h"
#include "op_host/operators/gated_norm.h"
#include "op_host/operators/group_norm.h"
#include "op_host/operators/norm.h"
#include "op_host/operators/reduce_sum.h"
#include "op_host/operators/rotary.h"
#include "op_host/operators/softmax.h"

namespace jumar {

std::vector<Operator> BuiltInOperators() {
  return {
      OperatorOf<NormOperator<declared::LayerNorm, kernel::Norm>, 3>(
          "layer_norm", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent)),
      OperatorOf<NormOperator<declared::LayerNorm, kernel::NormBackward>, 3>(
          "layer_norm_backward", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32)),
      OperatorOf<NormOperator<declared::LayerNormGelu, kernel::Norm>, 3>(
          "layer_norm_gelu", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent)),
      OperatorOf<NormOperator<declared::LayerNormGelu, kernel::NormBackward>, 3>(
          "layer_norm_gelu_backward", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32)),
      OperatorOf<NormOperator<declared::RmsNorm, kernel::Norm>, 3>(
          "rms_norm", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent)),
      OperatorOf<NormOperator<declared::RmsNorm, kernel::NormBackward>, 2>(
          "rms_norm_backward", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32)),
      OperatorOf<NormOperator<declared::AddLayerNorm, kernel::Norm>, 3>(
          "add_layer_norm", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent)),
      OperatorOf<NormOperator<declared::AddLayerNorm, kernel::NormBackward>, 3>(
          "add_layer_norm_backward", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32)),
      OperatorOf<NormOperator<declared::AddRmsNorm, kernel::Norm>, 3>(
          "add_rms_norm", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent)),
      OperatorOf<NormOperator<declared::AddRmsNorm, kernel::NormBackward>, 2>(
          "add_rms_norm_backward", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32)),
      OperatorOf<ReduceSumOperator<declared::ReduceSum, kernel::Sum>, 1>(
          "reduce_sum", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16)),
      OperatorOf<SoftmaxOperator<declared::Softmax, kernel::Softmax>, 1>(
          "softmax", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16)),
      OperatorOf<SoftmaxOperator<declared::Softmax, kernel::SoftmaxBackward>, 1>(
          "softmax_backward", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16)),
      OperatorOf<ElementwiseOperator<declared::Gelu, kernel::Gelu>, 1>(
          "gelu", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16)),
      OperatorOf<ElementwiseOperator<declared::Gelu, kernel::GeluBackward>, 1>(
          "gelu_backward", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16)),
      OperatorOf<ElementwiseOperator<declared::Swiglu, kernel::Swiglu>, 1>(
          "swiglu", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16)),
      OperatorOf<ElementwiseOperator<declared::Swiglu, kernel::SwigluBackward>, 2>(
          "swiglu_backward", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16)),
      OperatorOf<ElementwiseOperator<declared::Geglu, kernel::Geglu>, 1>(
          "geglu", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16)),
      OperatorOf<ElementwiseOperator<declared::Geglu, kernel::GegluBackward>, 2>(
          "geglu_backward", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16)),
      OperatorOf<RotaryOperator<declared::Rotary, kernel::Rotary>, 1>(
          "rotary", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16)),
      OperatorOf<RotaryOperator<declared::Rotary, kernel::RotaryBackward>, 3>(
          "rotary_backward", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16)),
      OperatorOf<CrossEntropyOperator<declared::CrossEntropy, kernel::CrossEntropy>, 2>(
          "cross_entropy", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kInt64, DType::kInt32)),
      OperatorOf<CrossEntropyOperator<declared::CrossEntropy, kernel::CrossEntropyBackward>, 2>(
          "cross_entropy_backward", SetOf(DType::kFloat32),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kInt64, DType::kInt32), SetOf(DType::kFloat32)),
      OperatorOf<GatedNormOperator<declared::GatedRmsNorm, kernel::GatedNorm>, 1>(
          "gated_rms_norm", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent)),
      OperatorOf<GatedNormOperator<declared::GatedRmsNorm, kernel::GatedNormBackward>, 3>(
          "gated_rms_norm_backward", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent)),
      OperatorOf<AdaptiveNormOperator<declared::AdaptiveLayerNorm, kernel::AdaptiveNorm>, 2>(
          "adaptive_layer_norm", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent)),
      OperatorOf<AdaptiveNormOperator<declared::AdaptiveLayerNorm, kernel::AdaptiveNormBackward>,
                 5>("adaptive_layer_norm_backward",
                    SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
                    SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
                    SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
                    SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
                    SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
                    SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
                    SetOf(DType::kFloat32)),
      OperatorOf<AdaptiveNormOperator<declared::AdaptiveRmsNorm, kernel::AdaptiveNorm>, 2>(
          "adaptive_rms_norm", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent)),
      OperatorOf<AdaptiveNormOperator<declared::AdaptiveRmsNorm, kernel::AdaptiveNormBackward>, 4>(
          "adaptive_rms_norm_backward", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32)),
      OperatorOf<GroupNormOperator<declared::GroupNorm, kernel::GroupNorm>, 2>(
          "group_norm", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent)),
      OperatorOf<GroupNormOperator<declared::GroupNorm, kernel::GroupNormBackward>, 3>(
          "group_norm_backward", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent),
          SetOf(DType::kFloat32)),
      OperatorOf<ArithmeticOperator<declared::Add, kernel::Arithmetic>, 1>(
          "add", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kInt32),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kInt32, DType::kAbsent)),
      OperatorOf<ArithmeticOperator<declared::Subtract, kernel::Arithmetic>, 1>(
          "subtract", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kInt32),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kInt32, DType::kAbsent)),
      OperatorOf<ArithmeticOperator<declared::Multiply, kernel::Arithmetic>, 1>(
          "multiply", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kInt32),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kInt32, DType::kAbsent)),
      OperatorOf<ArithmeticOperator<declared::Divide, kernel::Arithmetic>, 1>(
          "divide", SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16),
          SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kAbsent)),
  };
}

}  // namespace jumar
