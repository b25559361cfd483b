// The norms as single launches. Signature lists their tensors and attributes.
#include "op_host/operators/norm.h"

#include <string_view>

#include "op_host/aclnn/operators.h"

namespace jumar::aclnn {
namespace {

using ascend::Family;
using ascend::Stage;

// Which of the family's operators it is: a set of these.
enum Trait : unsigned { kCentred = 1, kGelu = 2, kAdd = 4, kBackward = 8, kPartial = 16 };

// The parameters are float32 unless every tensor has one type, and x is no wider than the stream.
std::vector<Variant> Variants() {
  std::vector<Variant> variants{{kF32, kF32, kF32, kF32}};
  for (const DType half : {kF16, kBf16}) {
    variants.push_back({half, half, half, half});
    variants.push_back({kF32, half, kF32, kF32});
    for (const DType result : {half, kF32}) {
      for (const DType stream : {half, kF32}) variants.push_back({half, result, kF32, stream});
    }
  }
  return variants;
}

Operator Signature(unsigned traits) {
  const bool backward = traits & kBackward, add = traits & kAdd, centred = traits & kCentred;
  const Port partials{"partials", Slot::kFloat32}, stats{"stats", Slot::kFloat32};
  Operator op{};
  op.variants = Variants();
  if (backward) op.inputs.push_back({"dy", Slot::kResult});
  if (backward && add) op.inputs.push_back({"dsum", Slot::kStream});
  op.inputs.push_back({"x", backward ? Slot::kStream : Slot::kInput});
  if (!backward && add) op.inputs.push_back({"residual", Slot::kStream});
  op.inputs.push_back({"weight", Slot::kParameter});
  if (centred) op.inputs.push_back({"bias", Slot::kParameter});
  op.attributes = {{"begin_dim", Attribute::kInteger}, {"axes", Attribute::kInteger}};
  if (traits & kGelu) op.attributes.push_back({"approximate", Attribute::kInteger});
  op.attributes.push_back({"weight_offset", Attribute::kReal});
  if (!backward) {
    op.attributes.push_back({"eps", Attribute::kReal});
    op.attributes.push_back({"round_before_weight", Attribute::kFlag});
    op.attributes.push_back({"dtype", Attribute::kDType});
    op.outputs = {{"y", Slot::kResult}, stats};
    if (add) op.outputs.insert(op.outputs.begin() + 1, {"sum", Slot::kStream});
    return op;
  }
  op.inputs.push_back(stats);
  op.attributes.push_back({"parts", Attribute::kInteger});
  op.outputs = {partials};
  if (traits & kPartial) return op;
  op.inputs.push_back({partials.name, partials.slot, true});
  op.outputs = {{"dx", Slot::kStream}, {"dweights", Slot::kFloat32}};
  if (centred) op.outputs.push_back({"dbiases", Slot::kFloat32});
  return op;
}

// Room for every layout that tiling may choose, so that the shape depends on the rows alone.
Dims PartialsShape(int64_t rows) {
  const int64_t shape[] = {rows <= 0 ? rows : rows + ascend::kMaxSegments,
                           ascend::kGradientSumFields * ascend::kLongTileRows};
  return Dims(shape, shape + 2);
}

class NormCall {
 public:
  NormCall(const Operator& op, unsigned traits, const Call& call)
      : op_(op),
        traits_(traits),
        call_(call),
        in_{Input("x"), Input(traits & kBackward ? "dsum" : "residual"), Input("weight"),
            Input("bias")} {
    const auto& [integers, reals] = call.attributes;
    const Dims& shape = in_.x.shape;
    options_.first_axis = AxisIndex(integers[0], shape, "begin_dim is out of range");
    Require(integers[1] >= 1 && integers[1] <= shape.size() - options_.first_axis,
            "axes must be from 1 to the number that x has from begin_dim on");
    const int64_t* first = shape.begin() + options_.first_axis;
    options_.normalized_shape.Assign(first, first + integers[1]);
    options_.centred = traits & kCentred;
    options_.activation = traits & kGelu ? GeluFlavour(integers[2]) : Activation::kNone;
    options_.weight_offset = static_cast<float>(reals[0]);
    if (traits & kBackward) return;
    options_.eps = static_cast<float>(reals[1]);
    Require(options_.eps >= 0, "eps must not be negative");
    options_.round_before_weight = integers[integers.size() - 2];
    options_.out_dtype = static_cast<DType>(integers.back());
    options_.sum_dtype = (traits & kAdd ? in_.residual : in_.x).dtype;
  }

  void Infer(Tensor* outputs) const {
    const auto set = [&](DType dtype, const Dims& shape) {
      outputs->dtype = dtype;
      outputs++->shape = shape;
    };
    const Dims& shape = in_.x.shape;
    if (!(traits_ & kBackward)) {
      set(options_.out_dtype, shape);
      if (traits_ & kAdd) set(options_.sum_dtype, shape);
      return set(kF32, CheckNormInputs(in_, options_));
    }
    CheckNormBackwardInputs(in_, Input("dy"), Input("stats"), options_);
    if (traits_ & kPartial) return set(kF32, PartialsShape(Rows()));
    Dims sums;
    sums.push_back(ParameterSums());
    for (const int64_t size : in_.weight.shape) sums.push_back(size);
    set(in_.x.dtype, shape);
    set(kF32, sums);
    if (traits_ & kCentred) set(kF32, sums);
  }

