// Starts the blocks of each launch on the cores, and lets them use the memory in the order of time.
#include <algorithm>
#include <cmath>
#include <queue>
#include <stdexcept>
#include <utility>

#include "timed_core.h"

namespace jumar::sim {
namespace {

double Figure(const std::map<std::string, double>& figures, const std::string& name) {
  const auto found = figures.find(name);
  if (found == figures.end() || !(found->second > 0) || !std::isfinite(found->second)) {
    throw std::invalid_argument("a chip needs a positive figure for " + name);
  }
  return found->second;
}

// Returns the time at which the last block ends. `timeline` gets the first and the last block, and
// every `timeline_stride`th.
double ReplayLaunch(const LaunchTrace& launch, const TimedCore::Context& context, double start_ns,
                    std::vector<Span>* timeline, int64_t timeline_stride) {
  struct Slot {
    std::optional<TimedCore> core;
    double start_ns;
    bool is_resumed = false;
  };
  const std::vector<std::vector<Step>>& blocks = launch.blocks;
  std::vector<Slot> slots(std::min<size_t>(blocks.size(), std::ceil(context.hardware.cores)));

  // An event is the time at which a core next uses the memory, or comes free.
  using CoreEvent = std::pair<double, size_t>;
  std::priority_queue<CoreEvent, std::vector<CoreEvent>, std::greater<>> events;
  for (size_t core = 0; core < slots.size(); ++core) events.push({start_ns, core});

  const Hardware& hardware = context.hardware;
  const bool is_cold = !context.conditions.code_is_cached;
  const double first_ns = start_ns + hardware.block_ns + is_cold * hardware.cold_launch_ns;
  const double block_ns = hardware.block_ns + is_cold * hardware.cold_block_ns;
  size_t started = 0, waiting = 0;
  double end_ns = start_ns;
  while (!events.empty()) {
    const auto [now_ns, core] = events.top();
    events.pop();
    Slot& slot = slots[core];
    if (slot.core) {
      if (!std::exchange(slot.is_resumed, false)) slot.core->UseMemory();
    } else {
      // Blocks are dispatched one after another. Those beyond the cores wait for a free one.
      if (started == blocks.size()) continue;
      const auto block = static_cast<int32_t>(started++);
      slot.start_ns = std::max(now_ns, first_ns + block * block_ns);
      const bool shown = block % timeline_stride == 0 || started == blocks.size();
      slot.core.emplace(context, launch, block, slot.start_ns, shown ? timeline : nullptr);
    }
    std::optional<double> next_ns = slot.core->Advance();
    if (!next_ns && slot.core->WaitsForOtherCores()) {
      // Every block of such a launch has its own core, and the last to arrive releases them all.
      end_ns = std::max(end_ns, slot.core->EndNs());
      if (++waiting < blocks.size()) continue;
      waiting = 0;
      for (size_t other = 0; other < slots.size(); ++other) {
        slots[other].core->Resume(end_ns);
        slots[other].is_resumed = true;
        events.push({end_ns, other});
      }
      continue;
    }
    if (!next_ns) {
      next_ns = slot.core->EndNs();
      context.totals.block_ns += *next_ns - slot.start_ns;
      end_ns = std::max(end_ns, *next_ns);
      slot.core.reset();
    }
    events.push({*next_ns, core});
  }
  return end_ns;
}

Timing ReplayFrom(double origin_ns, const Trace& trace, const Hardware& hardware,
                  const Conditions& conditions, MemorySystem& memory) {
  int64_t steps = 0;
  for (const LaunchTrace& launch : trace) {
    for (const std::vector<Step>& block : launch.blocks) steps += block.size();
  }
  const int64_t stride = 1 + steps / std::max<int64_t>(conditions.timeline_steps, 1);

  Timing timing;
  double now_ns = origin_ns;
  for (const LaunchTrace& launch : trace) {
    const auto index = static_cast<int32_t>(timing.launches.size());
    LaunchTiming& totals = timing.launches.emplace_back();
    const double hbm_before_ns = memory.HbmBusyNs();
    const double end_ns = ReplayLaunch(
        launch, {hardware, conditions, memory, totals, index}, now_ns + hardware.launch_ns,
        conditions.timeline_steps > 0 ? &timing.timeline : nullptr, stride);
    totals.time_ns = end_ns - now_ns;
    totals.blocks = static_cast<int64_t>(launch.blocks.size());
    totals.ub_bytes = launch.ub_bytes;
    totals.hbm_busy_ns = memory.HbmBusyNs() - hbm_before_ns;
    now_ns = end_ns;
  }
  timing.time_ns = now_ns - origin_ns;
  for (Span& span : timing.timeline) {
    span.start_ns -= origin_ns;
    span.end_ns -= origin_ns;
  }
  return timing;
}

}  // namespace

Hardware::Hardware(const std::map<std::string, double>& figures) {
#define JUMAR_SIM_FIGURE(name) name = Figure(figures, #name);
  JUMAR_SIM_HARDWARE_FIGURES(JUMAR_SIM_FIGURE)
#undef JUMAR_SIM_FIGURE
}

Timing Replay(const Trace& trace, const Hardware& hardware, const Conditions& conditions) {
  MemorySystem memory(hardware, conditions.write_back);
  const double origin_ns =
      conditions.warm ? ReplayFrom(0, trace, hardware, conditions, memory).time_ns : 0;
  return ReplayFrom(origin_ns, trace, hardware, conditions, memory);
}

}  // namespace jumar::sim
