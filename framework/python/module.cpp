// This file defines the Python module jumar._core.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <set>

#include "framework/backends/host.h"
#include "framework/backends/launch_log.h"
#include "framework/mindspore/aot.h"
#include "framework/python/chains.h"
#include "framework/python/choice.h"
#include "framework/python/kernel.h"
#include "framework/python/layer_guard.h"
#include "framework/python/profiling.h"
#include "framework/torch/shortcut.h"
#include "kernels/cpu/cpu.h"
#include "kernels/cpu/runtime.h"
#include "op_host/operators/custom.h"

namespace py = pybind11;

namespace jumar {
namespace {

// It throws no exception of Python's, because MindSpore would destroy that without the GIL.
void LoadKernel(const Operator& op) {
  const py::gil_scoped_acquire acquire;
  try {
    const py::object declared = py::module_::import("jumar._operators").attr("DECLARED");
    declared[py::str("own_" + std::string(op.name))].attr("load_kernel")();
  } catch (const py::error_already_set& error) {
    throw std::runtime_error(error.what());
  }
}

}  // namespace

void RunForMindSpore(const Operator& op, const Call& call, const AotTarget& target) {
  if (!target.simulate) return RunOnCpu(op, call, target.threads);
  try {
    RunOnSimulator(op, call);
  } catch (const KernelNotLoaded&) {
    // A graph from a MindIR file reaches a user's kernel before any Python has loaded it.
    LoadKernel(op);
    RunOnSimulator(op, call);
  }
}

namespace {

template <class Target>
py::object RunKernel(const Kernel& kernel, const ArrayLibrary& library, const py::tuple& inputs,
                     unsigned wanted, Target target, const py::object& into = py::none()) {
  Kernel::Outputs outputs;
  if (!into.is_none()) outputs[0] = into;
  PyObject** items = PySequence_Fast_ITEMS(inputs.ptr());
  if (!kernel.Run(library, items, inputs.size(), wanted, target, outputs)) return py::none();
  py::tuple results(kernel.OutputCount());
  for (int k = 0; k < kernel.OutputCount(); ++k) results[k] = outputs[k] ? outputs[k] : py::none();
  return std::move(results);
}

py::object RunOnCuda(const Kernel& kernel, const ArrayLibrary& library, const py::tuple& inputs,
                     unsigned wanted, uintptr_t make_backend, int device, uintptr_t stream) {
  return RunKernel(kernel, library, inputs, wanted,
                   CudaTarget{reinterpret_cast<MakeCudaBackend>(make_backend), device,
                              reinterpret_cast<void*>(stream)});
}

py::object RunOnNpu(const Kernel& kernel, const ArrayLibrary& library, const py::tuple& inputs,
                    unsigned wanted, const std::tuple<uintptr_t, int64_t, uintptr_t, bool>& npu,
                    const py::object& into) {
  const auto [launch, cores, stream, simulated] = npu;
  return RunKernel(kernel, library, inputs, wanted,
                   NpuTarget{reinterpret_cast<ascend::LaunchFunction>(launch), cores,
                             reinterpret_cast<void*>(stream), simulated},
                   into);
}

std::vector<std::string> SimdLevels() {
  std::vector<std::string> names;
  for (auto level = cpu::SupportedLevels(); *level; ++level) names.push_back((*level)->name);
  return names;
}

py::list TakeLaunches(int recorder) {
  py::list launches;
  for (const launch_log::Launch& launch : launch_log::Take(recorder)) {
    launches.append(py::make_tuple(launch.op, launch.backend, launch.variant, launch.simulated));
  }
  return launches;
}

}  // namespace
}  // namespace jumar

PYBIND11_MODULE(_core, module) {
  using namespace jumar;
  py::class_<ArrayLibrary>(module, "ArrayLibrary").def(py::init<const py::object&>());
  py::class_<Kernel>(module, "Kernel")
      .def(py::init<std::string_view, std::vector<int64_t>, std::vector<double>>())
      .def("run", RunKernel<bool>, py::arg(), py::arg(), py::arg(), py::arg(),
           py::arg() = py::none())
      .def("run_on_npu", RunOnNpu)
      .def("run_on_cuda", RunOnCuda);
  module.def("declare", [](std::string_view declaration) { DeclareOperator(declaration); });
  module.def("attach",
             [](std::string_view declaration, bool simulated, uintptr_t tile, uintptr_t launch) {
               DeclareOperator(declaration).Attach(simulated, tile, launch);
             });
  AwaitKernelsAtExit();
  DefineChains(module);
  DefineChoice(module);
  DefineProfiling(module);
  module.def("torch_shortcut", MakeTorchShortcut);
  module.def("check_guard", CheckGuard);

  module.def("simd_levels", SimdLevels);
  module.def("simd_level", [] { return cpu::ActiveLevel().name; });
  module.def("set_simd_level", [](const std::string& name) { cpu::SetActiveLevel(name.c_str()); });
  module.def("has_threads", cpu::HasThreads);
  module.def("simulated_chip", [] {
    const ascend::Chip chip = SimulatedChip();
    return std::tuple(chip.cores, chip.ub_bytes, chip.name);
  });
  module.def(
      "set_simulated_chip",
      [](int64_t cores, int64_t ub_bytes, const std::string& name) {
        static std::set<std::string> names;  // A chip does not own its name.
        SetSimulatedChip({cores, ub_bytes, nullptr, *names.insert(name).first});
      },
      py::arg("cores"), py::arg("ub_bytes"), py::arg("name") = "");

  module.def("open_recorder", launch_log::Open);
  module.def("take_launches", TakeLaunches);
  module.def("close_recorder", launch_log::Close);
  module.def("log_launch", launch_log::Log);
  module.def("log_launch_address", [] { return reinterpret_cast<uintptr_t>(launch_log::Log); });
  module.def("log_reference",
             [](const char* op) { launch_log::Log(op, "reference", "formula", false); });
}
