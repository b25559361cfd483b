// GroupNorm as single launches, and their chain. docs/reference/aclnn.md lists their attributes.
#include "op_host/operators/group_norm.h"

#include "op_host/aclnn/chain.h"

namespace jumar::aclnn {
namespace {

class GroupNormLaunch {
 public:
  GroupNormLaunch(const Operator& op, const Call& call)
      : op_(op),
        call_(call),
        read_(call.attributes),
        in_{Input("x"),     Input("weight"), Input("bias"),       Input("dy"),
            Input("stats"), read_.Integer(), read_.Integer() != 0},
        parts_(read_.Integer()),
        silu_(IndexOf(op.attributes, "silu") >= 0 && read_.Integer()),
        eps_(IndexOf(op.attributes, "eps") >= 0 ? read_.Real() : 0),
        backward_(IndexOf(op.inputs, "dy") >= 0),
        partial_(IndexOf(op.outputs, "partials") >= 0) {
    in_.Check();
    Require(parts_ >= 1 && parts_ <= ascend::kMaxSegments, "parts must be from 1 to 64");
  }

  void Infer(Tensor* outputs) const {
    const auto set = [&](DType dtype, const Dims& shape) {
      outputs->dtype = dtype;
      outputs++->shape = shape;
    };
    if (!partial_) {
      set(in_.x.dtype, in_.x.shape);
      if (!backward_) set(kF32, in_.StatsShape());
      return;
    }
    set(kF32, PartialsShape());
    const int64_t samples = in_.x.shape[0], segments = Segments();
    const int64_t sums = std::min(samples, segments) < 0 ? kUnknownSize : samples * segments;
    for (int k = 0; k < 2 && backward_; ++k) set(kF32, {sums, in_.Channels()});
  }

  ascend::Launch Tile(const ascend::Chip& chip) const {
    GroupNormProblem problem = in_.Fold(in_.x.dtype, eps_, silu_);
    const bool idle = in_.x.Elements() == 0;
    if (idle) problem.samples = problem.channels = problem.positions = problem.groups = 1;
    const bool is_whole = !backward_ && !partial_ && parts_ == 1;
    const Tensor& partials = Input("partials");
    Require(
        is_whole || partial_ || (partials.Present() && Compatible(partials.shape, PartialsShape())),
        "this call needs `partials`, from the operator's Partial form with the same attributes");
    const KernelId kernel = backward_ ? KernelId::kGroupNormBackward : KernelId::kGroupNorm;
    ascend::GroupNormTiling tiling = TileGroupNorm(kernel, problem, chip, is_whole ? 0 : parts_);
    if (!is_whole && !partial_) tiling.grid.sweeps = ascend::Sweeps::kLastOnly;
    const ascend::Launch launch = LaunchOf(kernel, ascend::AlongOf(problem), tiling, chip);
    return idle ? Idle(launch) : launch;
  }

 private:
  const Tensor& Input(std::string_view name) const {
    const int index = IndexOf(op_.inputs, name);
    return index < 0 ? kNoTensor : call_.inputs[index];
  }

  int64_t Segments() const {
    const int first = in_.channels_last ? 1 : 2;
    const int64_t positions = KnownProduct(in_.x.shape, first, first + in_.x.shape.size() - 2);
    return positions < 0 ? positions : CeilDiv(positions, ascend::SegmentLength(positions, parts_));
  }

  Dims PartialsShape() const {
    return {in_.x.shape[0], backward_ ? ascend::kGradientSumFields : ascend::kMomentFields,
            Segments(), in_.groups};
  }

  const Operator& op_;
  const Call& call_;
  AttributeReader read_;
  GroupNormCall in_;
  int64_t parts_;
  bool silu_;
  double eps_;
  bool backward_;
  bool partial_;
};

}  // namespace

Operator ImplementGroupNorm(Operator op) {
  for (const DType input : {kF32, kF16, kBf16}) {
    for (const DType weight : {input, kF32}) op.variants.push_back({input, input, weight});
  }
  op.infer = [](const Operator& op, Call& call) { GroupNormLaunch(op, call).Infer(call.outputs); };
  op.tile = [](const Operator& op, const Call& call, const ascend::Chip& chip) {
    return GroupNormLaunch(op, call).Tile(chip);
  };
  return op;
}

std::optional<Chain> PlanGroupNorm(int64_t groups, bool channels_last, bool silu, double eps,
                                   const Call& call, const ascend::Chip& chip) {
  const Tensor &x = call.inputs[0], &weight = call.inputs[1], &bias = call.inputs[2];
  if (HasUnknownRank(x.shape) || call.outputs[0].dtype != x.dtype) return std::nullopt;
  int64_t channels = x.shape[channels_last ? x.shape.size() - 1 : 1];
  for (const Tensor* parameter : {&weight, &bias}) {
    if (parameter->Present() && channels == kUnknownSize) channels = parameter->shape[0];
  }
  if (channels < 1) return std::nullopt;
  const auto is_narrow = [&](const Tensor& t) { return !t.Present() || t.dtype == x.dtype; };
  const DType dtype = is_narrow(weight) && is_narrow(bias) ? x.dtype : kF32;
  const Variant variant{x.dtype, x.dtype, dtype};

  const int first = channels_last ? 1 : 2;
  const int64_t positions = TypicalSize(x.shape, first, first + x.shape.size() - 2);
  // Images come in small batches.
  const GroupNormProblem typical{std::max<int64_t>(x.shape[0], 1),
                                 channels,
                                 positions,
                                 groups,
                                 x.dtype,
                                 x.dtype,
                                 dtype,
                                 dtype,
                                 0,
                                 channels_last,
                                 silu};
  const auto parts_for = [&](KernelId kernel) {
    return int64_t{TileGroupNorm(kernel, typical, chip).segments};
  };
  int64_t parts = parts_for(KernelId::kGroupNorm);
  ChainBuilder::Numbers attributes{{"num_groups", groups},
                                   {"channels_last", channels_last},
                                   {"parts", parts},
                                   {"silu", silu},
                                   {"eps", eps}};
  ChainBuilder builder;
  builder.AddOperand("x", {0, x.dtype, {}, 0});
  builder.AddOperand("weight", {weight.Present() ? 1 : -1, dtype, {channels}, 1});
  builder.AddOperand("bias", {bias.Present() ? 2 : -1, dtype, {channels}, 0});
  if (parts > 1) {
    builder.AddStep("group_norm_partial", variant, attributes);
  } else {
    builder.AddOperand("placeholder", {-1, kF32, {1}, 0});
  }
  builder.AddStep("group_norm", variant, attributes);

  builder.StartBackward({"dy"});
  attributes["parts"] = parts = parts_for(KernelId::kGroupNormBackward);
  builder.AddStep("group_norm_backward_partial", variant, attributes);
  builder.AddStep("group_norm_backward", variant, attributes);
  const SumProblem sum{1, typical.samples * parts, channels, kF32, dtype};
  if (weight.Present()) AddUpParts(builder, "dweights", "dweight", sum, chip);
  if (bias.Present()) AddUpParts(builder, "dbiases", "dbias", sum, chip);
  return builder.Finish();
}

}  // namespace jumar::aclnn
