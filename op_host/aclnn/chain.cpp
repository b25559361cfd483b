#include "op_host/aclnn/chain.h"

namespace jumar::aclnn {

void ChainBuilder::AddOperand(const std::string& name, const Chain::Operand& operand) {
  chain_.operands.push_back(operand);
  operands_.push_back(name);
  Name(name);
}

void ChainBuilder::AddStep(const std::string& name, const Variant& variant,
                           const Numbers& attributes) {
  const Operator& op = FindAclnnOperator(name);
  Chain::Step step{op.name, {}, {}, {}};
  // MindSpore cannot leave out an optional input.
  for (const Port& port : op.inputs) {
    step.inputs.push_back(
        values_.at(port.optional && !values_.count(port.name) ? "placeholder" : port.name));
  }
  for (const Attribute& attribute : op.attributes) {
    step.attributes.push_back(attribute.kind == Attribute::kDType
                                  ? int64_t{RowOf(DTypeIn(variant, Slot::kResult)).acl}
                                  : attributes.at(attribute.name));
  }
  last_step_start_ = count_;
  for (const Port& port : op.outputs) {
    step.outputs.push_back(DTypeIn(variant, port.slot));
    Name(port.name);
  }
  (backward_ ? chain_.backward : chain_.forward).push_back(step);
}

void ChainBuilder::StartBackward(const std::vector<std::string>& gradients_of_results) {
  backward_ = true;
  // A bprop sees nothing between the operands and the last step's outputs.
  const int dropped = last_step_start_ - static_cast<int>(operands_.size());
  for (auto& [name, place] : values_) place -= place >= last_step_start_ ? dropped : 0;
  count_ -= dropped;
  for (const std::string& gradient : gradients_of_results) Name(gradient);
  Name("placeholder");
}

void ChainBuilder::Alias(const std::string& name, const std::string& existing) {
  values_[name] = values_.at(existing);
}

Chain ChainBuilder::Finish() {
  for (size_t k = 0; k < operands_.size() && backward_; ++k) {
    const auto gradient = values_.find("d" + operands_[k]);
    chain_.gradients.push_back(gradient == values_.end() ? -1 : gradient->second);
  }
  return chain_;
}

int64_t TypicalSize(const Dims& shape, int first, int last) {
  constexpr int64_t kTypicalSize = 1 << 14;
  const int64_t size = KnownProduct(shape, first, std::min(last, shape.size()));
  return size < 0 ? kTypicalSize : std::max<int64_t>(size, 1);
}

Chain PlanOneLaunch(const std::string& name, const Call& call) {
  const Operator& op = FindAclnnOperator(name);
  ChainBuilder builder;
  const DType input = call.inputs[0].dtype, result = call.outputs[0].dtype;
  Variant variant{input, result};
  for (int k = 0; k < static_cast<int>(op.inputs.size()); ++k) {
    const Slot slot = op.inputs[k].slot;
    DType dtype = call.inputs[k].dtype;
    if (slot == Slot::kParameter && dtype != input) dtype = kF32;
    variant[static_cast<size_t>(slot)] = dtype;
    builder.AddOperand(op.inputs[k].name, {k, dtype, {}, 0});
  }
  AttributeReader read(call.attributes);
  ChainBuilder::Numbers attributes;
  for (const auto& [attribute, kind] : op.attributes) {
    attributes[attribute] = kind == Attribute::kReal   ? Chain::Number(read.Real())
                            : kind == Attribute::kFlag ? Chain::Number(read.Integer() != 0)
                                                       : Chain::Number(read.Integer());
  }
  builder.AddStep(name, variant, attributes);
  builder.StartBackward({std::string("d") + op.outputs[0].name});
  // A backward operator that reads a result of the caller's dtype has all its tensors in that.
  if (op.outputs[0].slot == Slot::kResult) variant[0] = result;
  builder.AddStep(name + "_backward", variant, attributes);
  return builder.Finish();
}

}  // namespace jumar::aclnn
