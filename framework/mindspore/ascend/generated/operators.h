// `make generate` writes this file, so do not edit it.
// clang-format off
JUMAR_FORWARD(LayerNorm, "layer_norm",
  (Tensor x, Tensor weight, Tensor bias, int64_t begin_dim, int64_t axes, double weight_offset, double eps, bool round_before_weight, int64_t dtype, Tensor y, Tensor stats),
  (x, weight, bias, begin_dim, axes, weight_offset, eps, round_before_weight, dtype, y, stats))
JUMAR_FORWARD(LayerNormBackward, "layer_norm_backward",
  (Tensor dy, Tensor x, Tensor weight, Tensor bias, Tensor stats, Tensor partials, int64_t begin_dim, int64_t axes, double weight_offset, int64_t parts, Tensor dx, Tensor dweights, Tensor dbiases),
  (dy, x, weight, bias, stats, partials, begin_dim, axes, weight_offset, parts, dx, dweights, dbiases))
JUMAR_FORWARD(LayerNormBackwardPartial, "layer_norm_backward_partial",
  (Tensor dy, Tensor x, Tensor weight, Tensor bias, Tensor stats, int64_t begin_dim, int64_t axes, double weight_offset, int64_t parts, Tensor partials),
  (dy, x, weight, bias, stats, begin_dim, axes, weight_offset, parts, partials))
JUMAR_FORWARD(LayerNormGelu, "layer_norm_gelu",
  (Tensor x, Tensor weight, Tensor bias, int64_t begin_dim, int64_t axes, int64_t approximate, double weight_offset, double eps, bool round_before_weight, int64_t dtype, Tensor y, Tensor stats),
  (x, weight, bias, begin_dim, axes, approximate, weight_offset, eps, round_before_weight, dtype, y, stats))
JUMAR_FORWARD(LayerNormGeluBackward, "layer_norm_gelu_backward",
  (Tensor dy, Tensor x, Tensor weight, Tensor bias, Tensor stats, Tensor partials, int64_t begin_dim, int64_t axes, int64_t approximate, double weight_offset, int64_t parts, Tensor dx, Tensor dweights, Tensor dbiases),
  (dy, x, weight, bias, stats, partials, begin_dim, axes, approximate, weight_offset, parts, dx, dweights, dbiases))
JUMAR_FORWARD(LayerNormGeluBackwardPartial, "layer_norm_gelu_backward_partial",
  (Tensor dy, Tensor x, Tensor weight, Tensor bias, Tensor stats, int64_t begin_dim, int64_t axes, int64_t approximate, double weight_offset, int64_t parts, Tensor partials),
  (dy, x, weight, bias, stats, begin_dim, axes, approximate, weight_offset, parts, partials))
JUMAR_FORWARD(AddLayerNormGelu, "layer_norm_gelu",
  (Tensor x, Tensor residual, Tensor weight, Tensor bias, int64_t begin_dim, int64_t axes, int64_t approximate, double weight_offset, double eps, bool round_before_weight, int64_t dtype, Tensor y, Tensor sum, Tensor stats),
  (x, residual, weight, bias, begin_dim, axes, approximate, weight_offset, eps, round_before_weight, dtype, y, sum, stats))
JUMAR_FORWARD(RmsNorm, "rms_norm",
  (Tensor x, Tensor weight, int64_t begin_dim, int64_t axes, double weight_offset, double eps, bool round_before_weight, int64_t dtype, Tensor y, Tensor stats),
  (x, weight, begin_dim, axes, weight_offset, eps, round_before_weight, dtype, y, stats))
JUMAR_FORWARD(RmsNormBackward, "rms_norm_backward",
  (Tensor dy, Tensor x, Tensor weight, Tensor stats, Tensor partials, int64_t begin_dim, int64_t axes, double weight_offset, int64_t parts, Tensor dx, Tensor dweights),
  (dy, x, weight, stats, partials, begin_dim, axes, weight_offset, parts, dx, dweights))
JUMAR_FORWARD(RmsNormBackwardPartial, "rms_norm_backward_partial",
  (Tensor dy, Tensor x, Tensor weight, Tensor stats, int64_t begin_dim, int64_t axes, double weight_offset, int64_t parts, Tensor partials),
  (dy, x, weight, stats, begin_dim, axes, weight_offset, parts, partials))
JUMAR_FORWARD(AddLayerNorm, "add_layer_norm",
  (Tensor x, Tensor residual, Tensor weight, Tensor bias, int64_t begin_dim, int64_t axes, double weight_offset, double eps, bool round_before_weight, int64_t dtype, Tensor y, Tensor sum, Tensor stats),
  (x, residual, weight, bias, begin_dim, axes, weight_offset, eps, round_before_weight, dtype, y, sum, stats))
