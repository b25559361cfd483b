// Holds the state of one vector core while it runs one block.
#pragma once

#include <chrono>
#include <set>
#include <tuple>

#include "../timing/recorder.h"
#include "global_memory.h"
#include "queues.h"
#include "scheduler.h"

namespace jumar::sim {

class Poller {
 public:
  explicit Poller(void (*poll)()) : poll_(poll) {}

  // Each instruction calls this. It seldom reads the clock, which costs more than many of them.
  void Tick() {
    if (++ticks_ % 4096 == 0) PollIfDue();
  }

 private:
  void PollIfDue();

  void (*poll_)();
  uint32_t ticks_ = 0;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
  std::thread::id launcher_ = std::this_thread::get_id();
};

// A channel carries one flag between cores. A core's nth wait takes the nth signal of each sender.
struct Channel {
  using Key = std::tuple<const void*, int64_t, int64_t>;

  std::map<int64_t, std::vector<CoreClocks>> signals;
  std::map<int64_t, size_t> waits;
};

// The cores of one launch share this.
struct LaunchState {
  int64_t count;
  const Simulator::Options& options;
  const LaunchContext& context;
  FaultLog& faults;
  GlobalMemory& memory;
  Recorder& launch_recorder;
  Poller& poller;
  Scheduler& scheduler;
  std::map<Channel::Key, Channel>& channels;
};

// These registers steer later instructions. InitSocState and a new TPipe reset them.
struct Modes {
  LaneSet mask = ~LaneSet{0};
  bool is_counter_mode = false;
  Atomic atomic = Atomic::kNone;
  Type atomic_type = Type::kFloat;
  Origin atomic_origin = {};
};

struct Core : LaunchState {
  Core(const LaunchState&, UnifiedBuffer&, int64_t index, Stamp last_stamp);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  ~Core();

  // Returns the core that this thread is running.
  static Core& Current();
  static Core* CurrentOrNull();

  bool Dry() const { return options.mode == Mode::kDry; }
  bool AsCompiled() const { return options.mode == Mode::kAsCompiled; }
  Origin At(const char* name, Site site) const { return {name, site, index}; }

  // Issues an instruction, and checks and records its accesses to UB. A dry run does neither.
  void Issue(Pipe, const Origin&, UnifiedBuffer::Uses reads, UnifiedBuffer::Uses writes);

  // Each read of global memory calls this first.
  void LetOthersRunIfPolling(const Global&, int64_t offset, const Origin&);

  // Checks that the block leaves nothing behind for the next kernel.
  void Finish();

  struct OpenedPipe {
    void* address;  // It is null once the TPipe is destroyed.
    int32_t pool;
    Origin origin;
  };

  // This counts the reads of a few addresses since anything was written to global memory.
  struct Polling {
    int64_t writes_seen = 0;
    int64_t reads = 0;
    std::set<uintptr_t> addresses = {};
  };

  UnifiedBuffer& ub;
  int64_t index;
  BlockRecorder recorder;
  Ordering ordering;
  Queues queues;
  std::vector<OpenedPipe> pipes;
  bool has_known_state = false;  // A core keeps the masks and modes of the last kernel.
  bool is_vector_only;
  uint8_t* system_workspace;
  Modes modes;
  Polling polling;
  bool has_just_cleaned_cache = false;
  std::optional<uint64_t> pad_value;
  std::optional<float> dequantisation_scale;
  std::optional<int64_t> last_sum;
  uint16_t merged_from[4] = {};
};

}  // namespace jumar::sim
