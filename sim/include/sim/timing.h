// The timing model replays a Trace on each core's four pipes and the memory that the cores share.
// docs/figures/timing-model.md describes it, and gives its measured error.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "sim/trace.h"

// These figures describe a chip. sim/timing/model.csv has their values, meanings and sources.
#define JUMAR_SIM_HARDWARE_FIGURES(X) \
  X(cores)                            \
  X(clock_ghz)                        \
  X(l2_mib)                           \
  X(hbm_gb_per_s)                     \
  X(l2_gb_per_s)                      \
  X(hit_bytes_per_cycle)              \
  X(miss_bytes_per_cycle)             \
  X(store_bytes_per_cycle)            \
  X(load_latency_ns)                  \
  X(store_latency_ns)                 \
  X(copy_cycles)                      \
  X(line_turn_ns)                     \
  X(launch_ns)                        \
  X(block_ns)                         \
  X(cold_launch_ns)                   \
  X(cold_block_ns)                    \
  X(argument_line_ns)                 \
  X(fetch_ns)                         \
  X(fetch_turn_ns)                    \
  X(cached_calls)                     \
  X(call_cycles)                      \
  X(open_pipe_ns)                     \
  X(queue_depth)                      \
  X(issue_cycles)                     \
  X(queue_call_cycles)                \
  X(scalar_access_cycles)             \
  X(block_reduce_cycles)              \
  X(whole_reduce_cycles)

namespace jumar::sim {

struct Hardware {
  // Throws std::invalid_argument unless every figure is there, and positive.
  explicit Hardware(const std::map<std::string, double>& figures);

#define JUMAR_SIM_FIGURE(name) double name;
  JUMAR_SIM_HARDWARE_FIGURES(JUMAR_SIM_FIGURE)
#undef JUMAR_SIM_FIGURE
};

struct Conditions {
  // L2 is as an identical run left it. Otherwise it holds nothing of use, and nothing to write
  // back.
  bool warm = false;
  // Every line that is written costs HBM time at once. Otherwise it does if L2 has to evict it.
  bool write_back = true;
  // Without overlap, a core starts an instruction only when its earlier ones are over.
  bool overlap = true;
  // The timeline covers as many blocks as fit this many steps, and at least one. With 0 there is no
  // timeline.
  int64_t timeline_steps = 0;
  // The cores have just run this kernel, as in a benchmark's loop. In a model they have not.
  bool code_is_cached = false;
};

struct Span {
  int32_t launch;
  int32_t block;
  Pipe pipe;
  double start_ns;
  double end_ns;
  const char* name;
  Site site;
};

struct LaunchTiming {
  double time_ns = 0;
  int64_t blocks = 0;
  int64_t ub_bytes = 0;
  // The remaining fields are sums over the blocks.
  double block_ns = 0;
  std::array<double, kPipeCount> busy_ns = {};
  double setup_ns = 0;  // The scalar unit reads arguments, opens the TPipe and fetches code.
  double vector_startup_ns = 0;
  double vector_conflict_ns = 0;
  int64_t vector_instructions = 0;
  int64_t copies = 0;
  int64_t loaded_bytes = 0;
  int64_t stored_bytes = 0;
  double hbm_busy_ns = 0;
};

struct Timing {
  double time_ns = 0;
  std::vector<LaunchTiming> launches;
  std::vector<Span> timeline;
};

Timing Replay(const Trace&, const Hardware&, const Conditions& = {});

// Returns the roofline: the time of the fastest plain copy that loads and stores so many bytes.
double CopyTimeNs(int64_t loaded_bytes, int64_t stored_bytes, const Hardware&,
                  const Conditions& = {});

}  // namespace jumar::sim