JUMAR_FORWARD(AddLayerNormBackward, "add_layer_norm_backward",
  (Tensor dy, Tensor dsum, Tensor x, Tensor weight, Tensor bias, Tensor stats, Tensor partials, int64_t begin_dim, int64_t axes, double weight_offset, int64_t parts, Tensor dx, Tensor dweights, Tensor dbiases),
  (dy, dsum, x, weight, bias, stats, partials, begin_dim, axes, weight_offset, parts, dx, dweights, dbiases))
JUMAR_FORWARD(AddRmsNorm, "add_rms_norm",
  (Tensor x, Tensor residual, Tensor weight, int64_t begin_dim, int64_t axes, double weight_offset, double eps, bool round_before_weight, int64_t dtype, Tensor y, Tensor sum, Tensor stats),
  (x, residual, weight, begin_dim, axes, weight_offset, eps, round_before_weight, dtype, y, sum, stats))
JUMAR_FORWARD(AddRmsNormBackward, "add_rms_norm_backward",
  (Tensor dy, Tensor dsum, Tensor x, Tensor weight, Tensor stats, Tensor partials, int64_t begin_dim, int64_t axes, double weight_offset, int64_t parts, Tensor dx, Tensor dweights),
  (dy, dsum, x, weight, stats, partials, begin_dim, axes, weight_offset, parts, dx, dweights))
JUMAR_FORWARD(ReduceSum, "reduce_sum",
  (Tensor x, int64_t first_axis, int64_t last_axis, bool keepdim, int64_t dtype, Tensor y),
  (x, first_axis, last_axis, keepdim, dtype, y))
JUMAR_FORWARD(ReduceSumPartial, "reduce_sum_partial",
  (Tensor x, int64_t first_axis, int64_t last_axis, bool keepdim, int64_t parts, Tensor partials),
  (x, first_axis, last_axis, keepdim, parts, partials))
JUMAR_FORWARD(Softmax, "softmax",
  (Tensor x, int64_t dim, int64_t dtype, Tensor y),
  (x, dim, dtype, y))
JUMAR_FORWARD(SoftmaxBackward, "softmax_backward",
  (Tensor dy, Tensor y, int64_t dim, int64_t dtype, Tensor dx),
  (dy, y, dim, dtype, dx))
JUMAR_FORWARD(Gelu, "gelu",
  (Tensor x, int64_t approximate, Tensor y),
  (x, approximate, y))
JUMAR_FORWARD(GeluBackward, "gelu_backward",
  (Tensor dy, Tensor x, int64_t approximate, Tensor dx),
  (dy, x, approximate, dx))
JUMAR_FORWARD(Swiglu, "swiglu",
  (Tensor gate, Tensor up, Tensor y),
  (gate, up, y))
JUMAR_FORWARD(SwigluBackward, "swiglu_backward",
  (Tensor dy, Tensor gate, Tensor up, Tensor dgate, Tensor dup),
  (dy, gate, up, dgate, dup))
JUMAR_FORWARD(Geglu, "geglu",
  (Tensor gate, Tensor up, int64_t approximate, Tensor y),
  (gate, up, approximate, y))
JUMAR_FORWARD(GegluBackward, "geglu_backward",
  (Tensor dy, Tensor gate, Tensor up, int64_t approximate, Tensor dgate, Tensor dup),
  (dy, gate, up, approximate, dgate, dup))
JUMAR_FORWARD(Rotary, "rotary",
  (Tensor x, Tensor cos, Tensor sin, bool interleaved, Tensor y),
  (x, cos, sin, interleaved, y))
JUMAR_FORWARD(RotaryBackward, "rotary_backward",
  (Tensor dy, Tensor cos, Tensor sin, bool interleaved, Tensor dx),
  (dy, cos, sin, interleaved, dx))
JUMAR_FORWARD(CrossEntropy, "cross_entropy",
  (Tensor logits, Tensor labels, int64_t ignore_index, double label_smoothing, double softcap, Tensor losses, Tensor stats),
  (logits, labels, ignore_index, label_smoothing, softcap, losses, stats))
JUMAR_FORWARD(CrossEntropyBackward, "cross_entropy_backward",
  (Tensor dlosses, Tensor logits, Tensor labels, Tensor stats, int64_t ignore_index, double label_smoothing, double softcap, Tensor dlogits),
  (dlosses, logits, labels, stats, ignore_index, label_smoothing, softcap, dlogits))
JUMAR_FORWARD(GatedRmsNorm, "gated_rms_norm",
  (Tensor x, Tensor gate, Tensor weight, double eps, double weight_offset, bool round_before_weight, bool gate_first, Tensor y),
  (x, gate, weight, eps, weight_offset, round_before_weight, gate_first, y))
