#include "queues.h"

namespace jumar::sim {

int32_t Queues::AddPoolOfAllUb() {
  pools_.push_back({-1, 0, ub_.Capacity(), 0});
  return static_cast<int32_t>(pools_.size() - 1);
}

int32_t Queues::AddPool(int32_t parent, int64_t bytes, int32_t shared, const Origin& origin) {
  int64_t begin;
  if (shared < 0) {
    begin = Cut(PoolOf(parent, origin), bytes, origin);
  } else {
    const Pool& other = PoolOf(shared, origin);
    RequireInRange(Check::kUbOverflow, origin, "length", bytes, 0, other.end - other.begin,
                   "make a pool no larger than the one whose memory it shares");
    begin = other.begin;
  }
  pools_.push_back({parent, begin, begin + BlocksOf(bytes) * kBlockBytes, begin});
  return static_cast<int32_t>(pools_.size() - 1);
}

Queues::Pool& Queues::PoolOf(int32_t id, const Origin& origin) {
  if (id < 0 || id >= static_cast<int32_t>(pools_.size())) {
    Fail(Check::kQueueMisuse, origin, "needs a TPipe, or a TBufPool that has its memory",
         "create a TPipe, and call InitBufPool for a pool");
  }
  return pools_[id];
}

int64_t Queues::Cut(Pool& pool, int64_t bytes, const Origin& origin) {
  RequireInRange(Check::kQueueMisuse, origin, "length", bytes, strict_, UINT32_MAX,
                 "skip InitBuffer for a buffer that is not needed");
  const int64_t begin = pool.next;
  pool.next += BlocksOf(bytes) * kBlockBytes;
  if (pool.next > pool.end) {
    Fail(Check::kUbOverflow, origin,
         Text("brings ", pool.parent < 0 ? "UB" : "its pool", " to ", pool.next - pool.begin,
              " bytes, and it holds ", pool.end - pool.begin),
         "use smaller tiles or fewer buffers");
  }
  return begin;
}

void Queues::Reset(int32_t id, const Origin& origin) {
  Pool& pool = PoolOf(id, origin);
  pool.next = pool.begin;
  pool.buffers = 0;
  for (Queue& queue : queues_) {
    if (queue.pool != id || queue.is_reset) continue;
    queue.is_reset = true;
    for (const int32_t buffer : queue.buffers) {
      Slot& slot = slots_.at(buffer);
      if (slot.held_by && strict_) {
        faults_.Report(Check::kLeak, *slot.held_by, "takes a tensor that is never freed",
                       "call FreeTensor");
      }
      Await(slot.emptied, origin);
    }
  }
  for (size_t child = id + 1; child < pools_.size(); ++child) {
    if (pools_[child].parent == id) Reset(static_cast<int32_t>(child), origin);
  }
}

int64_t Queues::BuffersThatSet(Event filled) const {
  int64_t count = 0;
  for (const Queue& queue : queues_) {
    const bool same = queue.kind.filled.from == filled.from && queue.kind.filled.to == filled.to;
    if (queue.kind.has_flags && !queue.is_reset && same) count += queue.buffers.size();
  }
  return count;
}

int32_t Queues::Init(int32_t pool_id, int32_t old_id, QueueKind kind, int64_t count, int64_t bytes,
                     const Origin& origin) {
  constexpr int64_t kMostAtPosition = 8, kMostInPool = 64;
  if (old_id >= 0 && strict_ && !QueueOf(old_id, origin).is_reset) {
    Fail(Check::kQueueMisuse, origin, "is given a queue or TBuf that has its buffers already",
         "initialise each one once");
  }
  // More buffers do harm only if their event ids run out, and that has its own check.
  const bool is_limited = strict_ && kind.has_flags;
  RequireInRange(Check::kQueueMisuse, origin, "buffer count", count, 1,
                 is_limited ? kMostAtPosition - BuffersThatSet(kind.filled) : kMostInPool,
                 "keep the queues of one position to 8 buffers in all");
  Pool& pool = PoolOf(pool_id, origin);
  const auto id = static_cast<int32_t>(queues_.size());
  Queue queue{pool_id, kind};
  for (int64_t k = 0; k < count; ++k) {
    const int64_t begin = Cut(pool, bytes, origin);
    if (++pool.buffers > kMostInPool) {
      Fail(Check::kUbOverflow, origin, Text("makes more than ", kMostInPool, " buffers"),
           "cut several tensors from one TBuf");
    }
    queue.buffers.push_back(ub_.AddBuffer(begin, pool.next));
    slots_.emplace(queue.buffers.back(), Slot{id});
  }
  queues_.push_back(std::move(queue));
  return id;
}

Queues::Queue& Queues::QueueOf(int32_t id, const Origin& origin) {
  if (id < 0 || id >= static_cast<int32_t>(queues_.size())) {
    Fail(Check::kQueueMisuse, origin, "is called on a queue or TBuf without buffers",
         "call InitBuffer first");
  }
  return queues_[id];
}

// CANN keeps a buffer's state with the buffer, so any queue can pass it on.
Queues::Slot& Queues::HeldSlot(int32_t id, const Local& tensor, const Origin& origin) {
  ub_.RequireLive(tensor, origin);
  const auto found = slots_.find(tensor.buffer);
  if (found == slots_.end() || (strict_ && found->second.queue != id)) {
    Fail(Check::kQueueMisuse, origin, "is given a tensor of another queue or TBuf",
         "use the queue whose AllocTensor returned it");
  }
  Slot& slot = found->second;
  if (slot.emptied || (strict_ && !slot.held_by)) {
    Fail(Check::kQueueMisuse, origin, "is given a tensor that is free", "AllocTensor first");
  }
  if (slot.filled) {
    Fail(Check::kQueueMisuse, origin, "is given a tensor that is still queued", "DeQue it first");
  }
  return slot;
}

Queues::Flag Queues::Signal(Event event, const Origin& origin) {
  const int8_t id = ordering_.AllocateId(event, origin);
  ordering_.Set(event, id, origin);
  return {event, id};
}

void Queues::Await(std::optional<Flag>& flag, const Origin& origin) {
  if (!flag) return;
  ordering_.Wait(flag->event, flag->id, origin);
  ordering_.ReleaseId(flag->event, flag->id, origin);
  flag.reset();
}

Local Queues::Whole(int32_t id, Type type, const Origin& origin) {
  return ub_.Current(QueueOf(id, origin).buffers[0], type);
}

Local Queues::Alloc(int32_t id, Type type, const Origin& origin) {
  Queue& queue = QueueOf(id, origin);
  for (size_t tried = 0; tried < queue.buffers.size(); ++tried) {
    const int32_t buffer = queue.buffers[queue.cursor];
    queue.cursor = (queue.cursor + 1) % queue.buffers.size();
    Slot& slot = slots_.at(buffer);
    if (slot.held_by) continue;
    Await(slot.emptied, origin);
    slot.held_by = origin;
    return ub_.Lease(buffer, type);
  }
  Fail(Check::kDeadlock, origin, "would spin forever: none of the queue's buffers is free",
       "call FreeTensor first, or give the queue more buffers");
}

void Queues::EnQue(int32_t id, const Local& tensor, Event filled, const Origin& origin) {
  Queue& queue = QueueOf(id, origin);
  Slot& slot = HeldSlot(id, tensor, origin);
  // A queue of depth 0 keeps no order, because its DeQue names the tensor.
  if (queue.kind.depth > 0 && Queued(id, origin) == queue.kind.depth) {
    Fail(Check::kQueueMisuse, origin, Text("overfills a queue of depth ", queue.kind.depth),
         "DeQue first, or raise the depth");
  }
  queue.waiting.push_back(tensor.buffer);
  slot.filled = Signal(filled, origin);
}

Local Queues::DeQue(int32_t id, Type type, const Local* wanted, const Origin& origin) {
  std::deque<int32_t>& waiting = QueueOf(id, origin).waiting;
  const auto place =
      wanted ? std::find(waiting.begin(), waiting.end(), wanted->buffer) : waiting.begin();
  if (place == waiting.end()) {
    Fail(Check::kQueueMisuse, origin,
         wanted ? "is given a tensor that is not queued" : "is called on an empty queue",
         "EnQue a tensor first");
  }
  const int32_t buffer = *place;
  waiting.erase(place);
  Await(slots_.at(buffer).filled, origin);
  return ub_.Current(buffer, type);
}

void Queues::Free(int32_t id, const Local& tensor, const Origin& origin) {
  const Event filled = QueueOf(id, origin).kind.filled;
  Slot& slot = HeldSlot(id, tensor, origin);
  slot.held_by.reset();
  ub_.EndLease(tensor.buffer, origin);
  slot.emptied = Signal({filled.to, filled.from}, origin);
}

void Queues::AwaitFreed(int32_t id, const Origin& origin) {
  for (const int32_t buffer : QueueOf(id, origin).buffers) Await(slots_.at(buffer).emptied, origin);
}

int32_t Queues::Queued(int32_t id, const Origin& origin) {
  return static_cast<int32_t>(QueueOf(id, origin).waiting.size());
}

int32_t Queues::FreeBuffers(int32_t id, const Origin& origin) {
  int32_t count = 0;
  for (const int32_t buffer : QueueOf(id, origin).buffers) count += !slots_.at(buffer).held_by;
  return count;
}

}  // namespace jumar::sim
