// Memory places a kernel's buffers and queues in UB, in the layout that Buffers gives.
#pragma once

#include "queue.h"

namespace jumar::ascend {

class Memory {
 public:
  __aicore__ inline explicit Memory(const Buffers& sizes) {
    values = Take(sizes.values);
    if (sizes.output_follows_values) Place(output, sizes.output_count, sizes.output);
    companion = Take(sizes.companion);
    end_ += sizes.first_gap;
    operand = Take(sizes.operand);
    temporary = Take(sizes.temporary);
    if (!sizes.output_follows_values) Place(output, sizes.output_count, sizes.output);
    Place(parameters, 1, sizes.parameters);
    Place(accumulators, 1, sizes.accumulators);
    Place(input, sizes.input_count, sizes.input);
    Place(late_input, 1, sizes.late_input);
    Place(early_output, sizes.output_count, sizes.early_output);
    end_ += sizes.second_gap;
    moments = Take(sizes.moments);
    row_sums = Take(sizes.row_sums);
    row_blocks = Take(sizes.row_blocks);
    row_vectors = Take(sizes.row_vectors);
  }

  __aicore__ inline void Drain() {
    input.Drain();
    late_input.Drain();
    parameters.Drain();
    output.Drain();
    early_output.Drain();
    accumulators.Drain();
  }

  // Each queue is given its first event id. Synchronise has 5, and CANN reserves 6 and 7.
  InputQueue input{0};
  InputQueue late_input{2};
  InputQueue parameters{3};
  OutputQueue output{0};
  OutputQueue early_output{2};
  OutputQueue accumulators{4};
  Floats values;
  Floats companion;
  Floats operand;
  Floats temporary;
  Floats moments;
  Floats row_sums;
  Floats row_blocks;
  Floats row_vectors;

 private:
  template <class AnyQueue>
  __aicore__ inline void Place(AnyQueue& queue, int32_t count, uint32_t bytes) {
    end_ = queue.Place(end_, count, bytes);
  }

  __aicore__ inline Floats Take(uint32_t bytes) {
    if (bytes == 0) return Floats();
    end_ += bytes;
    return Floats(AscendC::TPosition::VECCALC, end_ - bytes, bytes / sizeof(float));
  }

  uint32_t end_ = 0;
};

}  // namespace jumar::ascend
