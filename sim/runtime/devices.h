// Describes the simulated machine, and each thread's current device.
#pragma once

#include <string>

#include "sim/simulator.h"

namespace jumar::sim {

// `jumar sim` passes these in the variables JUMAR_SIM, JUMAR_SIM_ULP_SEED and JUMAR_SIM_CHECKS.
struct Machine {
  std::string chip;
  int vector_cores;
  int devices;
  std::string cann_version;
  std::string npu_arch;
  std::optional<uint32_t> ulp_seed;
  bool is_strict;
  bool checks_multicore;

  // A kernel that was compiled as strict is run so, whatever the machine's own setting.
  Simulator::Options OptionsFor(bool kernel_is_strict) const;
};

const Machine& TheMachine();

// Throws Error if the thread has none.
int CurrentDevice();

}  // namespace jumar::sim
