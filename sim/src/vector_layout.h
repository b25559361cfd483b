// Works out which bytes of UB a vector instruction touches.
#pragma once

#include "vector_unit.h"

namespace jumar::sim {

// This is an Extent once the core's mask has been applied to it.
struct Coverage {
  bool is_counted;
  int64_t count;
  LaneSet lanes;
  int64_t repeats;
};

// Returns how many elements a full repeat has. The widest operand decides.
int64_t LanesOfRepeat(const VectorInstruction&);

VectorLayout LayOut(const VectorInstruction&, const Coverage&);

int64_t DestinationAlignment(const VectorInstruction&);

}  // namespace jumar::sim
