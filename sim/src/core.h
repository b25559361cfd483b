// Holds the state of one vector core while it runs one block.
#pragma once

#include <chrono>

#include "../timing/recorder.h"
#include "global_memory.h"
#include "queues.h"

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
};

// The cores of one launch share this.
struct LaunchState {
  int64_t count;
  Mode mode;
  std::optional<uint32_t> ulp_seed;
  GlobalMemory& memory;
  UnifiedBuffer& ub;
  Recorder& recorder;
  Poller& poller;
};

struct Core : LaunchState {
  Core(const LaunchState&, int64_t index, Stamp last_stamp);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  ~Core();

  // Returns the core that this thread is running.
  static Core& Current();

  bool Dry() const { return mode == Mode::kDry; }
  Origin At(const char* name, Site site) const { return {name, site, index}; }

  // Issues an instruction, and checks and records its accesses to UB. A dry run does neither.
  void Issue(Pipe, const Origin&, const UnifiedBuffer::Use* reads, int read_count,
             const UnifiedBuffer::Use* write);

  int64_t index;
  Ordering ordering;
  Queues queues;
  bool has_known_state = false;  // A core keeps the masks and modes of the last kernel.
  void* pipe = nullptr;
  std::optional<Origin> pipe_origin;
};

}  // namespace jumar::sim
