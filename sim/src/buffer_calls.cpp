// Executes the calls that give a kernel its tensors: those of TPipe, TQue, TBuf and fixed
// addresses.
#include "core.h"

namespace jumar::sim {
namespace {

Origin QueueCall(Core& core, const char* name, Site site) {
  const Origin origin = core.At(name, site);
  core.recorder.Scalar(Step::kQueueCall, origin);
  return origin;
}

Local PartOf(Local whole, int64_t offset, int64_t elements, const Core& core,
             const Origin& origin) {
  const Footprint part{whole.address + offset, BytesOf(whole.type, elements)};
  core.ub.CheckAddress(whole, part, UnifiedBuffer::kRead, kBlockBytes, origin);
  return {whole.buffer, whole.lease, part.start, part.End(), whole.type};
}

const Core::OpenedPipe* LivePipe(const Core& core) {
  for (auto pipe = core.pipes.rbegin(); pipe != core.pipes.rend(); ++pipe) {
    if (pipe->address) return &*pipe;
  }
  return nullptr;
}

}  // namespace

int32_t OpenPipe(void* address, Site site) {
  Core& core = Core::Current();
  const Origin origin = core.At("TPipe", site);
  if (const Core::OpenedPipe* other = LivePipe(core); other && !core.AsCompiled()) {
    Fail(Check::kQueueMisuse, origin, Text("follows the ", other->origin),
         "create one TPipe in the kernel's entry and pass its address on");
  }
  for (const Core::OpenedPipe& old : core.pipes) {
    if (!old.address) core.queues.Reset(old.pool, old.origin);
  }
  InitState();
  core.pipes.push_back({address, core.queues.AddPoolOfAllUb(), origin});
  core.recorder.Scalar(Step::kOpenPipe, origin);
  return core.pipes.back().pool;
}

void ClosePipe(int32_t pool) noexcept {
  Core& core = *Core::CurrentOrNull();
  for (Core::OpenedPipe& pipe : core.pipes) {
    if (pipe.pool == pool) pipe.address = nullptr;
  }
  core.ordering.BarrierAll();
}

void* CurrentPipe() {
  const Core::OpenedPipe* pipe = LivePipe(Core::Current());
  return pipe ? pipe->address : nullptr;
}

int32_t InitPool(int32_t parent, int64_t bytes, int32_t shared, Site site) {
  Core& core = Core::Current();
  return core.queues.AddPool(parent, bytes, shared, QueueCall(core, "InitBufPool", site));
}

void ResetPool(int32_t pool, Site site) {
  Core& core = Core::Current();
  core.queues.Reset(pool, QueueCall(core, "Reset", site));
}

int32_t InitQueue(int32_t pool, int32_t queue, QueueKind kind, int64_t buffers, int64_t bytes,
                  Site site) {
  Core& core = Core::Current();
  return core.queues.Init(pool, queue, kind, buffers, bytes, QueueCall(core, "InitBuffer", site));
}

Local BufferOf(int32_t queue, Type type, int64_t offset, int64_t elements, Site site) {
  Core& core = Core::Current();
  const Origin origin = core.At("Get", site);
  Local whole = core.queues.Whole(queue, type, origin);
  if (elements < 0) return whole;
  if (!core.AsCompiled()) return PartOf(whole, offset, elements, core, origin);
  // A device ignores the length, so the tensor reaches to the end of its buffer.
  whole.address += offset;
  return whole;
}

Local FixedTensor(Type type, int64_t address, int64_t elements, bool is_fresh, Site site) {
  Core& core = Core::Current();
  const Origin origin = core.At("LocalTensor", site);
  if (const Core::OpenedPipe* pipe = LivePipe(core); pipe && !core.AsCompiled()) {
    Fail(Check::kQueueMisuse, origin, Text("gives an address beside the ", pipe->origin),
         "take every tensor from the TPipe, or do without one");
  }
  if (core.options.mode == Mode::kStrict && !core.has_known_state) {
    core.faults.Report(Check::kUninitialised, origin,
                       "is made on a core that has the last kernel's masks and modes",
                       "call InitSocState() first, or use a TPipe");
  }
  Local tensor = PartOf(core.ub.Everything(type), address, elements, core, origin);
  // The next tensor must start at a block, so the rest of this one's last block is its own.
  if (core.AsCompiled()) tensor.end = BlocksOf(tensor.end) * kBlockBytes;
  core.ub.NoteFixed(tensor);
  if (is_fresh) core.ub.MarkUndefined(tensor.address, tensor.end - tensor.address);
  return tensor;
}

Local FreeSpace(Type type, Site site) {
  Core& core = Core::Current();
  const Core::OpenedPipe* pipe = LivePipe(core);
  Local space = core.ub.Everything(type);
  space.address =
      core.queues.FirstFreeAddress(pipe ? pipe->pool : -1, core.At("PopStackBuffer", site));
  return space;
}

Local AllocTensor(int32_t queue, Type type, Site site) {
  Core& core = Core::Current();
  return core.queues.Alloc(queue, type, QueueCall(core, "AllocTensor", site));
}

void EnQue(int32_t queue, const Local& tensor, Event filled, Site site) {
  Core& core = Core::Current();
  core.queues.EnQue(queue, tensor, filled, QueueCall(core, "EnQue", site));
}

Local DeQue(int32_t queue, Type type, const Local* wanted, Site site) {
  Core& core = Core::Current();
  return core.queues.DeQue(queue, type, wanted, QueueCall(core, "DeQue", site));
}

void FreeTensor(int32_t queue, const Local& tensor, Site site) {
  Core& core = Core::Current();
  core.queues.Free(queue, tensor, QueueCall(core, "FreeTensor", site));
}

void AwaitFreedTensors(int32_t queue, Site site) {
  Core& core = Core::Current();
  core.queues.AwaitFreed(queue, QueueCall(core, "FreeAllEvent", site));
}

int32_t QueuedTensors(int32_t queue, Site site) {
  Core& core = Core::Current();
  return queue < 0 ? 0 : core.queues.Queued(queue, core.At("GetTensorCountInQue", site));
}

int32_t FreeBuffers(int32_t queue, Site site) {
  Core& core = Core::Current();
  return queue < 0 ? 0 : core.queues.FreeBuffers(queue, core.At("HasIdleBuffer", site));
}

uint64_t PointerTo(const Local& tensor) {
  return reinterpret_cast<uint64_t>(Core::Current().ub.At(0)) + tensor.address;
}

Local TensorAt(uint64_t pointer, Type type, Site site) {
  Core& core = Core::Current();
  Local tensor = core.ub.Everything(type);
  tensor.address = static_cast<int64_t>(pointer - PointerTo(tensor));
  RequireInRange(Check::kOutOfRange, core.At("a pointer to UB", site), "the address",
                 tensor.address, 0, tensor.end, "take it from GetPhyAddr");
  return tensor;
}

}  // namespace jumar::sim
