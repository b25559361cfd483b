// GroupNorm is (x, weight, bias) -> (y, statistics), and its backward pass is
// (dy, x, weight, bias, statistics) -> (dx, dweight, dbias).
#pragma once

#include "op_host/operator.h"

namespace jumar {

// This names a call's tensors and its grouping. The tensors that it does not have are absent.
struct GroupNormCall {
  const Tensor& x;
  const Tensor& weight;
  const Tensor& bias;
  const Tensor& dy;
  const Tensor& stats;
  int64_t groups;
  bool channels_last;

  int64_t Channels() const { return x.shape[channels_last ? x.shape.size() - 1 : 1]; }
  Dims StatsShape() const { return {2, x.shape[0], groups}; }

  void Check() const {
    Require(x.Present() && x.shape.size() >= 2, "x must have a batch axis and a channel axis");
    Require(groups >= 1 && (Channels() == kUnknownSize || Channels() % groups == 0),
            "num_groups must be a positive divisor of the number of channels");
    Require(Channels() / groups <= kMaxGroupChannels, "a group may have up to 2048 channels");
    for (const Tensor* parameter : {&weight, &bias}) {
      Require(!parameter->Present() || Compatible(parameter->shape, {Channels()}),
              "weight and bias must have one element for each channel");
    }
    if (!dy.Present()) return;
    Require(Compatible(dy.shape, x.shape), "the gradient must have the shape of x");
    Require(stats.dtype == DType::kFloat32 && Compatible(stats.shape, StatsShape()),
            "the statistics are not those of x");
  }

  // With one position or one channel the two layouts are the same, and the longer runs are chosen.
  GroupNormProblem Fold(DType out_dtype, double eps, bool silu) const {
    const int first = channels_last ? 1 : 2;
    const int64_t positions = x.shape.Product(first, first + x.shape.size() - 2);
    const bool is_last = Channels() > 1 && (channels_last || positions == 1);
    return {x.shape[0],   Channels(), positions,
            groups,       x.dtype,    out_dtype,
            weight.dtype, bias.dtype, static_cast<float>(eps),
            is_last,      silu};
  }
};

template <class Declared, class Kernel>
struct GroupNormOperator {
  static constexpr bool kBackward = Kernel::kId == KernelId::kGroupNormBackward;

  static GroupNormCall Named(const Call& call, const Declared& attributes) {
    const Tensor* in = call.inputs + kBackward;
    return {in[0],
            in[1],
            in[2],
            kBackward ? call.inputs[0] : kNoTensor,
            kBackward ? in[3] : kNoTensor,
            attributes.num_groups,
            attributes.channels_last};
  }

  static void Infer(Call& call) {
    const Declared attributes{call.attributes};
    const GroupNormCall in = Named(call, attributes);
    in.Check();
    Tensor* const out = call.outputs;
    if constexpr (kBackward) {
      out[0].SetLike(in.x, in.x.dtype);
      out[1].SetLike(in.weight, in.weight.dtype);
      out[2].SetLike(in.bias, in.bias.dtype);
    } else {
      out[0].SetLike(in.x, DTypeOr(attributes.out_dtype, in.x.dtype));
      out[1].dtype = DType::kFloat32;
      out[1].shape = in.StatsShape();
    }
  }

  static bool ReadsInPlace(const Call&, int) { return false; }

  static const char* Run(const Call& call, Backend& backend) {
    const Declared attributes{call.attributes};
    const GroupNormCall in = Named(call, attributes);
    const Tensor* const out = call.outputs;
    Require(kBackward || out[0].Present(), "y is not optional");
    const DType out_dtype = (kBackward ? in.dy : out[0]).dtype;
    return backend.Run(Kernel{}, in.Fold(out_dtype, attributes.eps, attributes.activation),
                       {in.x.data, in.weight.data, in.bias.data, in.dy.data,
                        static_cast<float*>((kBackward ? in.stats : out[1]).data), out[0].data,
                        kBackward ? out[1].data : nullptr, kBackward ? out[2].data : nullptr});
  }
};

}  // namespace jumar
