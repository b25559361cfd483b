// Executes the flags and barriers within a core, and those between cores.
#include "core.h"

namespace jumar::sim {
namespace {

// The hardware's flags have no address. CANN's SyncAll takes the one with this id.
constexpr int64_t kSyncAllId = 14;
Channel::Key HardwareFlag(int64_t id) { return {nullptr, 0, id % 16}; }

void RequireHardwareFlags(Core& core, const Origin& origin) {
  // The documents forbid it, but the vendor's own samples do it.
  if (!core.is_vector_only || (core.AsCompiled() && !core.options.checks_multicore)) return;
  core.faults.Report(Check::kDeadlock, origin,
                     "would hang, because a vector-only kernel has no flags between cores",
                     "declare the kernel __mix__(0, 1) or KERNEL_TYPE_MIX_AIV_1_0");
}

void Signal(Core& core, const Channel::Key& key, Pipe after) {
  core.channels[key].signals[core.index].push_back(core.ordering.Release(after, core.index));
}

int64_t SendersOf(const Channel& channel, size_t round) {
  return std::count_if(channel.signals.begin(), channel.signals.end(),
                       [=](const auto& sender) { return sender.second.size() > round; });
}

void Await(Core& core, const Channel::Key& key, int64_t senders, const Origin& origin) {
  Channel& channel = core.channels[key];
  const size_t round = channel.waits[core.index]++;
  if (!core.scheduler.WaitUntil([&] { return SendersOf(channel, round) >= senders; })) {
    if (core.count > core.options.cores) {
      Fail(Check::kDeadlock, origin,
           Text("would hang: the launch has ", core.count, " blocks, and only ", core.options.cores,
                " can run at once"),
           "launch no more blocks than the chip has vector cores");
    }
    Fail(Check::kDeadlock, origin,
         Text("would hang: it waits for ", senders, " of the cores, and only ",
              SendersOf(channel, round), " can come"),
         "make every core that takes part call it equally often, even a core that has no work");
  }
  for (const auto& [sender, signals] : channel.signals) {
    if (signals.size() > round) core.ordering.Acquire(signals[round], core.index);
  }
}

// Waits for this core's pipes, and then for `cores` cores to do the same.
void Meet(Core& core, const Channel::Key& key, int64_t cores, const Origin& origin) {
  BarrierAll();
  Signal(core, key, Pipe::kStore);
  core.recorder.NoteUntimed(origin.name);
  if (cores == core.count) {
    core.recorder.Barrier(Step::kSyncAll, Pipe::kScalar);
    Channel& channel = core.channels[key];
    if (SendersOf(channel, channel.waits[core.index]) == cores) core.memory.Settle();
  }
  Await(core, key, cores, origin);
}

}  // namespace

// Cores run in turn here, so one that polls global memory must let the others run.
void Core::LetOthersRunIfPolling(const Global& tensor, int64_t offset, const Origin& origin) {
  constexpr size_t kMostAddresses = 256;
  constexpr int64_t kReadsOfATurn = 1024, kMostReads = 2048 * kReadsOfATurn;
  if (polling.writes_seen != memory.WriteCount() || polling.addresses.size() > kMostAddresses) {
    polling = {memory.WriteCount()};
  }
  polling.addresses.insert(reinterpret_cast<uintptr_t>(tensor.base) + tensor.offset + offset);
  if (++polling.reads % kReadsOfATurn != 0) return;
  if (scheduler.WaitUntil([&] { return memory.WriteCount() != polling.writes_seen; }, true)) return;
  if (polling.reads < kMostReads) return;
  Fail(Check::kDeadlock, origin,
       Text("has read the same few addresses ", kMostReads, " times, and no core changes them"),
       "make a core write the value that the loop waits for, and launch no more blocks than cores");
}

void SetFlag(Event event, int64_t id, Site site) {
  Core& core = Core::Current();
  core.ordering.Set(event, id, core.At("SetFlag", site));
}

void WaitFlag(Event event, int64_t id, Site site) {
  Core& core = Core::Current();
  core.ordering.Wait(event, id, core.At("WaitFlag", site));
}

int8_t FetchEventId(Event event, Site site) {
  Core& core = Core::Current();
  return core.ordering.LowestFreeId(event, core.At("FetchEventID", site));
}

int8_t AllocEventId(Event event, Site site) {
  Core& core = Core::Current();
  return core.ordering.AllocateId(event, core.At("AllocEventID", site));
}

void ReleaseEventId(Event event, int64_t id, Site site) {
  Core& core = Core::Current();
  core.ordering.ReleaseId(event, id, core.At("ReleaseEventID", site));
}

void Barrier(Pipe pipe, Site site) {
  Core& core = Core::Current();
  if (pipe == Pipe::kScalar) {
    return core.faults.Report(Check::kEventMisuse, core.At("PipeBarrier", site),
                              "does not exist for PIPE_S",
                              "remove it: the scalar unit runs in order");
  }
  core.ordering.Barrier(pipe);
  core.recorder.Barrier(Step::kBarrier, pipe);
}

void BarrierAll() {
  Core& core = Core::Current();
  core.ordering.BarrierAll();
  core.recorder.Barrier(Step::kBarrierAll, Pipe::kScalar);
}

void SyncAll(bool vector_cores_only, Site site) {
  Core& core = Core::Current();
  const Origin origin = core.At("SyncAll", site);
  if (!vector_cores_only) {
    core.faults.Report(Check::kDeadlock, origin, "would wait for cube cores, and none is running",
                       "call SyncAll<true>()");
  }
  RequireHardwareFlags(core, origin);
  Meet(core, HardwareFlag(kSyncAllId), core.count, origin);
}

void SetCoreFlag(Pipe after, int64_t id, Site site) {
  Core& core = Core::Current();
  RequireHardwareFlags(core, core.At("CrossCoreSetFlag", site));
  Signal(core, HardwareFlag(id), after);
}

void WaitCoreFlag(int64_t id, Site site) {
  Core& core = Core::Current();
  core.recorder.NoteUntimed("CrossCoreWaitFlag");
  Await(core, HardwareFlag(id), core.count, core.At("CrossCoreWaitFlag", site));
}

void SyncThroughMemory(const Global& flags, int64_t cores, Site site) {
  Core& core = Core::Current();
  const Origin origin = core.At("SyncAll", site);
  RequireInRange(Check::kDeadlock, origin, "usedCores", cores, 0, core.count,
                 "wait for no more cores than were launched");
  if (cores == 0) cores = core.count;
  if (!core.Dry()) {
    const uint8_t* bytes =
        core.memory.Peek(flags, cores * kBlockBytes, origin) + core.index % cores * kBlockBytes;
    if (std::any_of(bytes, bytes + sizeof(int32_t), [](uint8_t byte) { return byte != 0; })) {
      core.faults.Report(Check::kUninitialised, origin, "is given flags that are not zero",
                         "fill its workspace in global memory with zeros first");
    }
  }
  Meet(core, {flags.base + flags.offset, -1, 0}, cores, origin);
}

void SignalThroughMemory(const Global& flags, int64_t block, int64_t id, bool waits, Site site) {
  Core& core = Core::Current();
  const Channel::Key key{flags.base + flags.offset, block, id};
  BarrierAll();
  if (!waits) return Signal(core, key, Pipe::kStore);
  core.recorder.NoteUntimed("IBWait");
  Await(core, key, 1, core.At("IBWait", site));
}

}  // namespace jumar::sim
