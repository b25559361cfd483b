// The norm family.
//
//   forward   (x, residual, weight, bias) -> (y, sum, statistics)
//   backward  (dy, dsum, the sum or x, weight, bias, statistics) -> (dx, dweight, dbias)
//
// A norm that is not centred has no bias, and no place for one.
//
// Integers: GELU's flavour, if it has one; whether begin_dim is given, and begin_dim;
// round_before_weight; the result's DType; the sum's, if it is returned; and normalized_shape.
// Reals: eps and weight_offset.
#include "op_host/operators/norm.h"

#include <optional>

#include "op_host/operator.h"

namespace jumar {
namespace {

// The distance between contiguous runs, if the kernels can read the tensor where it is.
std::optional<int64_t> RunPitch(const Tensor& tensor, const NormOptions& options) {
  if (!tensor.Present()) return 0;
  if (const int64_t inner = tensor.shape.Product(options.EndAxis()); inner != 1) {
    return tensor.DenseFrom(0) ? std::optional(inner) : std::nullopt;
  }
  if (!tensor.DenseFrom(options.first_axis)) return std::nullopt;
  std::optional<int64_t> pitch;
  int64_t rows = 1;
  for (int axis = options.first_axis - 1; axis >= 0; --axis) {
    if (tensor.shape[axis] == 1) continue;
    if (!pitch) pitch = tensor.strides[axis];
    if (*pitch < 0 || tensor.strides[axis] != *pitch * rows) return std::nullopt;
    rows *= tensor.shape[axis];
  }
  return pitch ? *pitch : tensor.shape.Product(options.first_axis);
}

void SetLike(Tensor& output, const Tensor& input, DType dtype) {
  output.dtype = dtype;
  output.shape = input.shape;
}

template <bool kCentred, bool kGelu, bool kReturnsSum>
struct Norm {
  static NormInputs ForwardInputs(const Call& call) {
    const Tensor* in = call.inputs;
    return {in[0], in[1], in[2], kCentred ? in[3] : kNoTensor};
  }

  static NormInputs BackwardInputs(const Call& call) {
    const Tensor* in = call.inputs;
    return {in[2], in[1], in[3], kCentred ? in[4] : kNoTensor};
  }

  static const Tensor& Stats(const Call& call) { return call.inputs[4 + kCentred]; }

  static NormOptions OptionsOf(const Call& call, const Tensor& x, const Tensor& residual) {
    constexpr size_t kScalars = kGelu + 4 + kReturnsSum;
    const auto& [integers, reals] = call.attributes;
    Require(integers.size() > kScalars && reals.size() == 2, "wrong number of attributes");
    NormOptions options;
    options.normalized_shape.Assign(integers.data() + kScalars, integers.data() + integers.size());
    options.centred = kCentred;
    options.activation = kGelu ? GeluFlavour(integers[0]) : Activation::kNone;
    const int64_t* shared = integers.data() + kGelu;
    options.first_axis = shared[0] ? AxisIndex(shared[1], x.shape, "begin_dim is out of range")
                                   : x.shape.size() - options.normalized_shape.size();
    options.round_before_weight = shared[2];
    options.out_dtype = DTypeOr(shared[3], x.dtype);
    options.sum_dtype = residual.Present() && residual.dtype != x.dtype ? DType::kFloat32 : x.dtype;
    if (kReturnsSum) options.sum_dtype = DTypeOr(shared[4], options.sum_dtype);
    options.eps = static_cast<float>(reals[0]);
    options.weight_offset = static_cast<float>(reals[1]);
    return options;
  }

  // Those before the weight have the shape of x.
  template <int kWeight>
  static bool ReadsInPlace(const Call& call, int index) {
    const Tensor& input = call.inputs[index];
    if (input.DenseFrom(0)) return true;
    return index < kWeight && RunPitch(input, OptionsOf(call, input, kNoTensor)).has_value();
  }

  static void InferForward(Call& call) {
    const NormInputs in = ForwardInputs(call);
    const NormOptions options = OptionsOf(call, in.x, in.residual);
    Require(!kReturnsSum || in.residual.Present(), "residual is not optional");
    call.outputs[2].shape = CheckNormInputs(in, options);
    call.outputs[2].dtype = DType::kFloat32;
    SetLike(call.outputs[0], in.x, options.out_dtype);
    SetLike(call.outputs[1], in.x, in.residual.Present() ? options.sum_dtype : DType::kAbsent);
  }

  static const char* RunForward(const Call& call, Backend& backend) {
    const NormInputs in = ForwardInputs(call);
    const Tensor* out = call.outputs;
    Require(out[0].Present(), "y is not optional");
    NormProblem problem = FoldNorm(in, kNoTensor, OptionsOf(call, in.x, in.residual));
    problem.want_sum = out[1].Present();
    problem.want_stats = out[2].Present();
    return backend.NormForward(
        problem, {in.x.data, in.residual.data, in.weight.data, in.bias.data, out[0].data,
                  out[1].data, static_cast<float*>(out[2].data)});
  }

