// This registry holds the custom operators that have been declared in this process.
#include <map>
#include <mutex>

#include "op_host/operators/custom.h"

namespace jumar {
namespace {

std::vector<DTypeSet> InputDTypes(const CustomOperator& custom) {
  std::vector<DTypeSet> sets;
  for (size_t k = 0; k < custom.inputs.size(); ++k) {
    sets.push_back(custom.dtypes[k] == DType::kAbsent
                       ? SetOf(DType::kFloat32, DType::kFloat16, DType::kBFloat16)
                       : SetOf(custom.dtypes[k]));
  }
  return sets;
}

struct Registered {
  explicit Registered(std::string_view declaration)
      : custom(declaration),
        native{custom.name.c_str(),
               InputDTypes(custom),
               static_cast<int>(custom.outputs.size()),
               [this](Call& call) { custom.Infer(call); },
               [](const Call&, int) { return false; },
               [this](const Call& call, Backend& backend) {
                 return backend.Run(kernel::Custom{}, custom, call);
               }} {}

  CustomOperator custom;
  Operator native;
};

// The registry is never destroyed, because a framework's threads may still use it at exit.
std::mutex declared_mutex;
auto& by_declaration = *new std::map<std::string, Registered>;

}  // namespace

CustomOperator& DeclareOperator(std::string_view declaration) {
  const std::lock_guard lock(declared_mutex);
  const auto [entry, is_new] = by_declaration.try_emplace(std::string(declaration), declaration);
  Registered& declared = entry->second;
  if (is_new) AddOperator("own_" + declared.custom.name, declared.native);
  return declared.custom;
}

void InferDeclared(std::string_view declaration, Call& call) {
  DeclareOperator(declaration).Infer(call);
}

}  // namespace jumar
