// Each of these norm operators is one launch. docs/reference/aclnn.md lists their tensors and
// attributes.
#include "op_host/generated/aclnn.h"
#include "op_host/operators/adaptive_norm.h"

namespace jumar::aclnn {
namespace {

using ascend::Stage;

// Parameters are float32 unless all tensors have one type. x is no wider than the residual stream.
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

// The scale and the shift are in the stream's slot, and have the type of x, or float32.
std::vector<Variant> AdaptiveVariants() {
  std::vector<Variant> variants = Variants();
  for (const DType half : {kF16, kBf16}) variants.push_back({half, half, half, kF32});
  return variants;
}

// The shape has room for every layout that tiling may choose, so it depends on the rows alone.
Dims PartialsShape(int64_t rows) {
  return {rows <= 0 ? rows : rows + ascend::kMaxSegments,
          ascend::kGradientSumFields * ascend::kLongTileRows};
}

class NormCall {
 public:
  NormCall(const Operator& op, const Call& call)
      : op_(op),
        call_(call),
        backward_(Takes("dy")),
        adds_(Takes("residual") || Takes("dsum")),
        partial_(IndexOf(op.outputs, "partials") >= 0),
        in_{Input("x"), Input(backward_ ? "dsum" : "residual"), Input("weight"), Input("bias")},
        modulation_{Input("scale"), Input(backward_ ? "scale" : "shift")} {
    AttributeReader read(call.attributes);
    const Dims& shape = in_.x.shape;
    options_.first_axis = AxisIndex(read.Integer(), shape, "begin_dim is out of range");
    const int64_t axes = read.Integer();
    Require(axes >= 1 && axes <= shape.size() - options_.first_axis,
            "axes must be from 1 to the number that x has from begin_dim on");
    const int64_t* first = shape.begin() + options_.first_axis;
    options_.normalized_shape.Assign(first, first + axes);
    options_.centred = Takes("bias");
    if (IndexOf(op.attributes, "approximate") >= 0) options_.activation = GeluOf(read.Integer());
    options_.weight_offset = static_cast<float>(read.Real());
    if (backward_) {
      parts_ = read.Integer();
      return;
    }
    options_.eps = static_cast<float>(read.Real());
    Require(options_.eps >= 0, "eps must not be negative");
    options_.round_before_weight = read.Integer();
    options_.out_dtype = read.FloatingDType();
    options_.sum_dtype = (adds_ ? in_.residual : in_.x).dtype;
  }

  void Infer(Tensor* outputs) const {
    const auto set = [&](DType dtype, const Dims& shape) {
      outputs->dtype = dtype;
      outputs++->shape = shape;
    };
    const Dims& shape = in_.x.shape;
    if (IsAdaptive()) modulation_.Check(shape, options_);
    if (!backward_) {
      set(options_.out_dtype, shape);
      if (adds_) set(options_.sum_dtype, shape);
      return set(kF32, CheckNormInputs(in_, options_));
    }
    CheckNormBackwardInputs(in_, Input("dy"), Input("stats"), options_);
    if (partial_) return set(kF32, PartialsShape(Rows()));
    Dims sums{ParameterSums()};
    for (const int64_t size : in_.weight.shape) sums.push_back(size);
    set(in_.x.dtype, shape);
    set(kF32, sums);
    if (options_.centred) set(kF32, sums);
    if (!IsAdaptive()) return;
    const int64_t rows = SampleRows();
    sums = {rows == 1 ? 1 : PartCount(rows, parts_)};
    for (const int64_t size : modulation_.Sizes()) sums.push_back(size);
    set(kF32, sums);
    set(kF32, sums);
  }

  ascend::Launch Tile(const ascend::Chip& chip) const {
    NormProblem problem = FoldNorm(in_, Input("dy"), options_);
    // Columns need no partial sums, but a graph with dynamic shapes cannot know that it has them.
    const bool idle = in_.x.Elements() == 0 || (partial_ && problem.inner != 1);
    if (IsAdaptive()) modulation_.Fold(problem, in_.x.shape, options_);
    if (idle) {
      problem.rows = problem.width = problem.inner = 1;
      problem.sample_rows = IsAdaptive();
    }
    problem.want_stats = true;
    problem.want_sum = adds_;
    const ascend::Launch launch =
        backward_ ? TileBackward(problem, chip) : TileForward(problem, chip);
    return idle ? Idle(launch) : launch;
  }

