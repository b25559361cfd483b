// Makes the stream of a <<<...>>> launch a Simulator. One file of a library includes this.
#pragma once

#include "sim/ascendc/entry.h"
#include "sim/simulator.h"

void jumar::sim::LaunchOn(void* stream, DirectLaunch launch) {
  const auto kernel = [&] { launch.kernel(launch.addresses.data()); };
  static_cast<Simulator*>(stream)->Launch(launch.blocks, kernel, launch.argument_bytes);
}
