// Turns each problem into launches of the Ascend C kernels. A subclass supplies the device.
#pragma once

#include <array>

#include "op_host/backend.h"
#include "op_host/tiling.h"

namespace jumar::ascend {

class AscendBackend : public Backend {
 public:
  explicit AscendBackend(const Chip& chip) : chip_(chip) {}

  const char* NormForward(const NormProblem&, const NormForwardArgs&) final;
  const char* NormBackward(const NormProblem&, const NormBackwardArgs&) final;
  const char* Sum(const SumProblem&, const void* x, void* y) final;

 protected:
  // The addresses are the pointer parameters of the entry in kernels/ascend/entries.h, in order.
  template <size_t kCount>
  using Addresses = std::array<const void*, kCount>;

  virtual void LaunchNormForward(Stage, int64_t blocks, const Addresses<6>&, const NormTiling&) = 0;
  virtual void LaunchNormBackward(Stage, int64_t blocks, const Addresses<9>&,
                                  const NormTiling&) = 0;
  virtual void LaunchSum(Along, int64_t blocks, const Addresses<2>&, const SumTiling&) = 0;

 private:
  float* WorkspaceOrNull(int64_t floats) { return floats > 0 ? Workspace(floats) : nullptr; }

  Chip chip_;
};

}  // namespace jumar::ascend