  ascend::Launch Tile(const ascend::Chip& chip) const {
    NormProblem problem = FoldNorm(in_, Input("dy"), options_);
    const bool partial = traits_ & kPartial;
    // Columns need no partial sums, but a graph with dynamic shapes cannot know that it has them.
    const bool idle = in_.x.Elements() == 0 || (partial && problem.inner != 1);
    if (idle) problem.rows = problem.width = problem.inner = 1;
    problem.want_stats = true;
    problem.want_sum = traits_ & kAdd;
    const ascend::Launch launch =
        traits_ & kBackward ? TileBackward(problem, chip) : TileForward(problem, chip);
    return idle ? Idle(launch) : launch;
  }

 private:
  const Tensor& Input(std::string_view name) const {
    for (size_t index = 0; index < op_.inputs.size(); ++index) {
      if (name == op_.inputs[index].name) return call_.inputs[index];
    }
    return kNoTensor;
  }

  int64_t Parts() const { return call_.attributes.integers.back(); }
  int64_t Rows() const { return KnownProduct(in_.x.shape, 0, options_.first_axis); }

  int64_t ParameterSums() const {
    const Dims& shape = in_.x.shape;
    const int64_t rows = Rows(), inner = KnownProduct(shape, options_.EndAxis(), shape.size());
    const int64_t width = KnownProduct(shape, options_.first_axis, options_.EndAxis());
    const int64_t along_rows = PartCount(rows, Parts());
    if (inner == 1) return along_rows;
    if (rows == kUnknownSize || width == kUnknownSize || inner == kUnknownSize) return kUnknownSize;
    return rows * inner == 0 ? 0 : rows * CeilDiv(inner, ascend::PanelColumns(rows, width, inner));
  }

  ascend::Launch TileForward(const NormProblem& problem, const ascend::Chip& chip) const {
    const ascend::NormPlan plan = TileNormForward(problem, chip, {1});
    return LaunchOf(Family::kNormForward, plan.stage, plan.main, chip);
  }

  ascend::Launch TileBackward(NormProblem problem, const ascend::Chip& chip) const {
    const bool partial = traits_ & kPartial;
    problem.want_dx = problem.want_dweight = true;
    problem.want_dbias = traits_ & kCentred;
    const ascend::NormPlan plan =
        TileNormBackward(problem, chip, {partial ? 2 : 0, PartLength(problem.rows, Parts())});
    if (partial) return LaunchOf(Family::kNormBackward, Stage::kPartial, *plan.partial, chip);
    const Tensor& partials = Input("partials");
    Require(!plan.partial ||
                (partials.Present() && Compatible(partials.shape, PartialsShape(problem.rows))),
            "rows this long need `partials`, from the operator's Partial form");
    return LaunchOf(Family::kNormBackward, plan.stage, plan.main, chip);
  }

  const Operator& op_;
  unsigned traits_;
  const Call& call_;
  NormInputs in_;
  NormOptions options_{};
};

template <unsigned kTraits>
const Operator& Norm() {
  static const Operator op = [] {
    Operator op = Signature(kTraits);
    op.infer = [](Call& call) { NormCall(Norm<kTraits>(), kTraits, call).Infer(call.outputs); };
    op.tile = [](const Call& call, const ascend::Chip& chip) {
      return NormCall(Norm<kTraits>(), kTraits, call).Tile(chip);
    };
    return op;
  }();
  return op;
}

}  // namespace

const Operator& LayerNorm() { return Norm<kCentred>(); }
const Operator& LayerNormBackward() { return Norm<kCentred | kBackward>(); }
const Operator& LayerNormBackwardPartial() { return Norm<kCentred | kBackward | kPartial>(); }
const Operator& LayerNormGelu() { return Norm<kCentred | kGelu>(); }
const Operator& LayerNormGeluBackward() { return Norm<kCentred | kGelu | kBackward>(); }
const Operator& LayerNormGeluBackwardPartial() {
  return Norm<kCentred | kGelu | kBackward | kPartial>();
}
const Operator& RmsNorm() { return Norm<0>(); }
const Operator& RmsNormBackward() { return Norm<kBackward>(); }
const Operator& RmsNormBackwardPartial() { return Norm<kBackward | kPartial>(); }
const Operator& AddLayerNorm() { return Norm<kAdd | kCentred>(); }
const Operator& AddLayerNormBackward() { return Norm<kAdd | kCentred | kBackward>(); }
const Operator& AddLayerNormGelu() { return Norm<kAdd | kCentred | kGelu>(); }
const Operator& AddRmsNorm() { return Norm<kAdd>(); }
const Operator& AddRmsNormBackward() { return Norm<kAdd | kBackward>(); }

}  // namespace jumar::aclnn
