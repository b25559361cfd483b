// A Queue passes UB buffers from one pipe to another, as a TQue does, but with fixed addresses and
// event ids. A TPipe and its queues would be a third of the scalar work of a small call.
#pragma once

#include "kernel_operator.h"
#include "vector.h"

namespace jumar::ascend {

// Buffers are freed in the order in which they were allocated. One that served as scratch may be
// freed without being queued.
template <AscendC::HardEvent kFilled, AscendC::HardEvent kEmptied>
class Queue {
 public:
  // Each buffer has an event id of its own, counted from `first_id`.
  __aicore__ inline explicit Queue(int32_t first_id) : first_id_(first_id) {}

  // There are one or two buffers. Returns the address that follows them.
  __aicore__ inline uint32_t Place(uint32_t address, int32_t count, uint32_t bytes) {
    address_ = address;
    bytes_ = bytes;
    last_ = newest_ = count - 1;
    return address + count * bytes;
  }

  __aicore__ inline Bytes Alloc() {
    newest_ ^= last_;
    AwaitEmptied(newest_);
    buffers_[newest_] = Bytes(AscendC::TPosition::VECCALC, address_ + newest_ * bytes_, bytes_);
    return buffers_[newest_];
  }

  // Hands over the buffer that was allocated last.
  __aicore__ inline void EnQue() const { AscendC::SetFlag<kFilled>(first_id_ + newest_); }

  __aicore__ inline Bytes DeQue() const {
    AscendC::WaitFlag<kFilled>(first_id_ + oldest_);
    return buffers_[oldest_];
  }

  __aicore__ inline void Free() {
    AscendC::SetFlag<kEmptied>(first_id_ + oldest_);
    emptied_ |= 1 << oldest_;
    oldest_ ^= last_;
  }

  // A flag that is left set would reach the next kernel on this core.
  __aicore__ inline void Drain() {
    for (int32_t index = 0; emptied_ != 0; ++index) AwaitEmptied(index);
  }

 private:
  __aicore__ inline void AwaitEmptied(int32_t index) {
    if ((emptied_ >> index & 1) == 0) return;
    AscendC::WaitFlag<kEmptied>(first_id_ + index);
    emptied_ ^= 1 << index;
  }

  const int32_t first_id_;
  Bytes buffers_[2];
  uint32_t address_ = 0;
  uint32_t bytes_ = 0;
  int32_t last_ = 0;
  int32_t newest_ = 0;
  int32_t oldest_ = 0;
  int32_t emptied_ = 0;  // It has a bit for each buffer whose kEmptied flag is set.
};

using InputQueue = Queue<AscendC::HardEvent::MTE2_V, AscendC::HardEvent::V_MTE2>;
using OutputQueue = Queue<AscendC::HardEvent::V_MTE3, AscendC::HardEvent::MTE3_V>;

}  // namespace jumar::ascend
