// A norm's chain has one forward operator, and several that give its gradients.
#include "op_host/aclnn/chain.h"
#include "op_host/operators/adaptive_norm.h"

namespace jumar::aclnn {
namespace {

// The residual and the parameters may be widened, which changes no value.
bool Holds(DType wide, const Tensor& tensor) {
  return !tensor.Present() || wide == kF32 || wide == tensor.dtype;
}

std::optional<Variant> VariantFor(const Operator& op, const Call& call) {
  const Tensor *in = call.inputs, *out = call.outputs;
  const DType stream = (out[1].Present() ? out[1] : in[0]).dtype;
  for (const Variant& variant : op.variants) {
    const DType parameters = DTypeIn(variant, Slot::kParameter);
    if (variant == Variant{in[0].dtype, out[0].dtype, parameters, stream} && Holds(stream, in[1]) &&
        Holds(parameters, in[2]) && Holds(parameters, in[3])) {
      return variant;
    }
  }
  return std::nullopt;
}

// Unknown sizes are assumed to make long rows, whose chain serves every other shape too.
NormProblem TypicalGradient(const NormChainOptions& options, int64_t begin_dim, const Dims& shape,
                            const Variant& variant) {
  NormProblem problem{};
  problem.rows = TypicalSize(shape);
  problem.width = TypicalSize(options.normalized_shape);
  problem.inner = 1;
  if (!HasUnknownRank(shape)) {
    const int first = AxisIndex(begin_dim, shape, "begin_dim is out of range");
    const int end = std::min(first + options.normalized_shape.size(), shape.size());
    problem.rows = TypicalSize(shape, 0, first);
    problem.inner = std::max<int64_t>(KnownProduct(shape, end, shape.size()), 1);
  }
  problem.dtype = problem.sum_dtype = DTypeIn(variant, Slot::kStream);
  problem.residual_dtype = options.returns_sum ? problem.dtype : DType::kAbsent;
  problem.out_dtype = DTypeIn(variant, Slot::kResult);
  problem.weight_dtype = DTypeIn(variant, Slot::kParameter);
  problem.bias_dtype = options.centred ? problem.weight_dtype : DType::kAbsent;
  if (options.approximate) problem.activation = GeluOf(*options.approximate);
  problem.centred = problem.want_dbias = options.centred;
  problem.want_dx = problem.want_dweight = true;
  return problem;
}

// Ones stand in for an absent weight, and zeros for an absent bias. The weight is the call's tensor
// `first`. Returns false if a constant's size is not known.
bool AddParameters(ChainBuilder& builder, const NormChainOptions& options, const Call& call,
                   int first, DType dtype) {
  const Dims& line = options.normalized_shape;
  for (int k = 0; k <= options.centred; ++k) {
    const bool present = call.inputs[first + k].Present();
    if (!present && KnownProduct(line, 0, line.size()) == kUnknownSize) return false;
    builder.AddOperand(k ? "bias" : "weight",
                       {present ? first + k : -1, dtype, {line.begin(), line.end()}, 1.0 - k});
  }
  return true;
}

ChainBuilder::Numbers AttributesOf(const NormChainOptions& options, int64_t begin_dim,
                                   const Tensor& weight, int64_t parts) {
  return {{"begin_dim", begin_dim},
          {"axes", int64_t{options.normalized_shape.size()}},
          {"approximate", options.approximate.value_or(0)},
          {"weight_offset", weight.Present() ? options.weight_offset : 0.0},
          {"eps", options.eps},
          {"round_before_weight", options.round_before_weight},
          {"parts", parts}};
}

}  // namespace

std::optional<Chain> PlanNorm(const std::string& name, const NormChainOptions& options,
                              const Call& call, const ascend::Chip& chip) {
  const std::string plain = options.returns_sum ? name.substr(sizeof "add_" - 1) : name;
  const bool adds = call.inputs[1].Present();
  const std::optional<Variant> variant = VariantFor(FindAclnnOperator(plain), call);
  if (!variant) return std::nullopt;
  const DType parameter_dtype = DTypeIn(*variant, Slot::kParameter);
  const Dims& line = options.normalized_shape;

  ChainBuilder builder;
  builder.AddOperand("x", {0, call.inputs[0].dtype, {}, 0});
  if (adds) builder.AddOperand("residual", {1, DTypeIn(*variant, Slot::kStream), {}, 0});
  if (!AddParameters(builder, options, call, 2, parameter_dtype)) return std::nullopt;

  const int64_t begin_dim = options.begin_dim.value_or(-line.size());
  const NormProblem gradient = TypicalGradient(options, begin_dim, call.inputs[0].shape, *variant);
  const ascend::NormPlan plan = TileNormBackward(gradient, chip);
  const int64_t parts = ParameterSums(plan.stage, plan.main.grid);
  const ChainBuilder::Numbers attributes = AttributesOf(options, begin_dim, call.inputs[2], parts);
  builder.AddStep((adds ? "add_" : "") + plain, *variant, attributes);

  builder.StartBackward(options.returns_sum ? std::vector<std::string>{"dy", "dsum"}
                                            : std::vector<std::string>{"dy"});
  if (adds) builder.Alias("x", "sum");
  if (plan.partial) builder.AddStep(plain + "_backward_partial", *variant, attributes);
  builder.AddStep(name + "_backward", *variant, attributes);
  builder.Alias("dresidual", "dx");
  for (int k = 0; k <= options.centred; ++k) {
    if (!call.inputs[2 + k].Present()) continue;
    AddUpParts(builder, k ? "dbiases" : "dweights", k ? "dbias" : "dweight",
               {1, parts, gradient.width, kF32, parameter_dtype}, chip);
  }
  return builder.Finish();
}

std::optional<Chain> PlanAdaptiveNorm(const std::string& name, const NormChainOptions& options,
                                      const Call& call, const ascend::Chip& chip) {
  const int scale = 2 + options.centred;
  const Tensor *in = call.inputs, &bias = options.centred ? in[2] : kNoTensor;
  const Modulation modulation{in[scale], in[scale + 1]};
  const Dims &shape = in[0].shape, &sizes = modulation.Sizes(), &line = options.normalized_shape;
  const std::vector<Variant>& variants = FindAclnnOperator(name).variants;
  const auto variant = std::find_if(variants.begin(), variants.end(), [&](const Variant& v) {
    const DType parameters = DTypeIn(v, Slot::kParameter), stream = DTypeIn(v, Slot::kStream);
    return v[0] == in[0].dtype && v[1] == call.outputs[0].dtype && Holds(parameters, in[1]) &&
           Holds(parameters, bias) && Holds(stream, in[scale]) && Holds(stream, in[scale + 1]);
  });
  if (variant == variants.end() || HasUnknownRank(shape) || HasUnknownRank(sizes))
    return std::nullopt;
  const DType parameter_dtype = DTypeIn(*variant, Slot::kParameter);
  const DType scale_dtype = DTypeIn(*variant, Slot::kStream);

  ChainBuilder builder;
  builder.AddOperand("x", {0, in[0].dtype, {}, 0});
  if (!AddParameters(builder, options, call, 1, parameter_dtype)) return std::nullopt;
  for (int k = 0; k < 2; ++k) {
    const bool present = in[scale + k].Present();
    if (!present && KnownProduct(sizes, 0, sizes.size()) == kUnknownSize) return std::nullopt;
    builder.AddOperand(k ? "shift" : "scale",
                       {present ? scale + k : -1, scale_dtype, {sizes.begin(), sizes.end()}, 0});
  }
  // The two backward operators give both gradients the scale's shape.
  if (modulation.shift.Present() && modulation.shift.shape.size() != sizes.size())
    return std::nullopt;

  NormOptions axes{};
  axes.first_axis = shape.size() - line.size();
  const int sample_axes = modulation.SampleAxes(shape, axes);
  const int64_t samples = TypicalSize(shape, 0, sample_axes);
  NormProblem gradient = TypicalGradient(options, -line.size(), shape, *variant);
  gradient.dtype = gradient.sum_dtype = in[0].dtype;
  gradient.scale_dtype = gradient.shift_dtype = scale_dtype;
  gradient.sample_rows = TypicalSize(shape, sample_axes, axes.first_axis);
  gradient.rows = samples * gradient.sample_rows;
  gradient.want_dscale = gradient.want_dshift = true;
  const int64_t parts = TileNormBackward(gradient, chip).main.grid.row_parts;
  const bool per_token = gradient.sample_rows == 1;
  const ascend::NormPlan plan = TileNormBackward(
      gradient, chip, {0, PartLength(per_token ? gradient.rows : gradient.sample_rows, parts)});
  const ChainBuilder::Numbers attributes = AttributesOf(options, -line.size(), in[1], parts);
  builder.AddStep(name, *variant, attributes);

  builder.StartBackward({"dy"});
  if (plan.partial) builder.AddStep(name + "_backward_partial", *variant, attributes);
  builder.AddStep(name + "_backward", *variant, attributes);
  const SumProblem of_parameter{1, ParameterSums(plan.stage, plan.main.grid), gradient.width, kF32,
                                parameter_dtype};
  const SumProblem of_sample{1, per_token ? 1 : parts, samples * gradient.width, kF32, scale_dtype};
  if (in[1].Present()) AddUpParts(builder, "dweights", "dweight", of_parameter, chip);
  if (bias.Present()) AddUpParts(builder, "dbiases", "dbias", of_parameter, chip);
  if (modulation.scale.Present()) AddUpParts(builder, "dscales", "dscale", of_sample, chip);
  if (modulation.shift.Present()) AddUpParts(builder, "dshifts", "dshift", of_sample, chip);
  return builder.Finish();
}

}  // namespace jumar::aclnn
