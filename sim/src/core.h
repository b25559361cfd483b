// One vector core, for the length of one block.
#pragma once

#include "../timing/recorder.h"
#include "global_memory.h"
#include "queues.h"

namespace jumar::sim {

struct Core {
  Core(int64_t index, int64_t count, Mode mode, GlobalMemory& memory, UnifiedBuffer& ub,
       Recorder& recorder, Stamp last_stamp);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  ~Core();

  // The core that this thread is running.
  static Core& Current();

  bool Dry() const { return mode == Mode::kDry; }
  Origin At(const char* name, Site site) const { return {name, site, index}; }

  int64_t index;
  int64_t count;
  Mode mode;
  GlobalMemory& memory;
  UnifiedBuffer& ub;
  Recorder& recorder;
  Ordering ordering;
  Queues queues;
  void* pipe = nullptr;
  std::optional<Origin> pipe_origin;
};

}  // namespace jumar::sim
