// Runs launches, and tells a kernel about its own.
#include "core.h"

#include <cstring>
#include <deque>

namespace jumar::sim {
namespace {

thread_local Core* current_core = nullptr;

}  // namespace

Core::Core(const LaunchState& launch, UnifiedBuffer& ub, int64_t index, Stamp last_stamp)
    : LaunchState(launch),
      ub(ub),
      index(index),
      recorder(launch_recorder, index),
      ordering(last_stamp, options.mode, recorder, faults),
      queues(ub, ordering, faults, !AsCompiled()),
      is_vector_only(context.is_vector_only),
      system_workspace(context.system_workspace) {
  ub.Reset();
  current_core = this;
}

Core::~Core() { current_core = nullptr; }

Core* Core::CurrentOrNull() { return current_core; }

Core& Core::Current() {
  if (!current_core) throw Fault("Ascend C was called outside a kernel's launch");
  current_core->poller.Tick();
  return *current_core;
}

void Core::Issue(Pipe on, const Origin& origin, UnifiedBuffer::Uses reads,
                 UnifiedBuffer::Uses writes) {
  if (Dry()) return;
  ordering.Issue(on, origin);
  ub.Touch(reads, writes, on, ordering);
}

void Core::Finish() {
  // Leaks are found here rather than in ~TPipe, which could not throw.
  for (const OpenedPipe& pipe : pipes) queues.Reset(pipe.pool, pipe.origin);
  ordering.CheckNothingOutstanding();
  if (modes.atomic != Atomic::kNone && !AsCompiled()) {
    faults.Report(Check::kLeak, modes.atomic_origin, "leaves the next kernel's stores atomic",
                  "call SetAtomicNone after the last atomic store");
  }
  recorder.Finish(ub.UsedBytes());
}

// The callback belongs to the launching thread, and a waiting block makes others run elsewhere.
void Poller::PollIfDue() {
  const auto now = std::chrono::steady_clock::now();
  if (!poll_ || now - last_ < std::chrono::milliseconds(100)) return;
  if (std::this_thread::get_id() != launcher_) return;
  last_ = now;
  poll_();
}

Simulator::Options Simulator::OptionsOf(bool is_strict, Architecture architecture) {
  Options options = is_strict ? Options{} : Options{Mode::kAsCompiled, nullptr, kWholeUbBytes};
  options.architecture = architecture;
  // Both of the other chips leave 248 KiB to a kernel, and only the 310P's other 8 can be reached.
  if (architecture != Architecture::k910B) {
    options.ub_bytes = (architecture == Architecture::k310P && !is_strict ? 256 : 248) << 10;
  }
  return options;
}

Simulator::Simulator(const Options& options)
    : options_(options),
      faults_(std::make_unique<FaultLog>(options.faults)),
      memory_(std::make_unique<GlobalMemory>(
          options.mode == Mode::kStrict, options.mode == Mode::kStrict || options.checks_multicore,
          *faults_)),
      recorder_(std::make_unique<Recorder>(options.trace)) {}

Simulator::~Simulator() = default;

void Simulator::Map(const std::string& name, const void* address, int64_t bytes, Access access,
                    void* storage) {
  memory_->Map(name, address, bytes, access, storage ? storage : const_cast<void*>(address));
}

void Simulator::ForEachTouchedRange(const Visitor& visit) const {
  memory_->ForEachTouchedRange(visit);
}

void Simulator::Launch(int64_t blocks, const std::function<void()>& kernel, int64_t argument_bytes,
                       const LaunchContext& context) {
  if (blocks < 1 || blocks > 65535) {
    throw Fault(Text("a launch has ", blocks, " blocks. Cure: launch from 1 to 65535."));
  }
  recorder_->BeginLaunch(blocks, argument_bytes);
  Poller poller(options_.poll);
  std::map<Channel::Key, Channel> channels;
  // A block takes over the UB, and the stamps, of the one that ran on its core before.
  std::deque<std::pair<UnifiedBuffer, Stamp>> cores;
  Scheduler scheduler(blocks, options_.cores, [&](int64_t place, int64_t block) {
    if (place == static_cast<int64_t>(cores.size())) {
      cores.emplace_back(UnifiedBuffer(options_.ub_bytes, options_.mode, *faults_), 0);
    }
    auto& [ub, last_stamp] = cores[place];
    Core core(
        {blocks, options_, context, *faults_, *memory_, *recorder_, poller, scheduler, channels},
        ub, block, last_stamp);
    kernel();
    core.Finish();
    last_stamp = core.ordering.Last();
  });
  scheduler.Run();
  memory_->EndLaunch();
}

void Simulator::CheckOutputsWritten() const { memory_->CheckOutputsWritten(); }

int64_t BlockIndex() { return Core::Current().index; }
int64_t BlockCount() { return Core::Current().count; }
int64_t IssuedInstructions() { return Core::Current().ordering.Last(); }
uint64_t TilingKey() { return Core::Current().context.tiling_key; }
uint8_t*& SystemWorkspace() { return Core::Current().system_workspace; }
void DeclareVectorOnly(bool is_vector_only) { Core::Current().is_vector_only = is_vector_only; }

void InitState() {
  Core& core = Core::Current();
  core.has_known_state = true;
  core.modes = {};
}

void CopyTiling(const uint8_t* address, void* to, int64_t bytes, Site site) {
  Core& core = Core::Current();
  const Origin origin = core.At("GET_TILING_DATA", site);
  const LaunchContext& launch = core.context;
  if (!address || address != launch.tiling) {
    Fail(Check::kOutOfRange, origin, "is not given the launch's tiling data",
         "give the launch its tiling, and pass on the kernel's last argument");
  }
  if (bytes > launch.tiling_bytes || (bytes < launch.tiling_bytes && !core.AsCompiled())) {
    Fail(Check::kOutOfRange, origin,
         Text("reads ", bytes, " bytes of tiling data, and the launch has ", launch.tiling_bytes),
         "use the same struct on the host and in the kernel");
  }
  std::memcpy(to, address, bytes);
}

}  // namespace jumar::sim
