// The cycles that a vector instruction takes on a 910B.
#pragma once

#include <array>
#include <map>

#include "../src/vector_unit.h"
#include "sim/timing.h"

namespace jumar::sim {

// From its issue to its first repeat, and from its last repeat to the end of a barrier. The
// compiler puts one between vector instructions, so each pays this.
double StartupCycles(Opcode, const Hardware&);

// Works out the cycles of the repeats, and remembers them: a kernel issues the same few again.
class RepeatCosts {
 public:
  struct Cost {
    int32_t cycles;
    int32_t conflict_cycles;
  };

  Cost Of(const VectorInstruction&, const VectorLayout&);

 private:
  std::map<std::array<int32_t, 14>, Cost> known_;
};

}  // namespace jumar::sim
