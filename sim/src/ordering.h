// Tracks which of a core's instructions are known to have finished before another starts.
//
// Instructions take effect in program order, so results alone would hide a missing sync. Instead
// each pipe keeps a vector clock, which only flags and barriers advance. The compiler's automatic
// synchronisation adds more of those, if it is on.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "fault.h"
#include "sim/simulator.h"

namespace jumar::sim {

// A stamp numbers a core's instructions in program order. Zero means none.
using Stamp = uint32_t;

// A clock has a stamp for each pipe. That instruction and the pipe's earlier ones are over.
using PipeClock = std::array<Stamp, kPipeCount>;

// This has a clock for each block, up to the last that is known of. It is null until the core has
// waited for another.
using CoreClocks = std::shared_ptr<const std::vector<PipeClock>>;

class BlockRecorder;

class Ordering {
 public:
  // Stamps carry on from `last`, so that what an earlier core left in UB counts as finished.
  Ordering(Stamp last, Mode, BlockRecorder&, FaultLog&);

  void Issue(Pipe, const Origin&);
  Stamp Last() const { return first_ + static_cast<Stamp>(history_.size()); }
  const Origin& OriginOf(Stamp stamp) const { return history_[stamp - first_ - 1]; }

  // Returns the latest instruction of `other` that is over before the next one on `pipe` starts.
  Stamp Finished(Pipe other, Pipe pipe) const { return clocks_[Index(pipe)][Index(other)]; }

  // Returns what is over once all that was issued to the pipe is.
  PipeClock After(Pipe) const;

  // The latest instruction, on `pipe`, must follow `earlier`. It is a fault unless it waits for
  // that, or the compiler would make it.
  void RequireAfter(Pipe pipe, const char* access, Pipe other, Stamp earlier,
                    const char* earlier_access);

  // Returns what another core knows to be over, once it sees a flag that follows this core's
  // `pipe`.
  CoreClocks Release(Pipe, int64_t core) const;
  static CoreClocks Released(const CoreClocks& known, int64_t core, const PipeClock& own);
  void Acquire(const CoreClocks&, int64_t core);
  const CoreClocks& OtherCores() const { return other_cores_; }

  void Barrier(Pipe);
  void BarrierAll();
  void Set(Event, int64_t id, const Origin&);
  void Wait(Event, int64_t id, const Origin&);

  int8_t LowestFreeId(Event, const Origin&);
  int8_t AllocateId(Event, const Origin&);
  void ReleaseId(Event, int64_t id, const Origin&);

  void CheckNothingOutstanding() const;

  static constexpr int Index(Pipe pipe) { return static_cast<int>(pipe); }

 private:
  static constexpr int kEventIds = 8;

  struct Flag {
    PipeClock clock;
    std::optional<Origin> set_by;
    std::optional<Origin> allocated_by;
    int64_t surplus = 0;  // After a fault, each further set is kept for a wait of its own.
  };

  // Makes `pipe` wait for `other`, if the compiler would.
  bool SynchroniseAutomatically(Pipe other, Pipe pipe);
  Flag& FlagOf(Event, int64_t id, const Origin&);
  void Join(Pipe waiting, const PipeClock&);

  // The documents reserve the last two ids, but a TPipe hands them out if it must.
  int usable_ids_;
  bool automatic_;
  BlockRecorder& recorder_;
  FaultLog& faults_;
  CoreClocks other_cores_;
  Stamp first_;
  std::vector<Origin> history_;
  PipeClock issued_;
  std::array<PipeClock, kPipeCount> clocks_;
  Flag flags_[kPipeCount][kPipeCount][kEventIds];
};

}  // namespace jumar::sim
