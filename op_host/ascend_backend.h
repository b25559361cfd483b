// Turns each problem into launches of the Ascend C kernels. A subclass supplies the device.
#pragma once

#include "op_host/backend.h"
#include "op_host/tiling/tiling.h"

namespace jumar::ascend {

class AscendBackend : public Backend {
 public:
  explicit AscendBackend(const Chip& chip) : chip_(chip) {}

  const char* NormForward(const NormProblem&, const NormForwardArgs&) final;
  const char* NormBackward(const NormProblem&, const NormBackwardArgs&) final;
  const char* Map(const MapProblem&, const MapArgs&) final;
  const char* Sum(const SumProblem&, const void* x, void* y) final;
  const char* Arithmetic(const ArithmeticProblem&, const ArithmeticArgs&) final;
  const char* Own(const CustomOperator&, const Call&) final;
  void FillWithZeros(void* data, int64_t elements, DType) final;

 protected:
  // The launches of a call run in order.
  virtual void Submit(const Launch&) = 0;
  virtual bool HasWorkspace() const { return true; }
  // Whether a stream is a sim::Simulator.
  virtual bool Simulates() const { return false; }

 private:
  void SubmitWith(Launch, std::initializer_list<const void*> addresses);
  void SubmitNorm(Family, const NormPlan&, std::initializer_list<const void*> addresses);
  float* WorkspaceOrNull(int64_t floats) { return floats > 0 ? Workspace(floats) : nullptr; }

  Chip chip_;
};

}  // namespace jumar::ascend
