// The norms as single launches. Integers: how many trailing axes are normalised, for GELU its
// flavour, and for a backward operator `parts`. Reals: eps, for a forward operator.
#include "op_host/norm.h"

#include "op_host/aclnn/operators.h"

namespace jumar::aclnn {
namespace {

using ascend::Family;
using ascend::Stage;

// Which of the family's operators it is.
struct Form {
  bool gelu;
  bool backward;
  bool partial;

  int X() const { return backward; }
  int Partials() const { return backward ? 5 : 3; }
};

NormOptions OptionsOf(const Call& call, Form form) {
  const Attributes& attributes = call.attributes;
  const std::vector<int64_t>& integers = attributes.integers;
  const Dims& shape = call.inputs[form.X()].shape;
  Require(integers[0] >= 1 && integers[0] <= shape.size(), "axes must be from 1 to the rank of x");
  Activation activation = Activation::kNone;
  if (form.gelu) {
    Require(integers[1] == 0 || integers[1] == 1, "approximate must be 0 (erf) or 1 (tanh)");
    activation = integers[1] ? Activation::kGeluTanh : Activation::kGeluErf;
  }
  const float eps = attributes.reals.empty() ? 0 : static_cast<float>(attributes.reals[0]);
  Require(eps >= 0, "eps must not be negative");
  return {activation, Dims(shape.end() - integers[0], shape.end()), eps};
}

// Room for every layout that tiling may choose, so that the shape depends on the rows alone.
Dims PartialsShape(int64_t rows) {
  const int64_t shape[] = {rows <= 0 ? rows : rows + ascend::kMaxSegments,
                           ascend::kMomentFields * ascend::kLongTileRows};
  return Dims(shape, shape + 2);
}

void Infer(Call& call, Form form) {
  const NormOptions options = OptionsOf(call, form);
  const Tensor& x = call.inputs[form.X()];
  if (form.backward) CheckNormBackwardInputs(call.inputs, options);
  const Dims stats = CheckNormInputs(&x, options);
  const int64_t rows = KnownProduct(stats, 1, stats.size());
  for (Tensor& output : call.outputs) output.dtype = DType::kFloat32;
  if (form.partial) {
    call.outputs[0].shape = PartialsShape(rows);
    return;
  }
  call.outputs[0].dtype = x.dtype;
  call.outputs[0].shape = x.shape;
  call.outputs[1].shape = stats;
  if (!form.backward) return;
  Dims parts;
  parts.push_back(PartCount(rows, call.attributes.integers.back()));
  for (const int64_t size : call.inputs[2].shape) parts.push_back(size);
  call.outputs[1].shape = call.outputs[2].shape = parts;
}

ascend::Launch Tile(const Call& call, const ascend::Chip& chip, Form form) {
  NormProblem problem = FoldNorm(call.inputs + form.X(), OptionsOf(call, form));
  const bool empty = problem.rows == 0 || problem.width == 0;
  if (empty) problem.rows = problem.width = 1;
  problem.dy_pitch = problem.width;
  problem.want_stats = problem.want_dx = problem.want_dweight = problem.want_dbias = true;
  ascend::NormConstraints constraints{form.partial};
  if (form.backward) {
    constraints.part_rows = PartLength(problem.rows, call.attributes.integers.back());
  }
  const ascend::NormPlan plan =
      (form.backward ? ascend::TileNormBackward : ascend::TileNormForward)(problem, chip,
                                                                           constraints);
  if (plan.partial && !form.partial) {
    const Tensor& partials = call.inputs[form.Partials()];
    Require(partials.Present() && Compatible(partials.shape, PartialsShape(problem.rows)),
            "rows this long need `partials`, from the operator's Partial form");
  }
  const Family family = form.backward ? Family::kNormBackward : Family::kNormForward;
  const ascend::Launch launch = form.partial
                                    ? LaunchOf(family, Stage::kPartial, *plan.partial, chip)
                                    : LaunchOf(family, plan.stage, plan.main, chip);
  return empty ? Idle(launch) : launch;
}

Operator Signature(Form form) {
  constexpr DType kF32 = DType::kFloat32, kF16 = DType::kFloat16, kBf16 = DType::kBFloat16;
  const Port partials{"partials", Slot::kFloat32}, stats{"stats", Slot::kFloat32};
  Operator op{};
  op.dtypes = {{kF32, kF32}, {kF16, kF16}, {kBf16, kBf16}};
  op.attributes = {{"axes", Attribute::kInteger}};
  if (form.backward) op.inputs.push_back({"dy", Slot::kFirst});
  op.inputs.push_back({"x", Slot::kFirst});
  if (form.backward || !form.partial) {
    op.dtypes.insert(op.dtypes.end(), {{kF16, kF32}, {kBf16, kF32}});
    op.inputs.insert(op.inputs.end(), {{"weight", Slot::kSecond}, {"bias", Slot::kSecond}});
  }
  if (!form.backward && !form.partial) op.attributes.push_back({"eps", Attribute::kReal});
  if (form.gelu) op.attributes.push_back({"approximate", Attribute::kInteger});
  if (form.backward) {
    op.inputs.push_back(stats);
    op.attributes.push_back({"parts", Attribute::kInteger});
  }
  if (form.partial) {
    op.outputs = {partials};
    return op;
  }
  op.inputs.push_back({partials.name, partials.slot, true});
  op.outputs = {{"y", Slot::kFirst}, stats};
  if (form.backward) {
    op.outputs = {{"dx", Slot::kFirst}, {"dweights", Slot::kFloat32}, {"dbiases", Slot::kFloat32}};
  }
  return op;
}

template <bool kGelu, bool kBackward, bool kPartial>
const Operator& Norm() {
  static constexpr Form kForm{kGelu, kBackward, kPartial};
  static const Operator op = [] {
    Operator op = Signature(kForm);
    op.infer = [](Call& call) { Infer(call, kForm); };
    op.tile = [](const Call& call, const ascend::Chip& chip) { return Tile(call, chip, kForm); };
    return op;
  }();
  return op;
}

}  // namespace

const Operator& LayerNorm() { return Norm<false, false, false>(); }
const Operator& LayerNormPartial() { return Norm<false, false, true>(); }
const Operator& LayerNormBackward() { return Norm<false, true, false>(); }
const Operator& LayerNormBackwardPartial() { return Norm<false, true, true>(); }
const Operator& LayerNormGelu() { return Norm<true, false, false>(); }
const Operator& LayerNormGeluBackward() { return Norm<true, true, false>(); }
const Operator& LayerNormGeluBackwardPartial() { return Norm<true, true, true>(); }

}  // namespace jumar::aclnn
