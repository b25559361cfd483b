// A Chain expresses a native operator as aclnn operators, which MindSpore runs on Ascend.
//
// Any chain is right for any size. Where a graph's sizes are not known, it is chosen for typical
// ones.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "op_host/generated/aclnn.h"

namespace jumar::aclnn {

// The steps read and add to one list of values. It holds, in this order: the operands, the forward
// steps' outputs, the gradients of the operator's results, a placeholder for absent inputs, and the
// backward steps' outputs.
struct Chain {
  // An operand is a tensor of the call, converted to `dtype`, or a constant for an absent one.
  struct Operand {
    int tensor;  // It is -1 for a constant.
    DType dtype;
    Shape shape;
    double fill;
  };

  using Number = std::variant<bool, int64_t, double>;

  struct Step {
    const char* op;
    std::vector<int> inputs;
    std::vector<Number> attributes;
    std::vector<DType> outputs;
  };

  std::vector<Operand> operands;
  std::vector<Step> forward;
  Shape squeezed;  // The result loses these axes of size 1.
  // These are empty if the operator has no backward kernel. Of the forward steps' outputs, they are
  // given only the last one's.
  std::vector<Step> backward;
  std::vector<int> gradients;  // Each operand's gradient is this value, or -1 if it has none.
};

// Takes a call whose tensors have their dtypes, and whose inputs have shapes. Returns nothing if
// the aclnn operators do not cover it. generated/aclnn.cpp passes it on to the operator's family.
std::optional<Chain> PlanChain(std::string_view op, const Call&, const ascend::Chip&);

// Connects steps by the names of their ports.
class ChainBuilder {
 public:
  using Numbers = std::map<std::string, Chain::Number>;

  void AddOperand(const std::string& name, const Chain::Operand&);
  // The operator takes the attributes that it declares. A kDType one follows from the variant.
  void AddStep(const std::string& op, const Variant&, const Numbers& attributes);
  // The steps after this call are the backward ones.
  void StartBackward(const std::vector<std::string>& gradients_of_results);
  // Lets the later steps know the value `existing` as `name`.
  void Alias(const std::string& name, const std::string& existing);
  // The gradient of an operand NAME must be known as dNAME by now.
  Chain Finish();

 private:
  void Name(const std::string& value) { values_[value] = count_++; }

  Chain chain_;
  std::vector<std::string> operands_;
  std::map<std::string, int> values_;
  int count_ = 0;
  int last_step_start_ = 0;
  bool backward_ = false;
};

// Adds the steps that sum the value "x" from the first of `axes` to the last, and leave it as "y".
void AddSum(ChainBuilder&, SumProblem, std::pair<int64_t, int64_t> axes, bool keepdim,
            const ascend::Chip&);

// Adds the steps that sum the value `parts` over its first axis, and leave it as `total`.
void AddUpParts(ChainBuilder&, const std::string& parts, const std::string& total, SumProblem,
                const ascend::Chip&);

// Returns the product of some sizes, or a typical one if any is unknown.
int64_t TypicalSize(const Dims& shape, int first = 0, int last = Dims::kMaxRank);

// These attributes of a norm decide its chain.
struct NormChainOptions {
  Dims normalized_shape;
  std::optional<int64_t> begin_dim;
  std::optional<int64_t> approximate;
  double eps;
  double weight_offset;
  bool round_before_weight;
  bool centred;
  bool returns_sum;
};

std::optional<Chain> PlanNorm(const std::string& op, const NormChainOptions&, const Call&,
                              const ascend::Chip&);
std::optional<Chain> PlanAdaptiveNorm(const std::string& op, const NormChainOptions&, const Call&,
                                      const ascend::Chip&);
std::optional<Chain> PlanGroupNorm(int64_t groups, bool channels_last, bool silu, double eps,
                                   const Call&, const ascend::Chip&);
std::optional<Chain> PlanGatedNorm(const Dims& line, ChainBuilder::Numbers attributes, const Call&,
                                   const ascend::Chip&);
Chain PlanSum(const Dims& axes, bool keepdim, const Call&, const ascend::Chip&);
Chain PlanOneLaunch(const std::string& op, const Call&);

// generated/aclnn.cpp calls these.
template <class Declared>
NormChainOptions ChainOptionsOf(const Declared& a) {
  NormChainOptions options{
      a.normalized_shape, a.begin_dim,           std::nullopt,       a.eps,
      a.weight_offset,    a.round_before_weight, Declared::kCentred, Declared::kReturnsSum};
  if constexpr (Declared::kHasGelu) options.approximate = a.approximate;
  return options;
}

template <class Declared>
std::optional<Chain> NormChain(const Declared& a, const Call& call, const ascend::Chip& chip) {
  return PlanNorm(Declared::kName, ChainOptionsOf(a), call, chip);
}

template <class Declared>
std::optional<Chain> AdaptiveNormChain(const Declared& a, const Call& call,
                                       const ascend::Chip& chip) {
  return PlanAdaptiveNorm(Declared::kName, ChainOptionsOf(a), call, chip);
}

template <class Declared>
std::optional<Chain> GroupNormChain(const Declared& a, const Call& call, const ascend::Chip& chip) {
  return PlanGroupNorm(a.num_groups, a.channels_last, a.activation, a.eps, call, chip);
}

template <class Declared>
std::optional<Chain> GatedNormChain(const Declared& a, const Call& call, const ascend::Chip& chip) {
  return PlanGatedNorm(a.normalized_shape,
                       {{"eps", a.eps},
                        {"weight_offset", a.weight_offset},
                        {"round_before_weight", a.round_before_weight},
                        {"gate_first", a.gate_first}},
                       call, chip);
}

template <class Declared>
Chain ReduceSumChain(const Declared& attributes, const Call& call, const ascend::Chip& chip) {
  return PlanSum(attributes.dim, attributes.keepdim, call, chip);
}

template <class Declared>
Chain OneLaunchChain(const Declared&, const Call& call, const ascend::Chip&) {
  return PlanOneLaunch(Declared::kName, call);
}

}  // namespace jumar::aclnn
