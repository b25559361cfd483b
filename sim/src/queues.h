// Implements TPipe's buffers and queues. As in CANN, a queue is no more than a protocol of flags.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "ordering.h"
#include "unified_buffer.h"

namespace jumar::sim {

class Queues {
 public:
  Queues(UnifiedBuffer& ub, Ordering& ordering) : ub_(ub), ordering_(ordering) {}

  int32_t Init(int32_t old_id, Position, int32_t depth, int64_t count, int64_t bytes,
               const Origin&);
  Local Whole(int32_t id, Type, const Origin&);
  Local Alloc(int32_t id, Type, const Origin&);
  void EnQue(int32_t id, const Local&, const Origin&);
  Local DeQue(int32_t id, Type, const Origin&);
  void Free(int32_t id, const Local&, const Origin&);

  // Checks that every tensor was freed, and then waits for the flags, as TPipe's destructor does.
  void Drain(const Origin& pipe_origin);

 private:
  struct Slot {
    int32_t buffer;
    std::optional<Origin> held_by = {};
    bool queued = false;
    std::optional<int8_t> event_id = {};  // EnQue or FreeTensor set the flag with this id.
  };

  struct Queue {
    Event filled;
    Event emptied;
    size_t depth;
    std::vector<Slot> slots = {};
    std::deque<size_t> waiting = {};
    size_t cursor = 0;
  };

  Queue& QueueOf(int32_t id, const Origin&);
  size_t HeldSlot(Queue&, const Local&, const Origin&);
  void Signal(Slot&, Event, const Origin&);
  void Await(Slot&, Event, const Origin&);

  UnifiedBuffer& ub_;
  Ordering& ordering_;
  std::vector<Queue> queues_;
  int64_t buffers_at_[3] = {};
};

}  // namespace jumar::sim
