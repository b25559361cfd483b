// The native operators: shape inference, and the folding of a call into kernel problems.
#pragma once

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
  void (*infer)(Call&);
  // Whether an input's strides will do. Dense ones always do.
  bool (*reads_in_place)(const Call&, int input);
  // Needs a first input that is not empty. Returns the strategy's name.
  const char* (*run)(const Call&, Backend&);
};

// Each file's operators. Their inputs and outputs are those of ops/jumar/_operators.
std::vector<Operator> NormOperators();
std::vector<Operator> SumOperators();
std::vector<Operator> MapOperators();

// Throws InvalidCall if there is none.
const Operator& FindOperator(std::string_view name);

// Runs an inferred call whose outputs are allocated, empty ones too.
const char* Run(const Operator&, const Call&, Backend&);

}  // namespace jumar
