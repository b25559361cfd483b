#include "framework/python/profiling.h"

#include <pybind11/stl.h>

#include "framework/python/kernel.h"
#include "op_host/ascend_backend.h"
#include "sim/simulator.h"
#include "sim/timing.h"

namespace py = pybind11;
using namespace py::literals;

namespace jumar {
namespace {

using namespace ascend;
using Figures = std::map<std::string, double>;

class Plan final : Tuning, AscendBackend {
 public:
  Plan(const Kernel& kernel, const std::vector<Kernel::Spec>& inputs, int64_t cores,
       unsigned wanted, const std::optional<std::string>& tuning)
      : AscendBackend({cores, kMaxUbBytes, this}) {
    Require(cores > 0, "a chip has at least one core");
    if (tuning) table_.emplace(*tuning);
    const Call call = kernel.Imagine(inputs, wanted);
    for (const Tensor& input : call.inputs) traffic.first += BytesOf(input);
    for (const Tensor& output : call.outputs) traffic.second += BytesOf(output);
    variant = Run(kernel.Op(), call, *this);
  }

  std::string variant;
  mutable std::vector<std::string> keys;
  std::vector<Launch> launches;
  std::pair<int64_t, int64_t> traffic;

 private:
  static int64_t BytesOf(const Tensor& tensor) {
    return tensor.Present() ? tensor.DenseBytes() : 0;
  }

  Knobs For(const std::string& key) const override {
    keys.push_back(key);
    const Tuning* tuning = table_ ? &*table_ : ActiveTuning();
    return tuning ? tuning->For(key) : Knobs();
  }

  float* Workspace(int64_t) override { return reinterpret_cast<float*>(++workspaces_ << 52); }
  void Submit(const Launch& launch) override { launches.push_back(launch); }
  bool Simulates() const override { return true; }

  std::optional<TuningTable> table_;
  uintptr_t workspaces_ = Call::kMaxInputs + Call::kMaxOutputs;
};

py::dict DescribeCustom(const Launch& launch) {
  py::dict knobs;
  for (size_t k = 0; k < std::size(kKnobs); ++k) {
    if (launch.own.knobs[k]) knobs[py::cast(kKnobs[k].first)] = launch.own.knobs[k];
  }
  return py::dict("kernel"_a = "own", "cores"_a = launch.blocks, "knobs"_a = knobs,
                  "tiling"_a = py::bytes(reinterpret_cast<const char*>(launch.own.bytes),
                                         sizeof launch.own.bytes));
}

py::dict Describe(const Launch& launch) {
  if (launch.family == Family::kCustom) return DescribeCustom(launch);
  const auto describe = [&](const std::string& kernel, const auto& tiling, int64_t partial_sums) {
    const Grid& grid = tiling.grid;
    return py::dict("kernel"_a = kernel, "cores"_a = launch.blocks,
                    "part"_a = std::pair(grid.part_rows, grid.part_columns),
                    "tile"_a = std::pair(grid.tile_rows, grid.tile_columns),
                    "buffers"_a = tiling.buffers.input_count, "partial_sums"_a = partial_sums);
  };
  if (launch.family == Family::kArithmetic) return describe("arithmetic", launch.arithmetic, 0);
  const bool along_row = static_cast<Along>(launch.key) == Along::kRow;
  const std::string along = along_row ? "_rows" : "_columns";
  if (launch.family == Family::kSum) {
    const Grid& grid = launch.sum.grid;
    return describe("sum" + along, launch.sum, along_row ? grid.column_parts : grid.row_parts);
  }
  if (launch.family == Family::kMap) {
    const MapProblem& problem = launch.map.problem;
    const std::string direction = problem.backward ? "_backward" : "";
    return describe(problem.elementwise ? "gelu" + direction : "softmax" + direction + along,
                    launch.map, 0);
  }
  static const char* const kStages[] = {"", "_partial", "_final", "_columns"};
  const std::string kernel = launch.family == Family::kNormForward ? "norm" : "norm_backward";
  return describe(kernel + kStages[launch.key], launch.norm,
                  ParameterSums(static_cast<Stage>(launch.key), launch.norm.grid));
}

py::list Launches(const Plan& plan) {
  py::list launches;
  for (const Launch& launch : plan.launches) launches.append(Describe(launch));
  return launches;
}

py::dict Describe(const sim::LaunchTiming& t) {
  return py::dict("time_ns"_a = t.time_ns, "ub_bytes"_a = t.ub_bytes, "block_ns"_a = t.block_ns,
                  "busy_ns"_a = t.busy_ns, "vector_startup_ns"_a = t.vector_startup_ns,
                  "vector_conflict_ns"_a = t.vector_conflict_ns,
                  "vector_instructions"_a = t.vector_instructions, "copies"_a = t.copies,
                  "loaded_bytes"_a = t.loaded_bytes, "stored_bytes"_a = t.stored_bytes,
                  "hbm_busy_ns"_a = t.hbm_busy_ns);
}

py::dict Replay(const Plan& plan, const Figures& chip, const sim::Conditions& conditions) {
  sim::Timing timing;
  {
    const WithoutGil release;
    sim::Trace trace;
    sim::Simulator simulator(
        {sim::Mode::kDry, &trace, sim::Simulator::kUbBytes, RaiseIfInterrupted});
    for (const Launch& launch : plan.launches) launch.Start(JumarLaunch, &simulator);
    timing = sim::Replay(trace, sim::Hardware(chip), conditions);
  }
  py::list launches, timeline;
  for (const sim::LaunchTiming& launch : timing.launches) launches.append(Describe(launch));
  for (const sim::Span& s : timing.timeline) {
    timeline.append(py::make_tuple(s.launch, s.block, static_cast<int>(s.pipe), s.start_ns,
                                   s.end_ns, s.name, s.site.file, s.site.line));
  }
  return py::dict("time_ns"_a = timing.time_ns, "launches"_a = launches, "timeline"_a = timeline);
}

py::dict ParseTuning(const py::bytes& text) {
  py::dict entries;
  for (const auto& [key, knobs] : TuningTable(std::string_view(text)).entries) {
    py::dict values;
    for (const auto& [name, field] : kKnobs) values[py::cast(name)] = knobs.*field;
    entries[py::str(key)] = values;
  }
  return entries;
}

}  // namespace

void DefineProfiling(py::module_& module) {
  py::class_<sim::Conditions>(module, "Conditions")
      .def(py::init<bool, bool, bool, int64_t>(), py::kw_only(), "warm"_a = false,
           "write_back"_a = true, "overlap"_a = true, "timeline_steps"_a = 0);
  py::class_<Plan>(module, "Plan")
      .def(py::init<const Kernel&, const std::vector<Kernel::Spec>&, int64_t, unsigned,
                    const std::optional<std::string>&>(),
           "kernel"_a, "inputs"_a, "cores"_a, "wanted"_a = 0xff, "tuning"_a = py::none())
      .def_readonly("variant", &Plan::variant)
      .def_readonly("keys", &Plan::keys)
      .def_readonly("traffic", &Plan::traffic)
      .def_property_readonly("launches", Launches)
      .def("replay", Replay);
  module.def("copy_time_us", [](int64_t loaded, int64_t stored, const Figures& chip,
                                const sim::Conditions& conditions) {
    const WithoutGil release;
    return sim::CopyTimeNs(loaded, stored, sim::Hardware(chip), conditions) / 1e3;
  });
  module.def("tuning_file_path", [] { return py::bytes(TuningFilePath()); });
  module.def("parse_tuning", ParseTuning);
  module.def("activate_tuning", ActivateTuning);
}

}  // namespace jumar
