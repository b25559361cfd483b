// `make generate` writes this file, so do not edit it.
#pragma once

#include "op_host/aclnn/operators.h"

// Each has its name in CANN, after "Jumar", and the type of its tiling.
#define JUMAR_ACLNN_OPERATORS(X)                                 \
  X(LayerNorm, jumar::ascend::NormTiling)                        \
  X(LayerNormBackward, jumar::ascend::NormTiling)                \
  X(LayerNormBackwardPartial, jumar::ascend::NormTiling)         \
  X(LayerNormGelu, jumar::ascend::NormTiling)                    \
  X(LayerNormGeluBackward, jumar::ascend::NormTiling)            \
  X(LayerNormGeluBackwardPartial, jumar::ascend::NormTiling)     \
  X(AddLayerNormGelu, jumar::ascend::NormTiling)                 \
  X(RmsNorm, jumar::ascend::NormTiling)                          \
  X(RmsNormBackward, jumar::ascend::NormTiling)                  \
  X(RmsNormBackwardPartial, jumar::ascend::NormTiling)           \
  X(AddLayerNorm, jumar::ascend::NormTiling)                     \
  X(AddLayerNormBackward, jumar::ascend::NormTiling)             \
  X(AddRmsNorm, jumar::ascend::NormTiling)                       \
  X(AddRmsNormBackward, jumar::ascend::NormTiling)               \
  X(ReduceSum, jumar::ascend::SumTiling)                         \
  X(ReduceSumPartial, jumar::ascend::SumTiling)                  \
  X(Softmax, jumar::ascend::AxisTiling)                          \
  X(SoftmaxBackward, jumar::ascend::AxisTiling)                  \
  X(Gelu, jumar::ascend::ElementwiseTiling)                      \
  X(GeluBackward, jumar::ascend::ElementwiseTiling)              \
  X(Swiglu, jumar::ascend::ElementwiseTiling)                    \
  X(SwigluBackward, jumar::ascend::ElementwiseTiling)            \
  X(Geglu, jumar::ascend::ElementwiseTiling)                     \
  X(GegluBackward, jumar::ascend::ElementwiseTiling)             \
  X(Rotary, jumar::ascend::RotaryTiling)                         \
  X(RotaryBackward, jumar::ascend::RotaryTiling)                 \
  X(CrossEntropy, jumar::ascend::LossTiling)                     \
  X(CrossEntropyBackward, jumar::ascend::LossTiling)             \
  X(GatedRmsNorm, jumar::ascend::GatedNormTiling)                \
  X(GatedRmsNormBackward, jumar::ascend::GatedNormTiling)        \
  X(AdaptiveLayerNorm, jumar::ascend::NormTiling)                \
  X(AdaptiveLayerNormBackward, jumar::ascend::NormTiling)        \
  X(AdaptiveLayerNormBackwardPartial, jumar::ascend::NormTiling) \
  X(AdaptiveRmsNorm, jumar::ascend::NormTiling)                  \
  X(AdaptiveRmsNormBackward, jumar::ascend::NormTiling)          \
  X(AdaptiveRmsNormBackwardPartial, jumar::ascend::NormTiling)   \
  X(GroupNorm, jumar::ascend::GroupNormTiling)                   \
  X(GroupNormPartial, jumar::ascend::GroupNormTiling)            \
  X(GroupNormBackward, jumar::ascend::GroupNormTiling)           \
  X(GroupNormBackwardPartial, jumar::ascend::GroupNormTiling)

namespace jumar::aclnn {

const Operator& LayerNorm();
const Operator& LayerNormBackward();
const Operator& LayerNormBackwardPartial();
const Operator& LayerNormGelu();
const Operator& LayerNormGeluBackward();
const Operator& LayerNormGeluBackwardPartial();
const Operator& AddLayerNormGelu();
const Operator& RmsNorm();
const Operator& RmsNormBackward();
const Operator& RmsNormBackwardPartial();
const Operator& AddLayerNorm();
const Operator& AddLayerNormBackward();
const Operator& AddRmsNorm();
const Operator& AddRmsNormBackward();
const Operator& ReduceSum();
const Operator& ReduceSumPartial();
const Operator& Softmax();
const Operator& SoftmaxBackward();
const Operator& Gelu();
const Operator& GeluBackward();
const Operator& Swiglu();
const Operator& SwigluBackward();
const Operator& Geglu();
const Operator& GegluBackward();
const Operator& Rotary();
const Operator& RotaryBackward();
const Operator& CrossEntropy();
const Operator& CrossEntropyBackward();
const Operator& GatedRmsNorm();
const Operator& GatedRmsNormBackward();
const Operator& AdaptiveLayerNorm();
const Operator& AdaptiveLayerNormBackward();
const Operator& AdaptiveLayerNormBackwardPartial();
const Operator& AdaptiveRmsNorm();
const Operator& AdaptiveRmsNormBackward();
const Operator& AdaptiveRmsNormBackwardPartial();
const Operator& GroupNorm();
const Operator& GroupNormPartial();
const Operator& GroupNormBackward();
const Operator& GroupNormBackwardPartial();

// This throws InvalidCall if there is none.
const Operator& FindAclnnOperator(std::string_view name);

Operator ImplementAdaptiveNorm(Operator signature);
Operator ImplementGatedNorm(Operator signature);
Operator ImplementGroupNorm(Operator signature);
Operator ImplementNorm(Operator signature);
Operator ImplementOneLaunch(Operator signature);
Operator ImplementReduceSum(Operator signature);

}  // namespace jumar::aclnn
