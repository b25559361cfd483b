// The native operators: shape inference, and the folding of a call into kernel problems.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "op_host/backend.h"
#include "op_host/call.h"

namespace jumar {

struct Operator {
  const char* name;
  int input_count;
  int output_count;
  // Checks the inputs and sets each output's dtype and shape. Throws InvalidCall.
  std::function<void(Call&)> infer;
  // Whether an input's strides will do. Dense ones always do.
  bool (*reads_in_place)(const Call&, int input);
  // Needs a first input and result that are not empty. Returns the strategy's name.
  std::function<const char*(const Call&, Backend&)> run;
  bool takes_integers = false;
};

// Each file's operators. Their inputs and outputs are those of ops/jumar/_operators.
std::vector<Operator> NormOperators();
std::vector<Operator> SumOperators();
std::vector<Operator> MapOperators();
std::vector<Operator> ArithmeticOperators();

// The first call for a declaration makes a user's operator, which is then found as "own_NAME".
CustomOperator& DeclareOperator(std::string_view declaration);

// For callers that have libstdc++'s old strings, and so cannot look into an CustomOperator.
void InferDeclared(std::string_view declaration, Call&);

// Lets FindOperator find one more, which must never be destroyed.
void AddOperator(const std::string& key, const Operator&);

// Throws InvalidCall if there is none.
const Operator& FindOperator(std::string_view name);

// Runs an inferred call whose outputs are allocated, empty ones too.
const char* Run(const Operator&, const Call&, Backend&);

}  // namespace jumar
