// These functions run operators on tensors in host memory, for every framework.
#pragma once

#include "op_host/operator.h"
#include "op_host/tiling/tiling.h"

namespace jumar {

// Each takes an inferred call whose outputs are allocated, and adds it to the launch log.
void RunOnCpu(const Operator&, const Call&, int threads);
// The simulator calls `poll` from time to time, so that the caller can interrupt it.
void RunOnSimulator(const Operator&, const Call&, void (*poll)() = nullptr);

// The default is a 910B1. Tests set a small chip, so that small tensors reach every strategy.
ascend::Chip SimulatedChip();
void SetSimulatedChip(const ascend::Chip&);

}  // namespace jumar