JUMAR_FORWARD(GatedRmsNormBackward, "gated_rms_norm_backward",
  (Tensor dy, Tensor x, Tensor gate, Tensor weight, double eps, double weight_offset, bool round_before_weight, bool gate_first, Tensor dx, Tensor dgate, Tensor dweights),
  (dy, x, gate, weight, eps, weight_offset, round_before_weight, gate_first, dx, dgate, dweights))
JUMAR_FORWARD(AdaptiveLayerNorm, "adaptive_layer_norm",
  (Tensor x, Tensor weight, Tensor bias, Tensor scale, Tensor shift, int64_t begin_dim, int64_t axes, double weight_offset, double eps, bool round_before_weight, int64_t dtype, Tensor y, Tensor stats),
  (x, weight, bias, scale, shift, begin_dim, axes, weight_offset, eps, round_before_weight, dtype, y, stats))
JUMAR_FORWARD(AdaptiveLayerNormBackward, "adaptive_layer_norm_backward",
  (Tensor dy, Tensor x, Tensor weight, Tensor bias, Tensor scale, Tensor stats, Tensor partials, int64_t begin_dim, int64_t axes, double weight_offset, int64_t parts, Tensor dx, Tensor dweights, Tensor dbiases, Tensor dscales, Tensor dshifts),
  (dy, x, weight, bias, scale, stats, partials, begin_dim, axes, weight_offset, parts, dx, dweights, dbiases, dscales, dshifts))
JUMAR_FORWARD(AdaptiveLayerNormBackwardPartial, "adaptive_layer_norm_backward_partial",
  (Tensor dy, Tensor x, Tensor weight, Tensor bias, Tensor scale, Tensor stats, int64_t begin_dim, int64_t axes, double weight_offset, int64_t parts, Tensor partials),
  (dy, x, weight, bias, scale, stats, begin_dim, axes, weight_offset, parts, partials))
JUMAR_FORWARD(AdaptiveRmsNorm, "adaptive_rms_norm",
  (Tensor x, Tensor weight, Tensor scale, Tensor shift, int64_t begin_dim, int64_t axes, double weight_offset, double eps, bool round_before_weight, int64_t dtype, Tensor y, Tensor stats),
  (x, weight, scale, shift, begin_dim, axes, weight_offset, eps, round_before_weight, dtype, y, stats))
JUMAR_FORWARD(AdaptiveRmsNormBackward, "adaptive_rms_norm_backward",
  (Tensor dy, Tensor x, Tensor weight, Tensor scale, Tensor stats, Tensor partials, int64_t begin_dim, int64_t axes, double weight_offset, int64_t parts, Tensor dx, Tensor dweights, Tensor dscales, Tensor dshifts),
  (dy, x, weight, scale, stats, partials, begin_dim, axes, weight_offset, parts, dx, dweights, dscales, dshifts))
JUMAR_FORWARD(AdaptiveRmsNormBackwardPartial, "adaptive_rms_norm_backward_partial",
  (Tensor dy, Tensor x, Tensor weight, Tensor scale, Tensor stats, int64_t begin_dim, int64_t axes, double weight_offset, int64_t parts, Tensor partials),
  (dy, x, weight, scale, stats, begin_dim, axes, weight_offset, parts, partials))
JUMAR_FORWARD(GroupNorm, "group_norm",
  (Tensor x, Tensor weight, Tensor bias, Tensor partials, int64_t num_groups, bool channels_last, int64_t parts, bool silu, double eps, Tensor y, Tensor stats),
  (x, weight, bias, partials, num_groups, channels_last, parts, silu, eps, y, stats))
JUMAR_FORWARD(GroupNormPartial, "group_norm_partial",
  (Tensor x, int64_t num_groups, bool channels_last, int64_t parts, Tensor partials),
  (x, num_groups, channels_last, parts, partials))
JUMAR_FORWARD(GroupNormBackward, "group_norm_backward",
  (Tensor dy, Tensor x, Tensor weight, Tensor bias, Tensor stats, Tensor partials, int64_t num_groups, bool channels_last, int64_t parts, bool silu, Tensor dx),
  (dy, x, weight, bias, stats, partials, num_groups, channels_last, parts, silu, dx))
JUMAR_FORWARD(GroupNormBackwardPartial, "group_norm_backward_partial",
  (Tensor dy, Tensor x, Tensor weight, Tensor bias, Tensor stats, int64_t num_groups, bool channels_last, int64_t parts, bool silu, Tensor partials, Tensor dweights, Tensor dbiases),
  (dy, x, weight, bias, stats, num_groups, channels_last, parts, silu, partials, dweights, dbiases))
