// A trace is the timing model's input: what a kernel issued, in program order and without its data.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "sim/vector_calls.h"

namespace jumar::sim {

struct Step {
  enum Kind : uint8_t {
    kOpenPipe,
    kQueueCall,  // This kind and the next stand for `count` calls.
    kScalarAccess,
    kVector,
    kCopy,
    kSetFlag,
    kWaitFlag,
    kBarrier,
    kBarrierAll,
    kSyncAll,
  };

  Kind kind;
  Pipe pipe = Pipe::kScalar;  // This pipe executes the step.

  // This many of the step's calls are in code that the block has not run before.
  int32_t first_runs = 0;

  // A flag joins `pipe` to `other_pipe`.
  Pipe other_pipe = Pipe::kScalar;
  uint8_t flag_id = 0;

  // A vector instruction takes the cycles of its repeats, and those that bank conflicts add.
  Opcode opcode = {};
  int32_t cycles = 0;
  int32_t conflict_cycles = 0;

  // A copy moves `count` bursts of `length` bytes in global memory, `pitch` bytes apart.
  bool bypasses_l2 = false;
  int32_t count = 1;
  int32_t length = 0;
  uint64_t address = 0;
  int64_t pitch = 0;

  const char* name = "";
  Site site = {};
};

struct LaunchTrace {
  std::vector<std::vector<Step>> blocks;
  int64_t ub_bytes = 0;  // This is the most that any block used.
  int64_t argument_bytes = 0;
  // The model has no figure for these calls, and leaves out some or all of their time.
  std::set<std::string, std::less<>> untimed;
};

// The launches run one after another.
using Trace = std::vector<LaunchTrace>;

}  // namespace jumar::sim
