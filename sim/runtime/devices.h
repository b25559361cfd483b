// The simulated machine, and each thread's current device.
#pragma once

#include <string>

namespace jumar::sim {

// As `jumar sim` describes it in the variable JUMAR_SIM.
struct Machine {
  std::string chip;
  int vector_cores;
  int devices;
  std::string cann_version;
};

const Machine& TheMachine();

// Throws Error if the thread has none.
int CurrentDevice();

}  // namespace jumar::sim
