// `make generate` writes this file, so do not edit it.
#pragma once

#include "../arguments.h"

namespace jumar {

enum class KernelId : int32_t {
  kNorm,
  kNormBackward,
  kSum,
  kSoftmax,
  kSoftmaxBackward,
  kGelu,
  kGeluBackward,
  kSwiglu,
  kSwigluBackward,
  kGeglu,
  kGegluBackward,
  kRotary,
  kRotaryBackward,
  kCrossEntropy,
  kCrossEntropyBackward,
  kGatedNorm,
  kGatedNormBackward,
  kAdaptiveNorm,
  kAdaptiveNormBackward,
  kGroupNorm,
  kGroupNormBackward,
  kArithmetic,
  kCustom
};

// Each back end overloads its functions on these tags.
namespace kernel {

struct Norm {
  using Problem = NormProblem;
  using Args = NormForwardArgs;
  static constexpr KernelId kId = KernelId::kNorm;
  static constexpr bool kRunsOnCuda = true;
};

struct NormBackward {
  using Problem = NormProblem;
  using Args = NormBackwardArgs;
  static constexpr KernelId kId = KernelId::kNormBackward;
  static constexpr bool kRunsOnCuda = true;
};

struct Sum {
  using Problem = SumProblem;
  using Args = SumArgs;
  static constexpr KernelId kId = KernelId::kSum;
  static constexpr bool kRunsOnCuda = true;
};

struct Softmax {
  using Problem = AxisProblem;
  using Args = AxisArgs;
  static constexpr KernelId kId = KernelId::kSoftmax;
  static constexpr bool kRunsOnCuda = true;
};

struct SoftmaxBackward {
  using Problem = AxisProblem;
  using Args = AxisArgs;
  static constexpr KernelId kId = KernelId::kSoftmaxBackward;
  static constexpr bool kRunsOnCuda = true;
};

struct Gelu {
  using Problem = ElementwiseProblem;
  using Args = ElementwiseArgs;
  static constexpr KernelId kId = KernelId::kGelu;
  static constexpr bool kRunsOnCuda = true;
  static constexpr int kInputs = 1, kOutputs = 1, kChoices = 2;
};

struct GeluBackward {
  using Problem = ElementwiseProblem;
  using Args = ElementwiseArgs;
  static constexpr KernelId kId = KernelId::kGeluBackward;
  static constexpr bool kRunsOnCuda = true;
  static constexpr int kInputs = 2, kOutputs = 1, kChoices = 2;
};

struct Swiglu {
  using Problem = ElementwiseProblem;
  using Args = ElementwiseArgs;
  static constexpr KernelId kId = KernelId::kSwiglu;
  static constexpr bool kRunsOnCuda = true;
  static constexpr int kInputs = 2, kOutputs = 1, kChoices = 1;
};

struct SwigluBackward {
  using Problem = ElementwiseProblem;
  using Args = ElementwiseArgs;
  static constexpr KernelId kId = KernelId::kSwigluBackward;
  static constexpr bool kRunsOnCuda = true;
  static constexpr int kInputs = 3, kOutputs = 2, kChoices = 1;
};

struct Geglu {
  using Problem = ElementwiseProblem;
  using Args = ElementwiseArgs;
  static constexpr KernelId kId = KernelId::kGeglu;
  static constexpr bool kRunsOnCuda = true;
  static constexpr int kInputs = 2, kOutputs = 1, kChoices = 2;
};

struct GegluBackward {
  using Problem = ElementwiseProblem;
  using Args = ElementwiseArgs;
  static constexpr KernelId kId = KernelId::kGegluBackward;
  static constexpr bool kRunsOnCuda = true;
  static constexpr int kInputs = 3, kOutputs = 2, kChoices = 2;
};

struct Rotary {
  using Problem = RotaryProblem;
  using Args = RotaryArgs;
  static constexpr KernelId kId = KernelId::kRotary;
  static constexpr bool kRunsOnCuda = true;
};

struct RotaryBackward {
  using Problem = RotaryProblem;
  using Args = RotaryArgs;
  static constexpr KernelId kId = KernelId::kRotaryBackward;
  static constexpr bool kRunsOnCuda = true;
};

struct CrossEntropy {
  using Problem = LossProblem;
  using Args = LossArgs;
  static constexpr KernelId kId = KernelId::kCrossEntropy;
  static constexpr bool kRunsOnCuda = true;
};

struct CrossEntropyBackward {
  using Problem = LossProblem;
  using Args = LossArgs;
  static constexpr KernelId kId = KernelId::kCrossEntropyBackward;
  static constexpr bool kRunsOnCuda = true;
};

struct GatedNorm {
  using Problem = GatedNormProblem;
  using Args = GatedNormArgs;
  static constexpr KernelId kId = KernelId::kGatedNorm;
  static constexpr bool kRunsOnCuda = true;
};

struct GatedNormBackward {
  using Problem = GatedNormProblem;
  using Args = GatedNormArgs;
  static constexpr KernelId kId = KernelId::kGatedNormBackward;
  static constexpr bool kRunsOnCuda = true;
};

struct AdaptiveNorm {
  using Problem = NormProblem;
  using Args = NormForwardArgs;
  static constexpr KernelId kId = KernelId::kAdaptiveNorm;
  static constexpr bool kRunsOnCuda = true;
};

struct AdaptiveNormBackward {
  using Problem = NormProblem;
  using Args = NormBackwardArgs;
  static constexpr KernelId kId = KernelId::kAdaptiveNormBackward;
  static constexpr bool kRunsOnCuda = true;
};

struct GroupNorm {
  using Problem = GroupNormProblem;
  using Args = GroupNormArgs;
  static constexpr KernelId kId = KernelId::kGroupNorm;
  static constexpr bool kRunsOnCuda = true;
};

struct GroupNormBackward {
  using Problem = GroupNormProblem;
  using Args = GroupNormArgs;
  static constexpr KernelId kId = KernelId::kGroupNormBackward;
  static constexpr bool kRunsOnCuda = true;
};

struct Arithmetic {
  using Problem = ArithmeticProblem;
  using Args = ArithmeticArgs;
  static constexpr KernelId kId = KernelId::kArithmetic;
  static constexpr bool kRunsOnCuda = false;
};

}  // namespace kernel
}  // namespace jumar

