// Counts the cycles that a vector instruction's repeats take on a 910B, with its bank conflicts.
#pragma once

#include <array>
#include <map>

#include "../src/vector_unit.h"

namespace jumar::sim {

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
