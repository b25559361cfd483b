// Memory allocates a kernel's buffers and queues in UB, in the layout that Buffers gives.
#pragma once

#include "kernel_operator.h"
#include "vector.h"

namespace jumar::ascend {

// A queue is two deep because the next tile may be queued before this one is taken.
using InputQueue = AscendC::TQue<AscendC::TPosition::VECIN, 2>;
using OutputQueue = AscendC::TQue<AscendC::TPosition::VECOUT, 1>;

class Memory {
 public:
  // The order here sets the addresses, because a TPipe hands out UB from address 0 upwards.
  __aicore__ inline Memory(AscendC::TPipe* pipe, const Buffers& sizes) : pipe_(pipe) {
    values = Allocate(sizes.values);
    if (sizes.output_follows_values) Open(output, sizes.output_count, sizes.output);
    companion = Allocate(sizes.companion);
    Skip(sizes.first_gap);
    operand = Allocate(sizes.operand);
    temporary = Allocate(sizes.temporary);
    if (!sizes.output_follows_values) Open(output, sizes.output_count, sizes.output);
    Open(parameters, 1, sizes.parameters);
    Open(accumulators, 1, sizes.accumulators);
    Open(input, sizes.input_count, sizes.input);
    Open(late_input, 1, sizes.late_input);
    Open(early_output, sizes.output_count, sizes.early_output);
    Skip(sizes.second_gap);
    moments = Allocate(sizes.moments);
    row_sums = Allocate(sizes.row_sums);
    row_blocks = Allocate(sizes.row_blocks);
    row_vectors = Allocate(sizes.row_vectors);
  }

  InputQueue input;
  InputQueue late_input;
  InputQueue parameters;
  OutputQueue output;
  OutputQueue early_output;
  OutputQueue accumulators;
  Floats values;
  Floats companion;
  Floats operand;
  Floats temporary;
  Floats moments;
  Floats row_sums;
  Floats row_blocks;
  Floats row_vectors;

 private:
  template <class Queue>
  __aicore__ inline void Open(Queue& queue, uint8_t count, uint32_t bytes) {
    if (bytes != 0) pipe_->InitBuffer(queue, count, bytes);
  }

  __aicore__ inline void Skip(uint32_t bytes) {
    if (bytes != 0) pipe_->InitBuffer(buffers_[used_++], bytes);
  }

  __aicore__ inline Floats Allocate(uint32_t bytes) {
    Skip(bytes);
    return bytes == 0 ? Floats() : buffers_[used_ - 1].Get<float>();
  }

  AscendC::TPipe* pipe_;
  AscendC::TBuf<AscendC::TPosition::VECCALC> buffers_[10];
  int32_t used_ = 0;
};

}  // namespace jumar::ascend