#define JUMAR_KERNELS(X)  \
  X(Norm)                 \
  X(NormBackward)         \
  X(Sum)                  \
  X(Softmax)              \
  X(SoftmaxBackward)      \
  X(Gelu)                 \
  X(GeluBackward)         \
  X(Swiglu)               \
  X(SwigluBackward)       \
  X(Geglu)                \
  X(GegluBackward)        \
  X(Rotary)               \
  X(RotaryBackward)       \
  X(CrossEntropy)         \
  X(CrossEntropyBackward) \
  X(GatedNorm)            \
  X(GatedNormBackward)    \
  X(AdaptiveNorm)         \
  X(AdaptiveNormBackward) \
  X(GroupNorm)            \
  X(GroupNormBackward)    \
  X(Arithmetic)

// op_host/kernel_table.h makes its table from these.
#define JUMAR_KERNEL_ROWS                                                                          \
  {"norm",                                                                                         \
   {"norm", "norm_partial", "norm_final", "norm_columns", "norm_rms_float16", "norm_rms_bfloat16", \
    "norm_add_rms_float16", "norm_add_rms_bfloat16", "norm_layer_float16", "norm_layer_bfloat16",  \
    "norm_add_layer_float16", "norm_add_layer_bfloat16"},                                          \
   0,                                                                                              \
   0,                                                                                              \
   {}},                                                                                            \
      {"norm_backward",                                                                            \
       {"norm_backward", "norm_backward_partial", "norm_backward_final", "norm_backward_columns"}, \
       0,                                                                                          \
       0,                                                                                          \
       {}},                                                                                        \
      {"sum", {"sum_rows", "sum_columns"}, 0, 0, {}},                                              \
      {"softmax", {"softmax_rows", "softmax_columns"}, 0, 0, {}},                                  \
      {"softmax_backward", {"softmax_backward_rows", "softmax_backward_columns"}, 0, 0, {}},       \
      {"gelu", {"gelu"}, 19, 500, {2, 2}}, {"gelu_backward", {"gelu_backward"}, 38, 950, {2, 3}},  \
      {"swiglu", {"swiglu"}, 13, 300, {1}},                                                        \
      {"swiglu_backward", {"swiglu_backward"}, 25, 600, {3}},                                      \
      {"geglu", {"geglu"}, 21, 550, {2, 2}},                                                       \
      {"geglu_backward", {"geglu_backward"}, 44, 1100, {4, 4}}, {"rotary", {"rotary"}, 0, 0, {}},  \
      {"rotary_backward", {"rotary_backward"}, 0, 0, {}},                                          \
      {"cross_entropy", {"cross_entropy"}, 0, 0, {}},                                              \
      {"cross_entropy_backward", {"cross_entropy_backward"}, 0, 0, {}},                            \
      {"gated_norm", {"gated_norm"}, 0, 0, {}},                                                    \
      {"gated_norm_backward", {"gated_norm_backward"}, 0, 0, {}},                                  \
      {"adaptive_norm", {"adaptive_norm"}, 0, 0, {}},                                              \
      {"adaptive_norm_backward",                                                                   \
       {"adaptive_norm_backward", "adaptive_norm_backward_partial",                                \
        "adaptive_norm_backward_final"},                                                           \
       0,                                                                                          \
       0,                                                                                          \
       {}},                                                                                        \
      {"group_norm", {"group_norm_rows", "group_norm_columns"}, 0, 0, {}},                         \
      {"group_norm_backward",                                                                      \
       {"group_norm_backward_rows", "group_norm_backward_columns"},                                \
       0,                                                                                          \
       0,                                                                                          \
       {}},                                                                                        \
      {"arithmetic", {"arithmetic"}, 0, 0, {}},
