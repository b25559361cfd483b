// Declares the part of Ascend C that the simulator supports, written from the vendor's documents
// for the 910B. Kernel source compiles against it unchanged; docs/simulator.md lists the API and
// the checks.
//
// Two things differ from the vendor's declarations, and neither shows in a kernel. Each call has a
// defaulted last parameter that records its file and line. And 8- and 16-bit parameters are wider
// here, so that a value which would be truncated on the device is reported.
#pragma once

#include "sim/ascendc/copy.h"
#include "sim/ascendc/entry.h"
#include "sim/ascendc/pipe.h"
#include "sim/ascendc/tensor.h"
#include "sim/ascendc/types.h"
#include "sim/ascendc/vector.h"
