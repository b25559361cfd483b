// The norm family. Integers: for GELU its flavour (0 erf, 1 tanh), then normalized_shape.
// Reals: eps.
#include "op_host/norm.h"

#include <optional>

#include "op_host/operators.h"

namespace jumar {
namespace {

template <bool kGelu>
NormOptions OptionsOf(const Attributes& attributes) {
  const std::vector<int64_t>& integers = attributes.integers;
  Require(integers.size() > kGelu && attributes.reals.size() == 1, "wrong number of attributes");
  Activation activation = Activation::kNone;
  if (kGelu) activation = integers[0] ? Activation::kGeluTanh : Activation::kGeluErf;
  return {activation, Dims(integers.data() + kGelu, integers.data() + integers.size()),
          static_cast<float>(attributes.reals[0])};
}

int FirstNormalisedAxis(const Tensor& x, const NormOptions& options) {
  return x.shape.size() - options.normalized_shape.size();
}

// The distance between rows, if they are contiguous and evenly spaced.
std::optional<int64_t> RowPitch(const Tensor& tensor, int first_axis) {
  if (!tensor.DenseFrom(first_axis)) return std::nullopt;
  std::optional<int64_t> pitch;
  int64_t rows = 1;
  for (int axis = first_axis - 1; axis >= 0; --axis) {
    if (tensor.shape[axis] == 1) continue;
    if (!pitch) pitch = tensor.strides[axis];
    if (*pitch < 0 || tensor.strides[axis] != *pitch * rows) return std::nullopt;
    rows *= tensor.shape[axis];
  }
  return pitch ? *pitch : tensor.shape.Product(first_axis);
}

// The first kActivations inputs have x's shape; the rest must be dense.
template <bool kGelu, int kActivations>
bool ReadsInPlace(const Call& call, int index) {
  const Tensor& input = call.inputs[index];
  if (input.DenseFrom(0)) return true;
  if (index >= kActivations) return false;
  return RowPitch(input, FirstNormalisedAxis(input, OptionsOf<kGelu>(call.attributes))).has_value();
}

void SetLike(Tensor& output, const Tensor& input) {
  output.dtype = input.dtype;
  output.shape = input.shape;
}

template <bool kGelu>
void InferForward(Call& call) {
  call.outputs[1].shape = CheckNormInputs(call.inputs, OptionsOf<kGelu>(call.attributes));
  call.outputs[1].dtype = DType::kFloat32;
  SetLike(call.outputs[0], call.inputs[0]);
}

template <bool kGelu>
const char* RunForward(const Call& call, Backend& backend) {
  const Tensor *in = call.inputs, *out = call.outputs;
  Require(out[0].Present(), "y is not optional");
  NormProblem problem = FoldNorm(in, OptionsOf<kGelu>(call.attributes));
  problem.want_stats = out[1].Present();
  return backend.NormForward(
      problem, {in[0].data, in[1].data, in[2].data, out[0].data, static_cast<float*>(out[1].data)});
}

template <bool kGelu>
void InferBackward(Call& call) {
  CheckNormBackwardInputs(call.inputs, OptionsOf<kGelu>(call.attributes));
  for (int index = 0; index < 3; ++index) SetLike(call.outputs[index], call.inputs[1 + index]);
}

template <bool kGelu>
const char* RunBackward(const Call& call, Backend& backend) {
  const Tensor *in = call.inputs, *out = call.outputs;
  const NormOptions options = OptionsOf<kGelu>(call.attributes);
  NormProblem problem = FoldNorm(in + 1, options);
  problem.dy_pitch = RowPitch(in[0], FirstNormalisedAxis(in[0], options)).value();
  problem.want_dx = out[0].Present();
  problem.want_dweight = out[1].Present();
  problem.want_dbias = out[2].Present();
  return backend.NormBackward(
      problem, {in[0].data, in[1].data, in[2].data, in[3].data,
                static_cast<const float*>(in[4].data), out[0].data, out[1].data, out[2].data});
}

template <bool kGelu>
constexpr Operator Forward(const char* name) {
  return {name, 3, 2, InferForward<kGelu>, ReadsInPlace<kGelu, 1>, RunForward<kGelu>};
}

template <bool kGelu>
constexpr Operator Backward(const char* name) {
  return {name, 5, 3, InferBackward<kGelu>, ReadsInPlace<kGelu, 2>, RunBackward<kGelu>};
}

}  // namespace

Dims CheckNormInputs(const Tensor* inputs, const NormOptions& options) {
  const Tensor& x = inputs[0];
  const int first = FirstNormalisedAxis(x, options);
  Require(x.Present() && first >= 0, "x has fewer axes than normalized_shape");
  const Dims row(x.shape.begin() + first, x.shape.end());
  Require(Compatible(row, options.normalized_shape), "x does not end with normalized_shape");
  for (const Tensor* parameter : {&inputs[1], &inputs[2]}) {
    Require(!parameter->Present() || Compatible(parameter->shape, row),
            "weight and bias must have normalized_shape");
  }
  Dims stats;
  stats.push_back(2);
  for (int axis = 0; axis < first; ++axis) stats.push_back(x.shape[axis]);
  return stats;
}

void CheckNormBackwardInputs(const Tensor* inputs, const NormOptions& options) {
  const Tensor &dy = inputs[0], &x = inputs[1], &stats = inputs[4];
  const Dims stats_shape = CheckNormInputs(&x, options);
  Require(dy.dtype == x.dtype && Compatible(dy.shape, x.shape),
          "the gradient must have the shape and dtype of x");
  Require(stats.dtype == DType::kFloat32 && Compatible(stats.shape, stats_shape),
          "the statistics are not those of x");
}

NormProblem FoldNorm(const Tensor* inputs, const NormOptions& options) {
  const Tensor& x = inputs[0];
  const int first = FirstNormalisedAxis(x, options);
  NormProblem problem{};
  problem.rows = x.shape.Product(0, first);
  problem.width = x.shape.Product(first);
  problem.x_pitch = RowPitch(x, first).value();
  problem.dtype = x.dtype;
  problem.weight_dtype = inputs[1].dtype;
  problem.bias_dtype = inputs[2].dtype;
  problem.activation = options.activation;
  problem.eps = options.eps;
  return problem;
}

const Operator kLayerNorm = Forward<false>("layer_norm");
const Operator kLayerNormBackward = Backward<false>("layer_norm_backward");
const Operator kLayerNormGelu = Forward<true>("layer_norm_gelu");
const Operator kLayerNormGeluBackward = Backward<true>("layer_norm_gelu_backward");

}  // namespace jumar
