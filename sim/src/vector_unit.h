// The two halves of a vector instruction: what it may do, and what it computes.
#pragma once

#include "footprint.h"
#include "unified_buffer.h"

namespace jumar::sim {

struct VectorLayout {
  int64_t lanes;  // active elements of a repeat; for the count form, all of them in one
  int source_count;
  Footprint destination;
  Footprint sources[2];
};

// The instruction has passed every check.
void Compute(const VectorInstruction&, const VectorLayout&, UnifiedBuffer&);

}  // namespace jumar::sim
