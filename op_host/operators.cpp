#include "op_host/operators.h"

#include <string>

namespace jumar {

const Operator& FindOperator(std::string_view name) {
  // Never destroyed, because a framework's threads may still be running one at exit.
  static const auto& families =
      *new std::vector<std::vector<Operator>>{NormOperators(), SumOperators(), MapOperators()};
  for (const std::vector<Operator>& family : families) {
    for (const Operator& op : family) {
      if (name == op.name) return op;
    }
  }
  throw InvalidCall("there is no operator '" + std::string(name) + "'");
}

const char* Run(const Operator& op, const Call& call, Backend& backend) {
  if (call.inputs[0].Elements() > 0) return op.run(call, backend);
  // Whatever output an empty input leaves is a sum of nothing.
  for (const Tensor& output : call.outputs) {
    if (output.Present() && output.Elements() > 0) {
      backend.FillWithZeros(output.data, output.Elements(), output.dtype);
    }
  }
  return "empty";
}

}  // namespace jumar
