// Declares the part of Ascend C that the simulator supports, written from the vendor's documents
// for the 910B. Kernel source compiles against it unchanged; docs/reference/simulator.md lists the
// API and the checks.
//
// Two things differ from the vendor's declarations, and neither shows in a kernel. Each call has a
// defaulted last parameter that records its file and line. And 8- and 16-bit parameters are wider
// here, so that a value which would be truncated on the device is reported.
#pragma once

#include "sim/ascendc/constants.h"
#include "sim/ascendc/copy.h"
#include "sim/ascendc/cores.h"
#include "sim/ascendc/cube.h"
#include "sim/ascendc/debug.h"
#include "sim/ascendc/entry.h"
#include "sim/ascendc/intrinsics.h"
#include "sim/ascendc/math.h"
#include "sim/ascendc/matrices.h"
#include "sim/ascendc/operators.h"
#include "sim/ascendc/permute.h"
#include "sim/ascendc/pipe.h"
#include "sim/ascendc/scalar.h"
#include "sim/ascendc/sort.h"
#include "sim/ascendc/tiling.h"
#include "sim/ascendc/traits.h"
#include "sim/ascendc/vector.h"