  static void InferBackward(Call& call) {
    const NormInputs in = BackwardInputs(call);
    CheckNormBackwardInputs(in, call.inputs[0], Stats(call), OptionsOf(call, in.x, kNoTensor));
    SetLike(call.outputs[0], in.x, in.x.dtype);
    SetLike(call.outputs[1], in.weight, in.weight.dtype);
    SetLike(call.outputs[2], in.bias, in.bias.dtype);
  }

  static const char* RunBackward(const Call& call, Backend& backend) {
    const NormInputs in = BackwardInputs(call);
    const Tensor &dy = call.inputs[0], *out = call.outputs;
    NormProblem problem = FoldNorm(in, dy, OptionsOf(call, in.x, kNoTensor));
    problem.want_dx = out[0].Present();
    problem.want_dweight = out[1].Present();
    problem.want_dbias = out[2].Present();
    return backend.NormBackward(problem, {dy.data, in.residual.data, in.x.data, in.weight.data,
                                          in.bias.data, static_cast<const float*>(Stats(call).data),
                                          out[0].data, out[1].data, out[2].data});
  }

  static void AddTo(std::vector<Operator>& operators, const char* forward, const char* backward) {
    operators.push_back({forward, 3 + kCentred, 3, InferForward, ReadsInPlace<2>, RunForward});
    operators.push_back(
        {backward, 5 + kCentred, 2 + kCentred, InferBackward, ReadsInPlace<3>, RunBackward});
  }
};

}  // namespace

Dims CheckNormInputs(const NormInputs& in, const NormOptions& options) {
  const Dims& shape = in.x.shape;
  Require(in.x.Present() && options.first_axis >= 0 && options.EndAxis() <= shape.size(),
          "x has too few axes for normalized_shape");
  const Dims line(shape.begin() + options.first_axis, shape.begin() + options.EndAxis());
  Require(Compatible(line, options.normalized_shape), "x does not have normalized_shape");
  Require(!in.residual.Present() || Compatible(in.residual.shape, shape),
          "the residual must have the shape of x");
  for (const Tensor* parameter : {&in.weight, &in.bias}) {
    Require(!parameter->Present() || Compatible(parameter->shape, line),
            "weight and bias must have normalized_shape");
  }
  Dims stats;
  stats.push_back(2);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (axis < options.first_axis || axis >= options.EndAxis()) stats.push_back(shape[axis]);
  }
  return stats;
}

void CheckNormBackwardInputs(const NormInputs& in, const Tensor& dy, const Tensor& stats,
                             const NormOptions& options) {
  const Dims stats_shape = CheckNormInputs(in, options);
  Require(dy.Present() && Compatible(dy.shape, in.x.shape),
          "the gradient must have the shape of x");
  Require(stats.dtype == DType::kFloat32 && Compatible(stats.shape, stats_shape),
          "the statistics are not those of x");
}

NormProblem FoldNorm(const NormInputs& in, const Tensor& dy, const NormOptions& options) {
  const Tensor& x = in.x;
  NormProblem problem{};
  problem.rows = x.shape.Product(0, options.first_axis);
  problem.width = x.shape.Product(options.first_axis, options.EndAxis());
  problem.inner = x.shape.Product(options.EndAxis());
  problem.x_pitch = RunPitch(x, options).value();
  problem.residual_pitch = RunPitch(in.residual, options).value();
  problem.dy_pitch = RunPitch(dy, options).value();
  problem.dtype = x.dtype;
  problem.residual_dtype = in.residual.dtype;
  problem.sum_dtype = dy.Present() ? x.dtype : options.sum_dtype;
  problem.out_dtype = dy.Present() ? dy.dtype : options.out_dtype;
  problem.weight_dtype = in.weight.dtype;
  problem.bias_dtype = in.bias.dtype;
  problem.activation = options.activation;
  problem.eps = options.eps;
  problem.weight_offset = in.weight.Present() ? options.weight_offset : 0;
  problem.centred = options.centred;
  problem.round_before_weight = options.round_before_weight && x.dtype != DType::kFloat32;
  return problem;
}

std::vector<Operator> NormOperators() {
  std::vector<Operator> all;
  Norm<true, false, false>::AddTo(all, "layer_norm", "layer_norm_backward");
  Norm<true, true, false>::AddTo(all, "layer_norm_gelu", "layer_norm_gelu_backward");
  Norm<false, false, false>::AddTo(all, "rms_norm", "rms_norm_backward");
  Norm<true, false, true>::AddTo(all, "add_layer_norm", "add_layer_norm_backward");
  Norm<false, false, true>::AddTo(all, "add_rms_norm", "add_rms_norm_backward");
  return all;
}

}  // namespace jumar
