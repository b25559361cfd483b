#include "framework/python/profiling.h"

#include <pybind11/stl.h>

#include "framework/python/kernel.h"
#include "op_host/kernel_table.h"
#include "op_host/tiling/planner.h"
#include "sim/simulator.h"
#include "sim/timing.h"

namespace py = pybind11;
using namespace py::literals;

namespace jumar {
namespace {

using namespace ascend;
using Figures = std::map<std::string, double>;

// A plan holds the launches of a call whose tensors do not exist.
class Plan final : Tuning {
 public:
  Plan(const Kernel& kernel, const std::vector<Kernel::Spec>& inputs, int64_t cores,
       unsigned wanted, const std::optional<std::string>& tuning, const std::string& chip) {
    Require(cores > 0, "a chip has at least one core");
    if (tuning) table_.emplace(*tuning);
    // These fake addresses are far apart, and are never dereferenced.
    uintptr_t tensors = 0;
    const auto next_address = [&](int64_t = 0) {
      return reinterpret_cast<float*>(++tensors << 52);
    };
    Call call = kernel.CallOn(inputs);
    for (Tensor& input : call.inputs) {
      if (input.Present()) input.data = next_address();
      traffic.first += input.DenseBytes();
    }
    Prepare(
        kernel.Op(), call, wanted, [](int) {},
        [&](int index) {
          call.outputs[index].data = next_address();
          traffic.second += call.outputs[index].DenseBytes();
        });
    Planner planner({cores, kMaxUbBytes, this, chip}, next_address, true);
    variant = Run(kernel.Op(), call, planner);
    launches = planner.launches;
  }

  py::list DescribeLaunches() const {
    py::list described;
    for (const Launch& launch : launches) described.append(Describe(launch));
    return described;
  }

  std::string variant;
  mutable std::vector<std::string> keys;
  std::vector<Launch> launches;
  std::pair<int64_t, int64_t> traffic;

 private:
  Knobs For(const Chip& chip, const std::string& problem) const override {
    keys.push_back(KeyOf(chip, problem));
    const Tuning* tuning = table_ ? &*table_ : ActiveTuning();
    return tuning ? tuning->For(chip, problem) : Knobs();
  }

  void NoteCustomKnob(std::string_view name, int64_t value) const override {
    custom_knobs_[py::cast(name)] = value;
  }

  py::dict Describe(const Launch& launch) const {
    if (launch.kernel == KernelId::kCustom) {
      return py::dict("kernel"_a = "own", "cores"_a = launch.blocks, "knobs"_a = custom_knobs_,
                      "tiling"_a = py::bytes(reinterpret_cast<const char*>(launch.tiling),
                                             kMaxCustomTilingBytes));
    }
    const auto [grid, buffers] = launch.TilingAs<TilingPrefix>();
    return py::dict(
        "kernel"_a = RowOf(launch.kernel).entries[launch.variant], "cores"_a = launch.blocks,
        "part"_a = std::pair(grid.part_rows, grid.part_columns),
        "tile"_a = std::pair(grid.tile_rows, grid.tile_columns), "buffers"_a = buffers.input_count);
  }

  std::optional<TuningTable> table_;
  py::dict custom_knobs_;
};

py::dict Describe(const sim::LaunchTiming& t) {
  return py::dict("time_ns"_a = t.time_ns, "ub_bytes"_a = t.ub_bytes, "block_ns"_a = t.block_ns,
                  "busy_ns"_a = t.busy_ns, "setup_ns"_a = t.setup_ns,
                  "vector_startup_ns"_a = t.vector_startup_ns,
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
    Start(plan.launches, JumarLaunch, &simulator);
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
      .def(py::init<bool, bool, bool, int64_t, bool>(), py::kw_only(), "warm"_a = false,
           "write_back"_a = true, "overlap"_a = true, "timeline_steps"_a = 0,
           "code_is_cached"_a = false);
  py::class_<Plan>(module, "Plan")
      .def(py::init<const Kernel&, const std::vector<Kernel::Spec>&, int64_t, unsigned,
                    const std::optional<std::string>&, const std::string&>(),
           "kernel"_a, "inputs"_a, "cores"_a, "wanted"_a = kAllOutputs, "tuning"_a = py::none(),
           "chip"_a = "")
      .def_readonly("variant", &Plan::variant)
      .def_readonly("keys", &Plan::keys)
      .def_readonly("traffic", &Plan::traffic)
      .def_property_readonly("launches", &Plan::DescribeLaunches)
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
