// Tracks which of a core's instructions are known to have finished before another starts.
//
// Instructions take effect in program order, so results alone would hide a missing sync. Instead
// each pipe keeps a vector clock, which only flags and barriers advance. The compiler's automatic
// synchronisation adds more of those, if it is on.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "fault.h"
#include "sim/simulator.h"

namespace jumar::sim {

// A stamp numbers a core's instructions in program order. Zero means none.
using Stamp = uint32_t;

class Recorder;

class Ordering {
 public:
  // Stamps carry on from `last`, so that what an earlier core left in UB counts as finished.
  Ordering(Stamp last, Mode, Recorder&);

  void Issue(Pipe, const Origin&);
  Stamp Last() const { return first_ + static_cast<Stamp>(history_.size()); }
  const Origin& OriginOf(Stamp stamp) const { return history_[stamp - first_ - 1]; }

  // Returns the latest instruction of `other` that is over before the next one on `pipe` starts.
  Stamp Finished(Pipe other, Pipe pipe) const { return clocks_[Index(pipe)][Index(other)]; }

  // Makes `pipe` wait for `other`, if the compiler would.
  bool SynchroniseAutomatically(Pipe other, Pipe pipe);

  // Stops the kernel because the latest instruction, on `pipe`, does not wait for `earlier`.
  [[noreturn]] void FailUnordered(Pipe pipe, const char* access, Pipe other, Stamp earlier,
                                  const char* earlier_access) const;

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
  using Clock = std::array<Stamp, kPipeCount>;

  struct Flag {
    Clock clock;
    std::optional<Origin> set_by;
    std::optional<Origin> allocated_by;
  };

  Flag& FlagOf(Event, int64_t id, const Origin&);
  Clock After(Pipe) const;
  void Join(Pipe waiting, const Clock&);

  // The documents reserve the last two ids, but a TPipe hands them out if it must.
  int usable_ids_;
  bool automatic_;
  Recorder& recorder_;
  Stamp first_;
  std::vector<Origin> history_;
  Clock issued_;
  std::array<Clock, kPipeCount> clocks_;
  Flag flags_[kPipeCount][kPipeCount][kEventIds];
};

}  // namespace jumar::sim
