#include "ordering.h"

#include <algorithm>

#include "../timing/recorder.h"

namespace jumar::sim {

Ordering::Ordering(Stamp last, Mode mode, BlockRecorder& recorder, FaultLog& faults)
    : usable_ids_(mode == Mode::kStrict ? kEventIds - 2 : kEventIds),
      automatic_(mode == Mode::kAsCompiled),
      recorder_(recorder),
      faults_(faults),
      first_(last) {
  issued_.fill(last);
  clocks_.fill(issued_);
}

void Ordering::Issue(Pipe pipe, const Origin& origin) {
  if (pipe == Pipe::kScalar) Barrier(pipe);  // The scalar unit runs in order.
  if (pipe == Pipe::kVector && automatic_) Barrier(pipe);
  history_.push_back(origin);
  issued_[Index(pipe)] = Last();
}

void Ordering::RequireAfter(Pipe pipe, const char* access, Pipe other, Stamp earlier,
                            const char* earlier_access) {
  if (earlier <= Finished(other, pipe) || SynchroniseAutomatically(other, pipe)) return;
  const Event event{other, pipe};
  faults_.Report(Check::kMissingSync, history_.back(),
                 Text(access, " memory that ", OriginOf(earlier), " may still be ", earlier_access),
                 pipe == other
                     ? Text("put PipeBarrier<PIPE_", pipe, ">() between them")
                     : Text("put SetFlag and WaitFlag<HardEvent::", event,
                            "> between them, or pass the buffer through a queue that does"));
}

CoreClocks Ordering::Released(const CoreClocks& known, int64_t core, const PipeClock& own) {
  std::vector<PipeClock> clocks = known ? *known : std::vector<PipeClock>();
  clocks.resize(std::max<size_t>(clocks.size(), core + 1));
  clocks[core] = own;
  return std::make_shared<const std::vector<PipeClock>>(std::move(clocks));
}

CoreClocks Ordering::Release(Pipe pipe, int64_t core) const {
  PipeClock own = After(pipe);
  own[Index(Pipe::kScalar)] = issued_[Index(Pipe::kScalar)];
  return Released(other_cores_, core, own);
}

void Ordering::Acquire(const CoreClocks& released, int64_t core) {
  std::vector<PipeClock> clocks = other_cores_ ? *other_cores_ : std::vector<PipeClock>();
  clocks.resize(std::max({clocks.size(), released->size(), static_cast<size_t>(core + 1)}));
  for (size_t other = 0; other < released->size(); ++other) {
    for (int pipe = 0; pipe < kPipeCount; ++pipe) {
      clocks[other][pipe] = std::max(clocks[other][pipe], (*released)[other][pipe]);
    }
  }
  Join(Pipe::kScalar, clocks[core]);
  other_cores_ = std::make_shared<const std::vector<PipeClock>>(std::move(clocks));
}

void Ordering::Barrier(Pipe pipe) { clocks_[Index(pipe)][Index(pipe)] = issued_[Index(pipe)]; }

void Ordering::BarrierAll() { clocks_.fill(issued_); }

Ordering::Flag& Ordering::FlagOf(Event event, int64_t id, const Origin& origin) {
  RequireInRange(Check::kEventMisuse, origin, "event id", id, 0, usable_ids_ - 1,
                 "take the id from AllocEventID or FetchEventID");
  return flags_[Index(event.from)][Index(event.to)][id];
}

void Ordering::Set(Event event, int64_t id, const Origin& origin) {
  Flag& flag = FlagOf(event, id, origin);
  if (flag.set_by) {
    const std::string problem =
        Text("sets ", event, " id ", id, ", which ", *flag.set_by, " set and nothing waited for");
    const char* cure = "wait first, or take a separate id from AllocEventID";
    if (!automatic_) Fail(Check::kEventMisuse, origin, problem, cure);
    faults_.Report(Check::kEventMisuse, origin, problem, cure);
    ++flag.surplus;
  }
  flag.set_by = origin;
  flag.clock = After(event.from);
  recorder_.Flag(Step::kSetFlag, event, id);
}

void Ordering::Wait(Event event, int64_t id, const Origin& origin) {
  Flag& flag = FlagOf(event, id, origin);
  if (!flag.set_by) {
    Fail(Check::kDeadlock, origin, Text("waits for ", event, " id ", id, ", which is not set"),
         "call SetFlag with the same event and id first");
  }
  if (flag.surplus > 0) {
    --flag.surplus;
  } else {
    flag.set_by.reset();
  }
  Join(event.to, flag.clock);
  recorder_.Flag(Step::kWaitFlag, event, id);
}

bool Ordering::SynchroniseAutomatically(Pipe other, Pipe pipe) {
  if (!automatic_ || (other != Pipe::kScalar && pipe != Pipe::kScalar)) return false;
  Join(pipe, After(other));
  for (const Step::Kind kind : {Step::kSetFlag, Step::kWaitFlag}) {
    recorder_.Flag(kind, {other, pipe}, kEventIds);
  }
  return true;
}

PipeClock Ordering::After(Pipe pipe) const {
  PipeClock clock = clocks_[Index(pipe)];
  clock[Index(pipe)] = issued_[Index(pipe)];
  return clock;
}

void Ordering::Join(Pipe waiting, const PipeClock& clock) {
  for (int pipe = 0; pipe < kPipeCount; ++pipe) {
    // The scalar unit issues for every pipe, so they all wait when it does.
    if (pipe != Index(waiting) && waiting != Pipe::kScalar) continue;
    for (int other = 0; other < kPipeCount; ++other) {
      clocks_[pipe][other] = std::max(clocks_[pipe][other], clock[other]);
    }
  }
}

int8_t Ordering::LowestFreeId(Event event, const Origin& origin) {
  for (int8_t id = 0; id < usable_ids_; ++id) {
    if (!FlagOf(event, id, origin).allocated_by) return id;
  }
  Fail(Check::kEventMisuse, origin,
       Text("needs another ", event, " id, and all ", usable_ids_, " are held"),
       "release an id, or use fewer queue buffers: each holds one while it is queued or free");
}

int8_t Ordering::AllocateId(Event event, const Origin& origin) {
  const int8_t id = LowestFreeId(event, origin);
  FlagOf(event, id, origin).allocated_by = origin;
  return id;
}

void Ordering::ReleaseId(Event event, int64_t id, const Origin& origin) {
  Flag& flag = FlagOf(event, id, origin);
  if (!flag.allocated_by) {
    Fail(Check::kEventMisuse, origin, Text("releases ", event, " id ", id, ", which is not held"),
         "release each id from AllocEventID once");
  }
  flag.allocated_by.reset();
}

void Ordering::CheckNothingOutstanding() const {
  for (const auto& from : flags_) {
    for (const auto& to : from) {
      for (const Flag& flag : to) {
        if (flag.set_by) {
          faults_.Report(Check::kLeak, *flag.set_by,
                         "sets a flag that would survive into the next kernel",
                         "match it with a WaitFlag");
        }
        // The ids belong to the TPipe, so one that is still held cannot harm the next kernel.
        if (flag.allocated_by && !automatic_) {
          faults_.Report(Check::kLeak, *flag.allocated_by,
                         "takes an event id that is never released", "call ReleaseEventID");
        }
      }
    }
  }
}

}  // namespace jumar::sim
