#include "op_host/operator.h"

#include <map>
#include <mutex>

namespace jumar {
namespace {

// No operator is ever destroyed, because a framework's threads may still be running one at exit.
std::mutex added_mutex;
auto& added_operators = *new std::map<std::string, const Operator*, std::less<>>;

}  // namespace

void AddOperator(const std::string& key, const Operator& op) {
  const std::lock_guard lock(added_mutex);
  added_operators.emplace(key, &op);
}

const Operator& FindOperator(std::string_view name) {
  static const auto& built_in = *new std::vector<Operator>(BuiltInOperators());
  for (const Operator& op : built_in) {
    if (name == op.name) return op;
  }
  const std::lock_guard lock(added_mutex);
  const auto added = added_operators.find(name);
  if (added != added_operators.end()) return *added->second;
  // A stored graph may name a user's operator.
  const char* cure = name.substr(0, 4) == "own_" ? ". Cure: import the file that declares it." : "";
  throw InvalidCall("there is no operator '" + std::string(name) + "'" + cure);
}

const char* Run(const Operator& op, const Call& call, Backend& backend) {
  const bool no_result = call.outputs[0].Present() && call.outputs[0].Elements() == 0;
  if (call.inputs[0].Elements() > 0 && !no_result) return op.run(call, backend);
  // If the input is empty, any output that has elements is an empty sum, and so is zero.
  for (const Tensor& output : call.outputs) {
    if (output.Present() && output.Elements() > 0) {
      backend.FillWithZeros(output.data, output.Elements(), output.dtype);
    }
  }
  return "empty";
}

}  // namespace jumar
