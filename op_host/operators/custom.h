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
  int64_t (*tile)(const Request&, void* tiling, int64_t* workspace_bytes);
  ascend::LaunchFunction launch;
};

struct KernelNotLoaded : InvalidCall {
  KernelNotLoaded() : InvalidCall("this operator's kernel has not been loaded") {}
};

class CustomOperator {
 public:
  // jumar/_operators/custom.py writes the text, such as "scale_relu : ... n, n : ... n : k :
  // scale": the name, the inputs' axes, the outputs', the integer attributes and the real ones.
  // Three more fields may follow, as in "T float32 int8 : 2 : 1": the dtypes of the inputs and the
  // outputs, the number of launches, and whether there is a workspace. MindIR files hold the text.
  explicit CustomOperator(std::string_view declaration);

  // An operator has one kernel for the simulator's streams, and one for a device's.
  void Attach(bool simulated, uintptr_t tile, uintptr_t launch);
  const CustomKernel& Kernel(bool simulated) const;

  // The caller has checked the inputs that have fixed dtypes.
  void Infer(Call&) const;
  // Returns the first launch, without its workspace. The others differ only in their index.
  ascend::Launch Tile(const Call&, const ascend::Chip&, const CustomKernel&) const;

  using Names = std::vector<std::string>;
  std::string name;
  std::vector<Names> inputs;
  std::vector<Names> outputs;
  Names integers;
  Names reals;
  // These are the inputs' and then the outputs'. kAbsent stands for T, which a call chooses.
  std::vector<DType> dtypes;
  int launches = 1;
  bool has_workspace = false;

 private:
  // Returns the first input of dtype T, or the number of inputs if there is none.
  size_t FirstOfT() const;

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
