// Describes the simulated machine, and each thread's current device.
#pragma once

#include <string>

#include "sim/simulator.h"

namespace jumar::sim {

// `jumar sim` passes these in the variables JUMAR_SIM and JUMAR_SIM_ULP_SEED.
struct Machine {
  std::string chip;
  int vector_cores;
  int devices;
  std::string cann_version;
  Simulator::Options simulator;
};

const Machine& TheMachine();

// Throws Error if the thread has none.
int CurrentDevice();

}  // namespace jumar::sim
