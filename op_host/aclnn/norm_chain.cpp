// A norm's chain has one forward operator, and several that give its gradients.
#include "op_host/aclnn/chain.h"
#include "op_host/operators/norm.h"

namespace jumar::aclnn {
namespace {

// The residual and the parameters may be widened, which changes no value.
std::optional<Variant> VariantFor(const Operator& op, const Call& call) {
  const Tensor *in = call.inputs, *out = call.outputs;
  const DType stream = (out[1].Present() ? out[1] : in[0]).dtype;
  const auto holds = [](DType wide, const Tensor& tensor) {
    return !tensor.Present() || wide == kF32 || wide == tensor.dtype;
  };
  for (const Variant& variant : op.variants) {
    const DType parameters = DTypeIn(variant, Slot::kParameter);
    if (variant == Variant{in[0].dtype, out[0].dtype, parameters, stream} && holds(stream, in[1]) &&
        holds(parameters, in[2]) && holds(parameters, in[3])) {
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
  // Ones stand in for an absent weight, and zeros for an absent bias.
  const char* const kParameters[] = {"weight", "bias"};
  for (int k = 0; k <= options.centred; ++k) {
    const bool present = call.inputs[2 + k].Present();
    if (!present && KnownProduct(line, 0, line.size()) == kUnknownSize) return std::nullopt;
    builder.AddOperand(
        kParameters[k],
        {present ? 2 + k : -1, parameter_dtype, {line.begin(), line.end()}, 1.0 - k});
  }

  const int64_t begin_dim = options.begin_dim.value_or(-line.size());
  const NormProblem gradient = TypicalGradient(options, begin_dim, call.inputs[0].shape, *variant);
  const ascend::NormPlan plan = TileNormBackward(gradient, chip);
  const int64_t parts = ParameterSums(plan.stage, plan.main.grid);
  const ChainBuilder::Numbers attributes{
      {"begin_dim", begin_dim},
      {"axes", int64_t{line.size()}},
      {"approximate", options.approximate.value_or(0)},
      {"weight_offset", call.inputs[2].Present() ? options.weight_offset : 0.0},
      {"eps", options.eps},
      {"round_before_weight", options.round_before_weight},
      {"parts", parts}};
  builder.AddStep((adds ? "add_" : "") + plain, *variant, attributes);

  builder.StartBackward(options.returns_sum ? std::vector<std::string>{"dy", "dsum"}
                                            : std::vector<std::string>{"dy"});
  if (adds) builder.Alias("x", "sum");
  if (plan.partial) builder.AddStep(plain + "_backward_partial", *variant, attributes);
  builder.AddStep(name + "_backward", *variant, attributes);
  builder.Alias("dresidual", "dx");
  for (int k = 0; k <= options.centred; ++k) {
    if (!call.inputs[2 + k].Present()) continue;
    builder.Alias("x", k ? "dbiases" : "dweights");
    AddSum(builder, {1, parts, gradient.width, kF32, parameter_dtype}, {0, 0}, false, chip);
    builder.Alias(std::string("d") + kParameters[k], "y");
  }
  return builder.Finish();
}

}  // namespace jumar::aclnn
