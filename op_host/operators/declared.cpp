// The operators that users have declared in this process.
#include <map>
#include <mutex>

#include "op_host/operator.h"
#include "op_host/operators/custom.h"

namespace jumar {
namespace {

struct Declared {
  explicit Declared(std::string_view declaration)
      : own(declaration),
        native{own.name.c_str(),
               static_cast<int>(own.inputs.size()),
               static_cast<int>(own.outputs.size()),
               [this](Call& call) { own.Infer(call); },
               [](const Call& call, int index) { return call.inputs[index].DenseFrom(0); },
               [this](const Call& call, Backend& backend) { return backend.Own(own, call); }} {}

  CustomOperator own;
  Operator native;
};

// Never destroyed, because a framework's threads may still be running one at exit.
std::mutex declared_mutex;
auto& by_declaration = *new std::map<std::string, Declared>;

}  // namespace

CustomOperator& DeclareOperator(std::string_view declaration) {
  const std::lock_guard lock(declared_mutex);
  const auto [entry, is_new] = by_declaration.try_emplace(std::string(declaration), declaration);
  Declared& declared = entry->second;
  if (is_new) AddOperator("own_" + declared.own.name, declared.native);
  return declared.own;
}

void InferDeclared(std::string_view declaration, Call& call) {
  DeclareOperator(declaration).Infer(call);
}

}  // namespace jumar
