// sim_kernels NAME BLOCKS [broken|output|as-compiled|multicore]: prints the fault, or else y.
// With `output`, y is an output that the kernel must write completely. With `as-compiled`, the
// kernel is broken and the simulator lenient, and `multicore` adds the checks between cores to
// that.
#include <cstdio>
#include <numeric>
#include <vector>

#include "sim/simulator.h"
#include "sim_kernels.h"

int main(int argc, char** argv) {
  using jumar::sim::Access;
  if (argc < 3) return 2;
  const std::string mode = argc > 3 ? argv[3] : "";
  std::vector<float> x(kFloats), y(kFloats), scratch(kFloats);
  std::iota(x.begin(), x.end(), 1.0f);
  constexpr int64_t kBytes = kFloats * sizeof(float);
  const bool is_lenient = mode == "as-compiled" || mode == "multicore";
  auto options = jumar::sim::Simulator::OptionsOf(!is_lenient, jumar::sim::Architecture::k910B);
  options.checks_multicore = mode == "multicore";
  jumar::sim::Simulator simulator(options);
  simulator.Map("x", x.data(), kBytes, Access::kInput);
  simulator.Map("y", y.data(), kBytes, mode == "output" ? Access::kOutput : Access::kInOut);
  simulator.Map("scratch", scratch.data(), kBytes, Access::kWorkspace);
  Arguments args;
  args.x.SetGlobalBuffer(x.data());
  args.y.SetGlobalBuffer(y.data());
  args.scratch.SetGlobalBuffer(scratch.data());
  args.broken = mode == "broken" || is_lenient;
  try {
    simulator.Launch(std::stoi(argv[2]), [&] { Kernels().at(argv[1])(args); });
    simulator.CheckOutputsWritten();
  } catch (const jumar::sim::Fault& fault) {
    std::puts(fault.what());
    return 1;
  }
  for (const float value : y) std::printf("%.9g ", value);
  return 0;
}
