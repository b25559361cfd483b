// A custom operator gets its shapes from its declaration, and its tiling and kernel from libraries.
#pragma once

#include <atomic>
#include <string>

#include "op_host/include/jumar/request.h"
#include "op_host/operator.h"
#include "op_host/tiling/tiling.h"

namespace jumar {

// The libraries that framework/custom builds export these functions.
struct CustomKernel {
  int64_t (*tile)(const Request&, void* tiling);
  ascend::LaunchFunction launch;
};

class CustomOperator {
 public:
  // jumar/_custom/declaration.py writes the text, such as "scale_relu : ... n, n : ... n : k :
  // scale": the name, the inputs' axes, the outputs', the integer attributes and the real ones.
  explicit CustomOperator(std::string_view declaration);

  // An operator has one kernel for the simulator's streams, and one for a device's.
  void Attach(bool simulated, uintptr_t tile, uintptr_t launch);
  const CustomKernel& Kernel(bool simulated) const;

  void Infer(Call&) const;
  ascend::Launch Tile(const Call&, const ascend::Chip&, const CustomKernel&) const;

  using Names = std::vector<std::string>;
  std::string name;
  std::vector<Names> inputs;
  std::vector<Names> outputs;
  Names integers;
  Names reals;

 private:
  std::atomic<const CustomKernel*> kernels_[2] = {};
};

namespace kernel {

struct Custom {
  static constexpr KernelId kId = KernelId::kCustom;
  using Problem = CustomOperator;
  using Args = Call;
};

}  // namespace kernel

// The first call for a declaration makes the operator, which FindOperator then finds as "own_NAME".
CustomOperator& DeclareOperator(std::string_view declaration);

// This serves callers that have libstdc++'s old strings, and so cannot look into a CustomOperator.
void InferDeclared(std::string_view declaration, Call&);

}  // namespace jumar
