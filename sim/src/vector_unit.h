// The two halves of a vector instruction: what it may do, and what it computes.
#pragma once

#include <optional>

#include "footprint.h"
#include "unified_buffer.h"

namespace jumar::sim {

struct VectorLayout {
  int64_t lanes;  // active elements of a repeat; for the count form, all of them in one
  int source_count;
  Footprint destination;
  Footprint sources[2];
  bool reads_destination = false;
};

// The layout, with a count form cut into the repeats that the hardware makes of it.
VectorLayout InRepeats(const VectorInstruction&, VectorLayout);

// The instruction has passed every check.
void Compute(const VectorInstruction&, const VectorLayout&, UnifiedBuffer&,
             std::optional<uint32_t> ulp_seed);

}  // namespace jumar::sim
