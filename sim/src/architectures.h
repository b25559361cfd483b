// Holds what the 310P and the 950 do otherwise than the 910B, as the vendor documents it.
#pragma once

#include "core.h"
#include "vector_unit.h"

namespace jumar::sim {

// Stops a 310P at a call that it lacks. Most of those compile there, and then do nothing.
void RefuseOn310P(const Core&, const Origin&, const char* cure);

// Stops at an instruction, type, mode or count that the core's chip does not have.
void CheckArchitecture(const VectorInstruction&, const Core&, const Origin&);

}  // namespace jumar::sim