 private:
  bool Takes(std::string_view input) const { return IndexOf(op_.inputs, input) >= 0; }

  const Tensor& Input(std::string_view name) const {
    return Takes(name) ? call_.inputs[IndexOf(op_.inputs, name)] : kNoTensor;
  }

  int64_t Rows() const { return KnownProduct(in_.x.shape, 0, options_.first_axis); }

  bool IsAdaptive() const { return Takes("scale"); }

  int64_t SampleRows() const {
    return KnownProduct(in_.x.shape, modulation_.SampleAxes(in_.x.shape, options_),
                        options_.first_axis);
  }

  int64_t ParameterSums() const {
    const Dims& shape = in_.x.shape;
    // Each sample's rows are cut into the parts, unless each token has its own scale.
    if (IsAdaptive() && SampleRows() != 1) {
      if (Rows() == kUnknownSize) return kUnknownSize;
      return Rows() == 0 ? 0 : Rows() / SampleRows() * PartCount(SampleRows(), parts_);
    }
    const int64_t rows = Rows(), inner = KnownProduct(shape, options_.EndAxis(), shape.size());
    const int64_t width = KnownProduct(shape, options_.first_axis, options_.EndAxis());
    const int64_t along_rows = PartCount(rows, parts_);
    if (inner == 1) return along_rows;
    if (rows == kUnknownSize || width == kUnknownSize || inner == kUnknownSize) return kUnknownSize;
    return rows * inner == 0 ? 0 : rows * CeilDiv(inner, ascend::PanelColumns(rows, width, inner));
  }

  ascend::Launch TileForward(const NormProblem& problem, const ascend::Chip& chip) const {
    const ascend::NormPlan plan = TileNormForward(problem, chip, {1});
    if (IsAdaptive()) return LaunchOf(KernelId::kAdaptiveNorm, 0, plan.main, chip);
    return LaunchOf(KernelId::kNorm, ForwardVariant(plan), plan.main, chip);
  }

  ascend::Launch TileBackward(NormProblem problem, const ascend::Chip& chip) const {
    problem.want_dx = problem.want_dweight = true;
    problem.want_dbias = options_.centred;
    problem.want_dscale = problem.want_dshift = IsAdaptive();
    const KernelId kernel =
        IsAdaptive() ? KernelId::kAdaptiveNormBackward : KernelId::kNormBackward;
    const int64_t rows = problem.sample_rows > 1 ? problem.sample_rows : problem.rows;
    const ascend::NormPlan plan =
        TileNormBackward(problem, chip, {partial_ ? 2 : 0, PartLength(rows, parts_)});
    if (partial_) return LaunchOf(kernel, Stage::kPartial, *plan.partial, chip);
    const Tensor& partials = Input("partials");
    Require(!plan.partial ||
                (partials.Present() && Compatible(partials.shape, PartialsShape(problem.rows))),
            "rows this long need `partials`, from the operator's Partial form");
    return LaunchOf(kernel, plan.stage, plan.main, chip);
  }

  const Operator& op_;
  const Call& call_;
  bool backward_;
  bool adds_;
  bool partial_;
  int64_t parts_ = 0;
  NormInputs in_;
  Modulation modulation_;
  NormOptions options_{};
};

}  // namespace

Operator ImplementNorm(Operator op) {
  op.variants = Variants();
  op.infer = [](const Operator& op, Call& call) { NormCall(op, call).Infer(call.outputs); };
  op.tile = [](const Operator& op, const Call& call, const ascend::Chip& chip) {
    return NormCall(op, call).Tile(chip);
  };
  return op;
}

Operator ImplementAdaptiveNorm(Operator signature) {
  Operator op = ImplementNorm(std::move(signature));
  op.variants = AdaptiveVariants();
  return op;
}

}  // namespace jumar::aclnn
