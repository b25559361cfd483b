// Implements TPipe's pools, buffers and queues. As in CANN, a queue is no more than a protocol of
// flags.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "ordering.h"
#include "unified_buffer.h"

namespace jumar::sim {

class Queues {
 public:
  Queues(UnifiedBuffer& ub, Ordering& ordering, FaultLog& faults, bool strict)
      : ub_(ub), ordering_(ordering), faults_(faults), strict_(strict) {}

  int32_t AddPoolOfAllUb();
  int32_t AddPool(int32_t parent, int64_t bytes, int32_t shared, const Origin&);
  // Waits for the flags of the pool's freed tensors, as TPipe's destructor does, and empties it.
  void Reset(int32_t pool, const Origin&);
  int64_t FirstFreeAddress(int32_t pool, const Origin& origin) { return PoolOf(pool, origin).next; }

  int32_t Init(int32_t pool, int32_t old_id, QueueKind, int64_t count, int64_t bytes,
               const Origin&);
  Local Whole(int32_t id, Type, const Origin&);
  Local Alloc(int32_t id, Type, const Origin&);
  void EnQue(int32_t id, const Local&, Event filled, const Origin&);
  Local DeQue(int32_t id, Type, const Local* wanted, const Origin&);
  void Free(int32_t id, const Local&, const Origin&);
  void AwaitFreed(int32_t id, const Origin&);
  int32_t Queued(int32_t id, const Origin&);
  int32_t FreeBuffers(int32_t id, const Origin&);

 private:
  struct Pool {
    int32_t parent;
    int64_t begin;
    int64_t end;
    int64_t next;
    int64_t buffers = 0;
  };

  struct Flag {
    Event event;
    int8_t id;
  };

  // A Slot is the state of one buffer.
  struct Slot {
    int32_t queue;
    std::optional<Origin> held_by = {};
    std::optional<Flag> filled = {};
    std::optional<Flag> emptied = {};
  };

  struct Queue {
    int32_t pool;
    QueueKind kind;
    bool is_reset = false;
    std::vector<int32_t> buffers = {};
    std::deque<int32_t> waiting = {};
    size_t cursor = 0;
  };

  Pool& PoolOf(int32_t id, const Origin&);
  // Returns the address of the next `bytes` of the pool.
  int64_t Cut(Pool&, int64_t bytes, const Origin&);
  int64_t BuffersThatSet(Event filled) const;
  Queue& QueueOf(int32_t id, const Origin&);
  Slot& HeldSlot(int32_t id, const Local&, const Origin&);
  Flag Signal(Event, const Origin&);
  void Await(std::optional<Flag>&, const Origin&);

  UnifiedBuffer& ub_;
  Ordering& ordering_;
  FaultLog& faults_;
  bool strict_;
  std::vector<Pool> pools_;
  std::vector<Queue> queues_;
  std::map<int32_t, Slot> slots_;
};

}  // namespace jumar::sim
