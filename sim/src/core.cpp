// Runs launches, and executes the instructions of the scalar unit.
#include "core.h"

#include <cstring>

namespace jumar::sim {
namespace {

thread_local Core* current_core = nullptr;

Origin QueueCall(Core& core, const char* name, Site site) {
  const Origin origin = core.At(name, site);
  core.recorder.Scalar(Step::kQueueCall, origin);
  return origin;
}

Local PartOf(Local whole, int64_t offset, int64_t elements, const Core& core,
             const Origin& origin) {
  const Footprint part{whole.address + offset, elements * SizeOf(whole.type)};
  core.ub.CheckAddress(whole, part, kBlockBytes, origin);
  return {whole.buffer, whole.lease, part.start, part.End(), whole.type};
}

uint8_t* ScalarAccess(const char* name, const Local& tensor, int64_t index, bool write, Site site) {
  Core& core = Core::Current();
  const int64_t size = SizeOf(tensor.type);
  const UnifiedBuffer::Use use{&tensor, {tensor.address + index * size, size}};
  const Origin origin = core.At(name, site);
  core.ub.CheckAddress(tensor, use.footprint, size, origin);
  core.Issue(Pipe::kScalar, origin, &use, write ? 0 : 1, write ? &use : nullptr);
  core.recorder.Scalar(Step::kScalarAccess, origin);
  uint8_t* element = core.ub.At(use.footprint.start);
  if (core.Dry()) std::memset(element, 0, size);
  return element;
}

}  // namespace

Core::Core(const LaunchState& launch, int64_t index, Stamp last_stamp)
    : LaunchState(launch),
      index(index),
      ordering(last_stamp, mode, recorder),
      queues(ub, ordering) {
  ub.Reset();
  current_core = this;
}

Core::~Core() { current_core = nullptr; }

Core& Core::Current() {
  if (!current_core) throw Fault("Ascend C was called outside Simulator::Launch");
  current_core->poller.Tick();
  return *current_core;
}

void Core::Issue(Pipe on, const Origin& origin, const UnifiedBuffer::Use* reads, int read_count,
                 const UnifiedBuffer::Use* write) {
  if (Dry()) return;
  ordering.Issue(on, origin);
  ub.Touch(reads, read_count, write, on, ordering);
}

void Poller::PollIfDue() {
  const auto now = std::chrono::steady_clock::now();
  if (!poll_ || now - last_ < std::chrono::milliseconds(100)) return;
  last_ = now;
  poll_();
}

Simulator::Simulator(const Options& options)
    : options_(options),
      memory_(std::make_unique<GlobalMemory>()),
      recorder_(std::make_unique<Recorder>(options.trace)) {}

Simulator::~Simulator() = default;

void Simulator::Map(const std::string& name, const void* address, int64_t bytes, Access access,
                    void* storage) {
  memory_->Map(name, address, bytes, access, storage ? storage : const_cast<void*>(address));
}

void Simulator::ForEachTouchedRange(const Visitor& visit) const {
  memory_->ForEachTouchedRange(visit);
}

void Simulator::Launch(int64_t blocks, const std::function<void()>& kernel,
                       int64_t argument_bytes) {
  if (blocks < 1 || blocks > 65535) {
    throw Fault(Text("a launch has ", blocks, " blocks. Cure: launch from 1 to 65535."));
  }
  UnifiedBuffer ub(options_.ub_bytes, options_.mode == Mode::kStrict);
  recorder_->BeginLaunch(argument_bytes);
  Stamp last_stamp = 0;
  Poller poller(options_.poll);
  const LaunchState launch{blocks,     options_.mode, options_.ulp_seed, *memory_, ub,
                           *recorder_, poller};
  for (int64_t block = 0; block < blocks; ++block) {
    Core core(launch, block, last_stamp);
    recorder_->BeginBlock();
    kernel();
    // Leaks are found here rather than in ~TPipe, which could not throw.
    if (core.pipe_origin) core.queues.Drain(*core.pipe_origin);
    core.ordering.CheckNothingOutstanding();
    last_stamp = core.ordering.Last();
    recorder_->EndBlock(ub.UsedBytes());
  }
  memory_->EndLaunch();
}

void Simulator::CheckOutputsWritten() const { memory_->CheckOutputsWritten(); }

int64_t BlockIndex() { return Core::Current().index; }
int64_t BlockCount() { return Core::Current().count; }
void InitState() { Core::Current().has_known_state = true; }

void OpenPipe(void* pipe, Site site) {
  Core& core = Core::Current();
  if (core.pipe_origin) {
    Fail(Check::kQueueMisuse, core.At("TPipe", site), Text("follows the ", *core.pipe_origin),
         "create one TPipe in the kernel's entry and pass its address on");
  }
  core.pipe = pipe;
  core.pipe_origin = core.At("TPipe", site);
  core.recorder.Scalar(Step::kOpenPipe, *core.pipe_origin);
}

void ClosePipe() noexcept { current_core->pipe = nullptr; }
void* CurrentPipe() { return Core::Current().pipe; }

int32_t InitQueue(int32_t queue, Position position, int32_t depth, int64_t buffers, int64_t bytes,
                  Site site) {
  Core& core = Core::Current();
  return core.queues.Init(queue, position, depth, buffers, bytes,
                          QueueCall(core, "InitBuffer", site));
}

Local BufferOf(int32_t queue, Type type, int64_t offset, int64_t elements, Site site) {
  Core& core = Core::Current();
  const Origin origin = core.At("Get", site);
  const Local whole = core.queues.Whole(queue, type, origin);
  return elements < 0 ? whole : PartOf(whole, offset, elements, core, origin);
}

Local FixedTensor(Type type, int64_t address, int64_t elements, Site site) {
  Core& core = Core::Current();
  const Origin origin = core.At("LocalTensor", site);
  if (core.pipe_origin) {
    Fail(Check::kQueueMisuse, origin, Text("gives an address beside the ", *core.pipe_origin),
         "take every tensor from the TPipe, or do without one");
  }
  if (core.mode == Mode::kStrict && !core.has_known_state) {
    Fail(Check::kUninitialised, origin,
         "is made on a core that has the last kernel's masks and modes",
         "call InitSocState() first, or use a TPipe");
  }
  const Local tensor = PartOf(core.ub.Everything(type, origin), address, elements, core, origin);
  core.ub.NoteFixed(tensor);
  return tensor;
}

void Discard(const Local& tensor) { Core::Current().ub.Discard(tensor); }

Local AllocTensor(int32_t queue, Type type, Site site) {
  Core& core = Core::Current();
  return core.queues.Alloc(queue, type, QueueCall(core, "AllocTensor", site));
}

void EnQue(int32_t queue, const Local& tensor, Site site) {
  Core& core = Core::Current();
  core.queues.EnQue(queue, tensor, QueueCall(core, "EnQue", site));
}

Local DeQue(int32_t queue, Type type, Site site) {
  Core& core = Core::Current();
  return core.queues.DeQue(queue, type, QueueCall(core, "DeQue", site));
}

void FreeTensor(int32_t queue, const Local& tensor, Site site) {
  Core& core = Core::Current();
  core.queues.Free(queue, tensor, QueueCall(core, "FreeTensor", site));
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
    Fail(Check::kEventMisuse, core.At("PipeBarrier", site), "does not exist for PIPE_S",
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

int64_t ElementCount(const Local& tensor) {
  return (tensor.end - tensor.address) / SizeOf(tensor.type);
}

void UseWorkTensor(const Local& work, int64_t clobbered_elements, Site site) {
  Core& core = Core::Current();
  if (core.mode != Mode::kStrict) return;
  const Origin origin = core.At("a reduction's work tensor", site);
  if (!core.pipe) {
    Fail(Check::kQueueMisuse, origin, "needs a TPipe",
         "create one, or use WholeReduceSum or WholeReduceMax");
  }
  if (clobbered_elements == 0) return;
  const UnifiedBuffer::Use use{
      &work, {work.address, BlocksOf(clobbered_elements * SizeOf(work.type)) * kBlockBytes}};
  core.ub.CheckAddress(work, use.footprint, kBlockBytes, origin);
  core.Issue(Pipe::kScalar, origin, nullptr, 0, &use);
  core.ub.MarkUndefined(work.address, use.footprint.bytes);
}

void GetValue(const Local& tensor, int64_t index, void* value, Site site) {
  std::memcpy(value, ScalarAccess("GetValue", tensor, index, false, site), SizeOf(tensor.type));
}

void SetValue(const Local& tensor, int64_t index, const void* value, Site site) {
  std::memcpy(ScalarAccess("SetValue", tensor, index, true, site), value, SizeOf(tensor.type));
}

}  // namespace jumar::sim
