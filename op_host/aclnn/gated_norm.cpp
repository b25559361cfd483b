// The gated norm as single launches, and their chain. docs/reference/aclnn.md lists their
// attributes.
#include "op_host/aclnn/chain.h"
#include "op_host/tiling/planner.h"

namespace jumar::aclnn {
namespace {

bool IsGatedBackward(const Operator& op) { return op.outputs.size() > 1; }

// The native operator also has no begin_dim, no out_dtype, and the weight's shape.
Attributes NativeAttributes(const Operator& op, const Call& call) {
  const std::vector<int64_t>& flags = call.attributes.integers;
  Attributes native{{0, 0, flags.at(0), static_cast<int64_t>(DType::kAbsent), flags.at(1)},
                    call.attributes.reals};
  const Dims& line = call.inputs[op.inputs.size() - 1].shape;
  native.integers.insert(native.integers.end(), line.begin(), line.end());
  return native;
}

Call WithAttributes(const Call& call, const Attributes& attributes) {
  Call native(attributes);
  std::copy(std::begin(call.inputs), std::end(call.inputs), native.inputs);
  std::copy(std::begin(call.outputs), std::end(call.outputs), native.outputs);
  return native;
}

void InferGated(const Operator& op, Call& call) {
  const Attributes attributes = NativeAttributes(op, call);
  Call native = WithAttributes(call, attributes);
  FindOperator(op.name).infer(native);
  std::copy(std::begin(native.outputs), std::end(native.outputs), call.outputs);
  if (!IsGatedBackward(op)) return;
  Tensor& partials = call.outputs[2];
  partials.dtype = kF32;
  partials.shape = {ascend::kGatedNormParts};
  for (const int64_t size : native.outputs[2].shape) partials.shape.push_back(size);
}

ascend::Launch TileGated(const Operator& op, const Call& call, const ascend::Chip& chip) {
  const Attributes attributes = NativeAttributes(op, call);
  Call native = WithAttributes(call, attributes);
  Require(call.inputs[op.inputs.size() - 1].Elements() > 0, "the weight must not be empty");
  const bool empty = call.inputs[0].Elements() == 0;
  for (size_t k = 0; k + 1 < op.inputs.size() && empty; ++k) {
    native.inputs[k].shape = call.inputs[op.inputs.size() - 1].shape;
    native.inputs[k].SetDenseStrides();
  }
  ascend::Planner planner(chip, nullptr);
  FindOperator(op.name).run(native, planner);
  return empty ? Idle(planner.launches.at(0)) : planner.launches.at(0);
}

}  // namespace

Operator ImplementGatedNorm(Operator op) {
  for (const DType input : {kF32, kF16, kBf16}) {
    for (const DType weight : {input, kF32}) op.variants.push_back({input, input, weight});
  }
  op.infer = InferGated;
  op.tile = TileGated;
  return op;
}

std::optional<Chain> PlanGatedNorm(const Dims& line, ChainBuilder::Numbers attributes,
                                   const Call& call, const ascend::Chip& chip) {
  const DType dtype = call.inputs[0].dtype;
  const Tensor& weight = call.inputs[2];
  const int64_t width = KnownProduct(line, 0, line.size());
  if (call.inputs[1].dtype != dtype || call.outputs[0].dtype != dtype || width < 1)
    return std::nullopt;
  const DType weight_dtype = weight.dtype == dtype ? dtype : kF32;
  const Variant variant{dtype, dtype, weight_dtype};
  if (!weight.Present()) attributes["weight_offset"] = 0.0;
  ChainBuilder builder;
  builder.AddOperand("x", {0, dtype, {}, 0});
  builder.AddOperand("gate", {1, dtype, {}, 0});
  builder.AddOperand("weight",
                     {weight.Present() ? 2 : -1, weight_dtype, {line.begin(), line.end()}, 1});
  builder.AddStep("gated_rms_norm", variant, attributes);
  builder.StartBackward({"dy"});
  builder.AddStep("gated_rms_norm_backward", variant, attributes);
  if (weight.Present()) {
    AddUpParts(builder, "dweights", "dweight",
               {1, ascend::kGatedNormParts, width, kF32, weight_dtype}, chip);
  }
  return builder.Finish();
}

}  // namespace jumar::aclnn
