// The adaptive norms have these signatures. One that is not centred has no bias argument.
//
//   forward   (x, weight, bias, scale, shift) -> (y, statistics)
//   backward  (dy, x, weight, bias, scale, shift, statistics) ->
//             (dx, dweight, dbias, dscale, dshift)
#pragma once

#include "op_host/operators/norm.h"

namespace jumar {

// This names the tensors that modulate a norm's result. At least one is present.
struct Modulation {
  const Tensor& scale;
  const Tensor& shift;

  const Dims& Sizes() const { return (scale.Present() ? scale : shift).shape; }

  // Returns how many leading axes of x they vary along. The other rows of a sample share them.
  int SampleAxes(const Dims& shape, const NormOptions& options) const {
    const int missing = shape.size() - Sizes().size();
    int axes = options.first_axis;
    while (axes > missing && Sizes()[axes - 1 - missing] == 1) --axes;
    return axes == missing ? 0 : axes;
  }

  void Check(const Dims& shape, const NormOptions& options) const {
    Require(scale.Present() || shift.Present(), "there must be a scale or a shift");
    Require(options.EndAxis() == shape.size(), "the adaptive kernels take only the last axes");
    const auto padded = [&](const Dims& sizes) {
      Require(sizes.size() <= shape.size(), "scale and shift may have no more axes than x");
      Dims whole;
      while (whole.size() + sizes.size() < shape.size()) whole.push_back(1);
      for (const int64_t size : sizes) whole.push_back(size);
      return whole;
    };
    const Dims sizes = padded(Sizes());
    Require(!shift.Present() || Compatible(padded(shift.shape), sizes),
            "scale and shift must have one shape");
    for (int axis = 0, axes = SampleAxes(shape, options); axis < shape.size(); ++axis) {
      Require(
          (axis >= axes && axis < options.first_axis) || Compatible({sizes[axis]}, {shape[axis]}),
          "scale and shift must have the shape of x, or 1 for the last of its leading axes");
    }
  }

  // Returns the distance between rows, if the kernels can read the tensor where it is.
  static std::optional<int64_t> PitchOf(const Tensor& tensor, const NormOptions& options) {
    return tensor.RowPitch(std::max(0, tensor.shape.size() - options.normalized_shape.size()));
  }

  void Fold(NormProblem& problem, const Dims& shape, const NormOptions& options) const {
    problem.sample_rows = shape.Product(SampleAxes(shape, options), options.first_axis);
    problem.scale_pitch = PitchOf(scale, options).value();
    problem.shift_pitch = PitchOf(shift, options).value();
    problem.scale_dtype = scale.dtype;
    problem.shift_dtype = shift.dtype;
  }
};

template <class Declared, class Kernel>
struct AdaptiveNormOperator {
  static constexpr bool kBackward = Kernel::kId == KernelId::kAdaptiveNormBackward;
  // These count from x, among the inputs and among the gradients alike.
  static constexpr int kScale = 2 + Declared::kCentred, kShift = kScale + 1, kStats = kShift + 1;

  static NormInputs InputsOf(const Tensor* in) {
    return {in[0], kNoTensor, in[1], Declared::kCentred ? in[2] : kNoTensor};
  }

  static NormOptions Options(const Call& call) {
    return OptionsOf(Declared{call.attributes}, call.inputs[kBackward], kNoTensor);
  }

  static void Infer(Call& call) {
    const Tensor* const in = call.inputs + kBackward;
    const NormOptions options = Options(call);
    Tensor* const out = call.outputs;
    if constexpr (kBackward) {
      CheckNormBackwardInputs(InputsOf(in), call.inputs[0], in[kStats], options);
      for (int index = 0; index < kStats; ++index) out[index].SetLike(in[index], in[index].dtype);
    } else {
      out[1].shape = CheckNormInputs(InputsOf(in), options);
      out[1].dtype = DType::kFloat32;
      out[0].SetLike(in[0], options.out_dtype);
    }
    Modulation{in[kScale], in[kShift]}.Check(in[0].shape, options);
    // The CPU kernels scale the bias apart from the rounded value, and would lose their exact sum.
    Require(!options.round_before_weight || !InputsOf(in).bias.Present(),
            "the adaptive kernels take round_before_weight only without a bias");
  }

  static bool ReadsInPlace(const Call& call, int index) {
    const int place = index - kBackward;
    const bool is_rows = place <= 0 || place == kScale || place == kShift;
    return is_rows && Modulation::PitchOf(call.inputs[index], Options(call)).has_value();
  }

  static const char* Run(const Call& call, Backend& backend) {
    const Tensor *in = call.inputs + kBackward, *out = call.outputs;
    const NormInputs named = InputsOf(in);
    const NormOptions options = Options(call);
    const Tensor& dy = kBackward ? call.inputs[0] : kNoTensor;
    NormProblem problem = FoldNorm(named, dy, options);
    Modulation{in[kScale], in[kShift]}.Fold(problem, named.x.shape, options);
    if constexpr (kBackward) {
      const Tensor& dbias = Declared::kCentred ? out[2] : kNoTensor;
      problem.want_dx = out[0].Present();
      problem.want_dweight = out[1].Present();
      problem.want_dbias = dbias.Present();
      problem.want_dscale = out[kScale].Present();
      problem.want_dshift = out[kShift].Present();
      return backend.Run(Kernel{}, problem,
                         {dy.data, nullptr, named.x.data, named.weight.data, named.bias.data,
                          static_cast<const float*>(in[kStats].data), out[0].data, out[1].data,
                          dbias.data, in[kScale].data, out[kScale].data, out[kShift].data});
    } else {
      Require(out[0].Present(), "y is not optional");
      problem.want_stats = out[1].Present();
      return backend.Run(
          Kernel{}, problem,
          {named.x.data, nullptr, named.weight.data, named.bias.data, out[0].data, nullptr,
           static_cast<float*>(out[1].data), in[kScale].data, in[kShift].data});
    }
  }
};

}  // namespace jumar
