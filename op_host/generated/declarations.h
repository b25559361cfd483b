// `make generate` writes this file, so do not edit it.
#pragma once

#include "op_host/call.h"

// Name{call.attributes} gives an operator's attributes by name.
namespace jumar::declared {

struct LayerNorm {
  static constexpr auto kName = "layer_norm";
  static constexpr auto kCentred = true;
  static constexpr auto kHasGelu = false;
  static constexpr auto kReturnsSum = false;
  AttributeReader read;
  double eps = read.Real();
  std::optional<int64_t> begin_dim = read.OptionalInteger();
  double weight_offset = read.Real();
  bool round_before_weight = read.Integer();
  DType out_dtype = read.FloatingDType();
  Dims normalized_shape = read.List();
};

struct LayerNormGelu {
  static constexpr auto kName = "layer_norm_gelu";
  static constexpr auto kCentred = true;
  static constexpr auto kHasGelu = true;
  static constexpr auto kReturnsSum = false;
  AttributeReader read;
  double eps = read.Real();
  int32_t approximate = read.Choice(2, "approximate must be 0 or 1");
  std::optional<int64_t> begin_dim = read.OptionalInteger();
  double weight_offset = read.Real();
  bool round_before_weight = read.Integer();
  DType out_dtype = read.FloatingDType();
  Dims normalized_shape = read.List();
};

struct RmsNorm {
  static constexpr auto kName = "rms_norm";
  static constexpr auto kCentred = false;
  static constexpr auto kHasGelu = false;
  static constexpr auto kReturnsSum = false;
  AttributeReader read;
  double eps = read.Real();
  std::optional<int64_t> begin_dim = read.OptionalInteger();
  double weight_offset = read.Real();
  bool round_before_weight = read.Integer();
  DType out_dtype = read.FloatingDType();
  Dims normalized_shape = read.List();
};

struct AddLayerNorm {
  static constexpr auto kName = "add_layer_norm";
  static constexpr auto kCentred = true;
  static constexpr auto kHasGelu = false;
  static constexpr auto kReturnsSum = true;
  AttributeReader read;
  double eps = read.Real();
  std::optional<int64_t> begin_dim = read.OptionalInteger();
  double weight_offset = read.Real();
  bool round_before_weight = read.Integer();
  DType out_dtype = read.FloatingDType();
  DType residual_dtype = read.FloatingDType();
  Dims normalized_shape = read.List();
};

struct AddRmsNorm {
  static constexpr auto kName = "add_rms_norm";
  static constexpr auto kCentred = false;
  static constexpr auto kHasGelu = false;
  static constexpr auto kReturnsSum = true;
  AttributeReader read;
  double eps = read.Real();
  std::optional<int64_t> begin_dim = read.OptionalInteger();
  double weight_offset = read.Real();
  bool round_before_weight = read.Integer();
  DType out_dtype = read.FloatingDType();
  DType residual_dtype = read.FloatingDType();
  Dims normalized_shape = read.List();
};

struct ReduceSum {
  static constexpr auto kName = "reduce_sum";
  AttributeReader read;
  bool keepdim = read.Integer();
  DType dtype = read.FloatingDType();
  Dims dim = read.List();
};

struct Softmax {
  static constexpr auto kName = "softmax";
  AttributeReader read;
  int64_t dim = read.Integer();
  DType dtype = read.FloatingDType();
};

struct Gelu {
  static constexpr auto kName = "gelu";
  AttributeReader read;
  int32_t approximate = read.Choice(2, "approximate must be 0 or 1");
};

struct Swiglu {
  static constexpr auto kName = "swiglu";
  AttributeReader read;
};

struct Geglu {
  static constexpr auto kName = "geglu";
  AttributeReader read;
  int32_t approximate = read.Choice(2, "approximate must be 0 or 1");
};

struct Rotary {
  static constexpr auto kName = "rotary";
  AttributeReader read;
  bool interleaved = read.Integer();
};

struct CrossEntropy {
  static constexpr auto kName = "cross_entropy";
  AttributeReader read;
  int64_t ignore_index = read.Integer();
  double label_smoothing = read.Real();
  double softcap = read.Real();
};

struct GatedRmsNorm {
  static constexpr auto kName = "gated_rms_norm";
  AttributeReader read;
  double eps = read.Real();
  std::optional<int64_t> begin_dim = read.OptionalInteger();
  double weight_offset = read.Real();
  bool round_before_weight = read.Integer();
  DType out_dtype = read.FloatingDType();
  bool gate_first = read.Integer();
  Dims normalized_shape = read.List();
};

struct AdaptiveLayerNorm {
  static constexpr auto kName = "adaptive_layer_norm";
  static constexpr auto kCentred = true;
  static constexpr auto kHasGelu = false;
  static constexpr auto kReturnsSum = false;
  AttributeReader read;
  double eps = read.Real();
  std::optional<int64_t> begin_dim = read.OptionalInteger();
  double weight_offset = read.Real();
  bool round_before_weight = read.Integer();
  DType out_dtype = read.FloatingDType();
  Dims normalized_shape = read.List();
};

struct AdaptiveRmsNorm {
  static constexpr auto kName = "adaptive_rms_norm";
  static constexpr auto kCentred = false;
  static constexpr auto kHasGelu = false;
  static constexpr auto kReturnsSum = false;
  AttributeReader read;
  double eps = read.Real();
  std::optional<int64_t> begin_dim = read.OptionalInteger();
  double weight_offset = read.Real();
  bool round_before_weight = read.Integer();
  DType out_dtype = read.FloatingDType();
  Dims normalized_shape = read.List();
};

struct GroupNorm {
  static constexpr auto kName = "group_norm";
  AttributeReader read;
  int64_t num_groups = read.Integer();
  double eps = read.Real();
  int32_t activation = read.Choice(2, "activation must be 0 or 1");
  DType out_dtype = read.FloatingDType();
  bool channels_last = read.Integer();
};

struct Add {
  static constexpr auto kName = "add";
  static constexpr auto kOperation = Operation::kAdd;
  AttributeReader read;
  double number = read.Real();
  bool swapped = read.Integer();
  DType dtype = read.FloatingDType();
};

struct Subtract {
  static constexpr auto kName = "subtract";
  static constexpr auto kOperation = Operation::kSubtract;
  AttributeReader read;
  double number = read.Real();
  bool swapped = read.Integer();
  DType dtype = read.FloatingDType();
};

struct Multiply {
  static constexpr auto kName = "multiply";
  static constexpr auto kOperation = Operation::kMultiply;
  AttributeReader read;
  double number = read.Real();
  bool swapped = read.Integer();
  DType dtype = read.FloatingDType();
};

struct Divide {
  static constexpr auto kName = "divide";
  static constexpr auto kOperation = Operation::kDivide;
  AttributeReader read;
  double number = read.Real();
  bool swapped = read.Integer();
  DType dtype = read.FloatingDType();
};

}  // namespace jumar::declared
