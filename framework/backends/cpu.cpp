#include <cstring>
#include <forward_list>
#include <string>

#include "framework/backends/host.h"
#include "framework/backends/launch_log.h"
#include "kernels/cpu/cpu.h"
#include "kernels/cpu/runtime.h"

namespace jumar {
namespace {

class CpuBackend final : public Backend {
 public:
  CpuBackend(const cpu::SimdLevel& level, int threads) : level_(level), threads_(threads) {}

  const char* NormForward(const NormProblem& problem, const NormForwardArgs& args) override {
    return level_.norm_forward(problem, args, threads_);
  }

  const char* NormBackward(const NormProblem& problem, const NormBackwardArgs& args) override {
    return level_.norm_backward(problem, args, threads_);
  }

  const char* Map(const MapProblem& problem, const MapArgs& args) override {
    return level_.map(problem, args, threads_);
  }

  const char* Sum(const SumProblem& problem, const void* x, void* y) override {
    return level_.sum(problem, x, y, threads_);
  }

  const char* Arithmetic(const ArithmeticProblem& problem, const ArithmeticArgs& args) override {
    return level_.arithmetic(problem, args, threads_);
  }

  float* Workspace(int64_t floats) override { return workspaces_.emplace_front(floats).data; }

  void FillWithZeros(void* data, int64_t elements, DType dtype) override {
    std::memset(data, 0, elements * ElementBytes(dtype));
  }

 private:
  const cpu::SimdLevel& level_;
  int threads_;
  std::forward_list<cpu::Scratch> workspaces_;
};

}  // namespace

void RunOnCpu(const Operator& op, const Call& call, int threads) {
  for (const Tensor& output : call.outputs) {
    if (output.Present()) cpu::PrepareForWriting(output.data, output.DenseBytes(), threads);
  }
  const cpu::SimdLevel& level = cpu::ActiveLevel();
  CpuBackend backend(level, threads);
  const char* strategy = Run(op, call, backend);
  if (launch_log::Recording()) {
    launch_log::Add({op.name, "cpu", std::string(strategy) + "/" + level.name, false});
  }
}

}  // namespace jumar
