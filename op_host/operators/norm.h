// The norms have these signatures. One that is not centred has no bias argument.
//
//   forward   (x, residual, weight, bias) -> (y, sum, statistics)
//   backward  (dy, dsum, the sum or x, weight, bias, statistics) -> (dx, dweight, dbias)
#pragma once

#include "op_host/operator.h"

namespace jumar {

// This names a call's tensors. Those that the call does not have are absent.
struct NormInputs {
  const Tensor& x;         // In a backward pass, this is what was normalised.
  const Tensor& residual;  // In a backward pass, this is the gradient of the sum.
  const Tensor& weight;
  const Tensor& bias;
};

struct NormOptions {
  Dims normalized_shape;
  int first_axis;
  bool centred;
  bool round_before_weight;
  Activation activation;
  DType sum_dtype;
  DType out_dtype;
  float eps;
  float weight_offset;

  int EndAxis() const { return first_axis + normalized_shape.size(); }
};

inline Activation GeluOf(int64_t approximate) {
  Require(approximate == 0 || approximate == 1, "approximate must be 0 (erf) or 1 (tanh)");
  return approximate ? Activation::kGeluTanh : Activation::kGeluErf;
}

// Returns the distance between contiguous runs, if the kernels can read the tensor where it is.
inline std::optional<int64_t> RunPitch(const Tensor& tensor, const NormOptions& options) {
  if (!tensor.Present()) return 0;
  const int64_t inner = tensor.shape.Product(options.EndAxis());
  if (inner == 1) return tensor.RowPitch(options.first_axis);
  return tensor.DenseFrom(0) ? std::optional(inner) : std::nullopt;
}

// Returns the shape of the statistics.
inline Dims CheckNormInputs(const NormInputs& in, const NormOptions& options) {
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
  Dims stats{2};
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (axis < options.first_axis || axis >= options.EndAxis()) stats.push_back(shape[axis]);
  }
  return stats;
}

inline void CheckNormBackwardInputs(const NormInputs& in, const Tensor& dy, const Tensor& stats,
                                    const NormOptions& options) {
  const Dims stats_shape = CheckNormInputs(in, options);
  Require(dy.Present() && Compatible(dy.shape, in.x.shape),
          "the gradient must have the shape of x");
  Require(stats.dtype == DType::kFloat32 && Compatible(stats.shape, stats_shape),
          "the statistics are not those of x");
}

// The tensors must have strides that the kernels can read. `dy` is absent in a forward pass.
inline NormProblem FoldNorm(const NormInputs& in, const Tensor& dy, const NormOptions& options) {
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

template <class Declared>
NormOptions OptionsOf(const Declared& attributes, const Tensor& x, const Tensor& residual) {
  NormOptions options;
  options.normalized_shape = attributes.normalized_shape;
  Require(options.normalized_shape.size() > 0, "normalized_shape must have one or more sizes");
  options.first_axis = attributes.begin_dim
                           ? AxisIndex(*attributes.begin_dim, x.shape, "begin_dim is out of range")
                           : x.shape.size() - options.normalized_shape.size();
  options.centred = Declared::kCentred;
  options.activation = Activation::kNone;
  if constexpr (Declared::kHasGelu) options.activation = GeluOf(attributes.approximate);
  options.round_before_weight = attributes.round_before_weight;
  options.out_dtype = DTypeOr(attributes.out_dtype, x.dtype);
  options.sum_dtype = residual.Present() && residual.dtype != x.dtype ? DType::kFloat32 : x.dtype;
  if constexpr (Declared::kReturnsSum) {
    options.sum_dtype = DTypeOr(attributes.residual_dtype, options.sum_dtype);
  }
  options.eps = static_cast<float>(attributes.eps);
  options.weight_offset = static_cast<float>(attributes.weight_offset);
  return options;
}

template <class Declared, class Kernel>
struct NormOperator {
  static constexpr bool kBackward = Kernel::kId == KernelId::kNormBackward;
  // The inputs before the weight have the shape of x.
  static constexpr int kWeight = kBackward ? 3 : 2;

  static NormInputs InputsOf(const Call& call) {
    const Tensor* in = call.inputs;
    return {in[kBackward ? 2 : 0], in[1], in[kWeight],
            Declared::kCentred ? in[kWeight + 1] : kNoTensor};
  }

  static const Tensor& Statistics(const Call& call) {
    return call.inputs[kWeight + 1 + Declared::kCentred];
  }

  static NormOptions Options(const Call& call, const NormInputs& in) {
    return OptionsOf(Declared{call.attributes}, in.x, kBackward ? kNoTensor : in.residual);
  }

  static void Infer(Call& call) {
    const NormInputs in = InputsOf(call);
    const NormOptions options = Options(call, in);
    Tensor* const out = call.outputs;
    if constexpr (kBackward) {
      CheckNormBackwardInputs(in, call.inputs[0], Statistics(call), options);
      out[0].SetLike(in.x, in.x.dtype);
      out[1].SetLike(in.weight, in.weight.dtype);
      out[2].SetLike(in.bias, in.bias.dtype);
    } else {
      out[2].shape = CheckNormInputs(in, options);
      out[2].dtype = DType::kFloat32;
      out[0].SetLike(in.x, options.out_dtype);
      out[1].SetLike(in.x, in.residual.Present() ? options.sum_dtype : DType::kAbsent);
    }
  }

  static bool ReadsInPlace(const Call& call, int index) {
    return index < kWeight &&
           RunPitch(call.inputs[index], Options(call, InputsOf(call))).has_value();
  }

  static const char* Run(const Call& call, Backend& backend) {
    const NormInputs in = InputsOf(call);
    const Tensor &dy = kBackward ? call.inputs[0] : kNoTensor, *out = call.outputs;
    NormProblem problem = FoldNorm(in, dy, Options(call, in));
    if constexpr (kBackward) {
      problem.want_dx = out[0].Present();
      problem.want_dweight = out[1].Present();
      problem.want_dbias = out[2].Present();
      return backend.Run(Kernel{}, problem,
                         {dy.data, in.residual.data, in.x.data, in.weight.data, in.bias.data,
                          static_cast<const float*>(Statistics(call).data), out[0].data,
                          out[1].data, out[2].data});
    } else {
      Require(out[0].Present(), "y is not optional");
      problem.want_sum = out[1].Present();
      problem.want_stats = out[2].Present();
      return backend.Run(Kernel{}, problem,
                         {in.x.data, in.residual.data, in.weight.data, in.bias.data, out[0].data,
                          out[1].data, static_cast<float*>(out[2].data)});
    }
  }
};

}  // namespace jumar
