#include "queues.h"

namespace jumar::sim {

int32_t Queues::Init(int32_t old_id, Position position, int32_t depth, int64_t count, int64_t bytes,
                     const Origin& origin) {
  constexpr int64_t kMaxAtPosition = 8;
  if (old_id >= 0) {
    Fail(Check::kQueueMisuse, origin, "is given a queue or TBuf that has its buffers already",
         "initialise each one once");
  }
  RequireInRange(Check::kQueueMisuse, origin, "length", bytes, 1, UINT32_MAX,
                 "skip InitBuffer for a buffer that is not needed");
  int64_t& at_position = buffers_at_[static_cast<int>(position)];
  if (depth > 0) {
    RequireInRange(Check::kQueueMisuse, origin, "buffer count", count, 1,
                   kMaxAtPosition - at_position,
                   "keep the queues of one position to 8 buffers in all");
    at_position += count;
  }
  const Event filled = position == Position::VECIN ? Event{Pipe::kLoad, Pipe::kVector}
                                                   : Event{Pipe::kVector, Pipe::kStore};
  Queue queue{filled, {filled.to, filled.from}, static_cast<size_t>(depth)};
  for (int64_t k = 0; k < count; ++k) queue.slots.push_back({ub_.Allocate(bytes, origin)});
  queues_.push_back(std::move(queue));
  return static_cast<int32_t>(queues_.size() - 1);
}

Queues::Queue& Queues::QueueOf(int32_t id, const Origin& origin) {
  if (id < 0 || id >= static_cast<int32_t>(queues_.size())) {
    Fail(Check::kQueueMisuse, origin, "is called on a queue or TBuf without buffers",
         "call InitBuffer first");
  }
  return queues_[id];
}

size_t Queues::HeldSlot(Queue& queue, const Local& tensor, const Origin& origin) {
  ub_.RequireLive(tensor, origin);
  for (size_t index = 0; index < queue.slots.size(); ++index) {
    if (queue.slots[index].buffer != tensor.buffer) continue;
    if (!queue.slots[index].held_by) {
      Fail(Check::kQueueMisuse, origin, "is given a tensor that is free", "AllocTensor first");
    }
    if (queue.slots[index].queued) {
      Fail(Check::kQueueMisuse, origin, "is given a tensor that is still queued", "DeQue it first");
    }
    return index;
  }
  Fail(Check::kQueueMisuse, origin, "is given a tensor of another queue or TBuf",
       "use the queue whose AllocTensor returned it");
}

void Queues::Signal(Slot& slot, Event event, const Origin& origin) {
  slot.event_id = ordering_.AllocateId(event, origin);
  ordering_.Set(event, *slot.event_id, origin);
}

void Queues::Await(Slot& slot, Event event, const Origin& origin) {
  if (!slot.event_id) return;
  ordering_.Wait(event, *slot.event_id, origin);
  ordering_.ReleaseId(event, *slot.event_id, origin);
  slot.event_id.reset();
}

Local Queues::Whole(int32_t id, Type type, const Origin& origin) {
  return ub_.Current(QueueOf(id, origin).slots[0].buffer, type);
}

Local Queues::Alloc(int32_t id, Type type, const Origin& origin) {
  Queue& queue = QueueOf(id, origin);
  for (size_t tried = 0; tried < queue.slots.size(); ++tried) {
    Slot& slot = queue.slots[queue.cursor];
    queue.cursor = (queue.cursor + 1) % queue.slots.size();
    if (slot.held_by) continue;
    Await(slot, queue.emptied, origin);
    slot.held_by = origin;
    return ub_.Lease(slot.buffer, type);
  }
  Fail(Check::kDeadlock, origin, "would spin forever: none of the queue's buffers is free",
       "call FreeTensor first, or give the queue more buffers");
}

void Queues::EnQue(int32_t id, const Local& tensor, const Origin& origin) {
  Queue& queue = QueueOf(id, origin);
  const size_t index = HeldSlot(queue, tensor, origin);
  if (queue.waiting.size() == queue.depth) {
    Fail(Check::kQueueMisuse, origin, Text("overfills a queue of depth ", queue.depth),
         "DeQue first, or raise the depth");
  }
  queue.waiting.push_back(index);
  queue.slots[index].queued = true;
  Signal(queue.slots[index], queue.filled, origin);
}

Local Queues::DeQue(int32_t id, Type type, const Origin& origin) {
  Queue& queue = QueueOf(id, origin);
  if (queue.waiting.empty()) {
    Fail(Check::kQueueMisuse, origin, "is called on an empty queue", "EnQue a tensor first");
  }
  Slot& slot = queue.slots[queue.waiting.front()];
  queue.waiting.pop_front();
  slot.queued = false;
  Await(slot, queue.filled, origin);
  return ub_.Current(slot.buffer, type);
}

void Queues::Free(int32_t id, const Local& tensor, const Origin& origin) {
  Queue& queue = QueueOf(id, origin);
  Slot& slot = queue.slots[HeldSlot(queue, tensor, origin)];
  slot.held_by.reset();
  ub_.EndLease(slot.buffer, origin);
  Signal(slot, queue.emptied, origin);
}

void Queues::Drain(const Origin& pipe_origin) {
  for (Queue& queue : queues_) {
    for (Slot& slot : queue.slots) {
      if (slot.held_by) {
        Fail(Check::kLeak, *slot.held_by, "takes a tensor that is never freed", "call FreeTensor");
      }
    }
  }
  for (Queue& queue : queues_) {
    for (Slot& slot : queue.slots) Await(slot, queue.emptied, pipe_origin);
  }
}

}  // namespace jumar::sim
