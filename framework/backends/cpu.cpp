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

  float* Workspace(int64_t floats) override { return workspaces_.emplace_front(floats).data; }

  void FillWithZeros(void* data, int64_t elements, DType dtype) override {
    std::memset(data, 0, elements * ElementBytes(dtype));
  }

  bool IsCpu() const override { return true; }

 private:
  const char* RunTask(const Task& task) override { return level_.run(task, threads_); }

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
