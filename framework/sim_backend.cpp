// The Ascend C kernels, compiled against the simulator's kernel_operator.h.
#include <cstring>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>

#include "framework/host.h"
#include "framework/launch_log.h"
#include "kernels/ascend/entries.h"
#include "op_host/ascend_backend.h"
#include "sim/simulator.h"

namespace jumar {
namespace {

using ascend::Along;
using ascend::Stage;

std::mutex chip_mutex;
ascend::Chip simulated_chip{48, ascend::kMaxUbBytes};

int64_t SpanBytes(const Tensor& tensor) {
  if (tensor.Elements() == 0) return 0;
  int64_t last = 0;
  for (int axis = 0; axis < tensor.shape.size(); ++axis) {
    last += (tensor.shape[axis] - 1) * tensor.strides[axis];
  }
  return (last + 1) * ElementBytes(tensor.dtype);
}

class SimBackend final : public ascend::AscendBackend {
 public:
  SimBackend(const Call& call, const ascend::Chip& chip)
      : AscendBackend(chip), simulator_(chip.ub_bytes) {
    for (int index = 0; index < Call::kMaxInputs; ++index) {
      const Tensor& input = call.inputs[index];
      if (!input.Present()) continue;
      simulator_.Map("input " + std::to_string(index), input.data, SpanBytes(input),
                     sim::Access::kInput);
    }
    for (int index = 0; index < Call::kMaxOutputs; ++index) {
      const Tensor& output = call.outputs[index];
      if (!output.Present()) continue;
      simulator_.Map("output " + std::to_string(index), output.data, output.DenseBytes(),
                     sim::Access::kOutput);
    }
  }

  void CheckOutputsWritten() const {
    if (launched_) simulator_.CheckOutputsWritten();
  }

  float* Workspace(int64_t floats) override {
    float* data = workspaces_.emplace_back(new float[floats]).get();
    simulator_.Map("workspace " + std::to_string(workspaces_.size() - 1), data,
                   floats * sizeof(float), sim::Access::kWorkspace);
    return data;
  }

  void FillWithZeros(void* data, int64_t bytes) override { std::memset(data, 0, bytes); }

 private:
  template <class Kernel, size_t kCount, class Tiling>
  void Launch(Kernel kernel, int64_t blocks, const Addresses<kCount>& addresses,
              const Tiling& tiling) {
    const auto call = [&](auto... address) {
      kernel(static_cast<uint8_t*>(const_cast<void*>(address))..., tiling);
    };
    simulator_.Launch(blocks, [&] { std::apply(call, addresses); });
    launched_ = true;
  }

  void LaunchNormForward(Stage stage, int64_t blocks, const Addresses<6>& addresses,
                         const ascend::NormTiling& tiling) override {
    Launch(stage == Stage::kWhole     ? ascend::NormForwardKernel<Stage::kWhole>
           : stage == Stage::kPartial ? ascend::NormForwardKernel<Stage::kPartial>
                                      : ascend::NormForwardKernel<Stage::kFinal>,
           blocks, addresses, tiling);
  }

  void LaunchNormBackward(Stage stage, int64_t blocks, const Addresses<9>& addresses,
                          const ascend::NormTiling& tiling) override {
    Launch(stage == Stage::kWhole     ? ascend::NormBackwardKernel<Stage::kWhole>
           : stage == Stage::kPartial ? ascend::NormBackwardKernel<Stage::kPartial>
                                      : ascend::NormBackwardKernel<Stage::kFinal>,
           blocks, addresses, tiling);
  }

  void LaunchSum(Along along, int64_t blocks, const Addresses<2>& addresses,
                 const ascend::SumTiling& tiling) override {
    Launch(along == Along::kRow ? ascend::ReduceSumKernel<Along::kRow>
                                : ascend::ReduceSumKernel<Along::kColumn>,
           blocks, addresses, tiling);
  }

  sim::Simulator simulator_;
  std::vector<std::unique_ptr<float[]>> workspaces_;
  bool launched_ = false;
};

}  // namespace

ascend::Chip SimulatedChip() {
  const std::lock_guard lock(chip_mutex);
  return simulated_chip;
}

void SetSimulatedChip(const ascend::Chip& chip) {
  Require(chip.cores >= 1 && chip.cores <= 1024 && chip.ub_bytes >= ascend::kMinUbBytes &&
              chip.ub_bytes <= ascend::kMaxUbBytes,
          "a chip has 1 to 1024 cores, each with 65536 to 188160 bytes of UB");
  const std::lock_guard lock(chip_mutex);
  simulated_chip = chip;
}

void RunOnSimulator(const Operator& op, const Call& call) {
  SimBackend backend(call, SimulatedChip());
  const char* strategy = Run(op, call, backend);
  backend.CheckOutputsWritten();
  if (launch_log::Recording()) launch_log::Add({op.name, "sim", strategy, true});
}

}  // namespace jumar
