// Runs operators on tensors in host memory, for every framework.
#pragma once

#include "op_host/operator.h"
#include "op_host/tiling/tiling.h"

namespace jumar {

// Each takes an inferred call whose outputs are allocated, and adds it to the launch log.
void RunOnCpu(const Operator&, const Call&, int threads);
// `poll` is as in the simulator's options.
void RunOnSimulator(const Operator&, const Call&, void (*poll)() = nullptr);

// A 910B1 unless changed. Tests reach every strategy with small tensors on a small chip.
ascend::Chip SimulatedChip();
void SetSimulatedChip(const ascend::Chip&);

}  // namespace jumar
