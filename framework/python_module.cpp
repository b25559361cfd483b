// jumar._core
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "framework/array_library.h"
#include "framework/host.h"
#include "framework/launch_log.h"
#include "kernels/cpu/cpu.h"
#include "kernels/cpu/runtime.h"

namespace py = pybind11;

namespace jumar {
namespace {

// Smaller calls end before another thread could help, or could use the GIL.
constexpr int64_t kSmallCallElements = 4096;

// An operator with its attributes.
class Kernel {
 public:
  Kernel(std::string_view name, std::vector<int64_t> integers, std::vector<double> reals)
      : op_(FindOperator(name)), attributes_{std::move(integers), std::move(reals)} {}

  py::object Run(const ArrayLibrary& library, const py::tuple& inputs, unsigned wanted,
                 bool simulate) const {
    Require(static_cast<int>(inputs.size()) == op_.input_count, "wrong number of inputs");
    Call call(attributes_);
    py::object objects[Call::kMaxInputs];
    for (int index = 0; index < op_.input_count; ++index) {
      objects[index] = inputs[index];
      if (objects[index].is_none()) continue;
      Tensor& input = call.inputs[index];
      if (!library.Read(objects[index], input)) return py::none();
      Require(input.data || input.Elements() == 0, "an input's storage has been freed");
    }
    op_.infer(call);
    for (int index = 0; index < op_.input_count; ++index) {
      Tensor& input = call.inputs[index];
      if (input.Present() && input.Elements() > 0 && !op_.reads_in_place(call, index)) {
        objects[index] = library.Pack(objects[index], input);
      }
    }

    py::tuple outputs(op_.output_count);
    for (int index = 0; index < op_.output_count; ++index) {
      Tensor& output = call.outputs[index];
      if (!(wanted >> index & 1)) output.dtype = DType::kAbsent;
      outputs[index] =
          output.Present() ? library.Allocate(output, objects[0], call.inputs[0]) : py::none();
    }

    const bool small = call.inputs[0].Elements() <= kSmallCallElements;
    const int threads = small ? 1 : library.Threads();
    {
      std::optional<py::gil_scoped_release> release;
      if (!small) release.emplace();
      simulate ? RunOnSimulator(op_, call) : RunOnCpu(op_, call, threads);
    }
    return std::move(outputs);
  }

 private:
  const Operator& op_;
  Attributes attributes_;
};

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
      .def("run", &Kernel::Run);

  module.def("simd_levels", SimdLevels);
  module.def("simd_level", [] { return cpu::ActiveLevel().name; });
  module.def("set_simd_level", [](const std::string& name) { cpu::SetActiveLevel(name.c_str()); });
  module.def("has_threads", cpu::HasThreads);
  module.def("simulated_chip", [] {
    const ascend::Chip chip = SimulatedChip();
    return std::pair(chip.cores, chip.ub_bytes);
  });
  module.def("set_simulated_chip",
             [](int64_t cores, int64_t ub_bytes) { SetSimulatedChip({cores, ub_bytes}); });

  module.def("open_recorder", launch_log::Open);
  module.def("take_launches", TakeLaunches);
  module.def("close_recorder", launch_log::Close);
  module.def("log_reference", [](const std::string& op) {
    if (launch_log::Recording()) launch_log::Add({op, "reference", "formula", false});
  });
}
