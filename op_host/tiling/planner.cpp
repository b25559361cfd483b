#include "op_host/tiling/planner.h"

#include "op_host/operators/custom.h"

namespace jumar::ascend {

float* Planner::Workspace(int64_t floats) {
  if (floats == 0) return nullptr;
  Require(HasWorkspace(), "this call takes several launches");
  return allocate_(floats);
}

void Planner::FillWithZeros(void* data, int64_t elements, DType dtype) {
  Run(kernel::Sum{}, {1, 0, elements, dtype, dtype}, {nullptr, data});
}

void Planner::Add(Launch launch, std::initializer_list<const void*> addresses) {
  std::copy(addresses.begin(), addresses.end(), launch.addresses);
  launches.push_back(launch);
}

const char* Planner::RunTask(const Task& task) {
  if (task.kernel == KernelId::kCustom) {
    const auto& op = *static_cast<const CustomOperator*>(task.problem);
    Launch launch = op.Tile(*static_cast<const Call*>(task.args), chip, op.Kernel(on_simulator_));
    launch.addresses[op.dtypes.size()] = Workspace(CeilDiv(launch.workspace_bytes, sizeof(float)));
    for (; launch.index < op.launches; ++launch.index) launches.push_back(launch);
    return "own";
  }
  return Dispatch(task, [&](auto, const auto& problem, const auto& args) {
    return AddLaunches(task.kernel, problem, args, *this);
  });
}

void Start(const std::vector<Launch>& launches, LaunchFunction built_in, void* stream) {
  for (const Launch& launch : launches) {
    if (!(launch.custom_function ? launch.custom_function : built_in)(&launch, stream)) {
      throw std::logic_error("the library of kernels has no entry for a launch");
    }
  }
}

}  // namespace jumar::ascend
