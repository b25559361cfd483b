// This back end runs the Ascend C kernels on host tensors, by way of the simulator.
#include <memory>
#include <mutex>
#include <string>

#include "framework/backends/host.h"
#include "framework/backends/launch_log.h"
#include "op_host/tiling/planner.h"
#include "sim/simulator_as_stream.h"

namespace jumar {
namespace {

std::mutex chip_mutex;
ascend::Chip simulated_chip = ascend::kChips[0];

int64_t SpanBytes(const Tensor& tensor) {
  if (tensor.Elements() == 0) return 0;
  int64_t last = 0;
  for (int axis = 0; axis < tensor.shape.size(); ++axis) {
    last += (tensor.shape[axis] - 1) * tensor.strides[axis];
  }
  return (last + 1) * ElementBytes(tensor.dtype);
}

void MapTensors(sim::Simulator& simulator, const Call& call) {
  for (int index = 0; index < Call::kMaxInputs; ++index) {
    const Tensor& input = call.inputs[index];
    if (!input.Present()) continue;
    simulator.Map("input " + std::to_string(index), input.data, SpanBytes(input),
                  sim::Access::kInput);
  }
  for (int index = 0; index < Call::kMaxOutputs; ++index) {
    const Tensor& output = call.outputs[index];
    if (!output.Present()) continue;
    simulator.Map("output " + std::to_string(index), output.data, output.DenseBytes(),
                  sim::Access::kOutput);
  }
}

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

void RunOnSimulator(const Operator& op, const Call& call, void (*poll)()) {
  ascend::Chip chip = SimulatedChip();
  chip.tuning = ascend::ActiveTuning();
  sim::Simulator simulator(
      {sim::Mode::kStrict, nullptr, chip.ub_bytes, poll, std::nullopt, chip.cores});
  MapTensors(simulator, call);
  std::vector<std::unique_ptr<float[]>> workspaces;
  const auto allocate = [&](int64_t floats) {
    float* data = workspaces.emplace_back(new float[floats]).get();
    simulator.Map("workspace " + std::to_string(workspaces.size() - 1), data,
                  floats * sizeof(float), sim::Access::kWorkspace);
    return data;
  };
  ascend::Planner planner(chip, allocate, true);
  const char* strategy = Run(op, call, planner);
  Start(planner.launches, JumarLaunch, &simulator);
  simulator.CheckOutputsWritten();
  launch_log::Log(op.name, "sim", strategy, true);
}

}  // namespace jumar
