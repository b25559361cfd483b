// This file has the native operators, and the steps of a call that every framework shares.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "op_host/backend.h"
#include "op_host/call.h"

namespace jumar {

// This has a bit for each DType. That of kAbsent is set if the tensor is optional.
using DTypeSet = unsigned;

template <class... Each>
constexpr DTypeSet SetOf(Each... dtypes) {
  return ((1u << static_cast<int>(dtypes)) | ...);
}

// A caller's `wanted` has a bit for each output.
constexpr unsigned kAllOutputs = (1u << Call::kMaxOutputs) - 1;

struct Operator {
  const char* name;
  std::vector<DTypeSet> inputs;
  int output_count;
  // It checks the shapes, and sets each output's dtype and shape. It throws InvalidCall.
  std::function<void(Call&)> infer;
  // It tells whether the kernels can read a strided input without a dense copy.
  bool (*reads_in_place)(const Call&, int input);
  // It needs a first input and a result that are not empty, and returns the strategy's name.
  std::function<const char*(const Call&, Backend&)> run;

  int InputCount() const { return static_cast<int>(inputs.size()); }
};

// `Host` is a class of operators/, with the three functions above as Infer, ReadsInPlace and Run.
template <class Host, int kOutputs, class... Inputs>
Operator OperatorOf(const char* name, Inputs... inputs) {
  static_assert(sizeof...(Inputs) <= Call::kMaxInputs && kOutputs <= Call::kMaxOutputs);
  return {name, {inputs...}, kOutputs, Host::Infer, Host::ReadsInPlace, Host::Run};
}

// generated/operators.cpp makes these from the declarations.
std::vector<Operator> BuiltInOperators();

// Registers another operator with FindOperator. The operator must never be destroyed.
void AddOperator(const std::string& key, const Operator&);

// Throws InvalidCall if there is none.
const Operator& FindOperator(std::string_view name);

// Takes a call whose inputs are described, and makes it ready to run. `wanted` has a bit for each
// output. pack(index) must replace that input with a dense copy, and allocate(index) must give that
// output its memory.
template <class Pack, class Allocate>
void Prepare(const Operator& op, Call& call, unsigned wanted, Pack pack, Allocate allocate) {
  for (int index = 0; index < op.InputCount(); ++index) {
    Require(op.inputs[index] & SetOf(call.inputs[index].dtype),
            "an input is missing, or has a dtype that the operator's kernels do not take");
  }
  op.infer(call);
  for (int index = 0; index < op.InputCount(); ++index) {
    const Tensor& input = call.inputs[index];
    if (!input.Present() || input.DenseFrom(0) || input.Elements() == 0) continue;
    if (!op.reads_in_place(call, index)) pack(index);
  }
  for (int index = 0; index < op.output_count; ++index) {
    if (!(wanted >> index & 1)) call.outputs[index].dtype = DType::kAbsent;
    if (call.outputs[index].Present()) allocate(index);
  }
}

// Runs a prepared call, which may be empty, and returns the strategy's name.
const char* Run(const Operator&, const Call&, Backend&);

using Shape = std::vector<int64_t>;

// Gives the outputs' shapes from the inputs' alone, as graph compilers ask for them. An absent
// input has no shape, and sizes and ranks may be unknown.
inline std::vector<Shape> InferShapes(const std::function<void(Call&)>& infer,
                                      const Attributes& attributes,
                                      const std::vector<std::optional<Dims>>& inputs,
                                      size_t output_count) {
  Call call(attributes);
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!inputs[index]) continue;
    if (HasUnknownRank(*inputs[index])) return std::vector<Shape>(output_count, {kUnknownRank});
    call.inputs[index].dtype = DType::kFloat32;  // The dtypes do not affect the shapes.
    call.inputs[index].shape = *inputs[index];
  }
  infer(call);
  std::vector<Shape> shapes;
  for (size_t index = 0; index < output_count; ++index) {
    shapes.emplace_back(call.outputs[index].shape.begin(), call.outputs[index].shape.end());
  }
  return shapes;
}

}  // namespace jumar
