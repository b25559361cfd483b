// replicas FAMILY VARIANT ROWS COLUMNS DTYPE BLOCKS WARM WRITE_BACK CACHED_CODE [FIGURE=VALUE]...
//
// Prints the modelled microseconds of the launch, and of each pipe on the average core.
#include <cstdio>
#include <vector>

#include "replica.h"
#include "sim/simulator.h"
#include "sim/timing.h"

int main(int argc, char** argv) {
  namespace sim = jumar::sim;
  const std::vector<std::string> words(argv + 1, argv + argc);
  const Replica replica =
      Families().at(words.at(0))({std::stol(words.at(1)), std::stol(words.at(2)),
                                  std::stol(words.at(3)), words.at(4), std::stol(words.at(5))});
  sim::Conditions conditions{words.at(6) == "1", words.at(7) == "1"};
  conditions.code_is_cached = words.at(8) == "1";
  std::map<std::string, double> figures;
  for (size_t index = 9; index < words.size(); ++index) {
    const size_t equals = words[index].find('=');
    figures[words[index].substr(0, equals)] = std::stod(words[index].substr(equals + 1));
  }

  sim::Trace trace;
  constexpr int64_t kAllOfUb = 192 << 10;
  sim::Simulator({sim::Mode::kDry, &trace, kAllOfUb})
      .Launch(replica.blocks, replica.kernel, replica.argument_bytes);
  const sim::LaunchTiming timing = Replay(trace, sim::Hardware(figures), conditions).launches[0];
  std::printf("%f",
              replica.scale * (replica.timed_inside ? timing.block_ns : timing.time_ns) / 1e3);
  for (const double ns : timing.busy_ns) {
    std::printf(" %f", replica.scale * ns / timing.blocks / 1e3);
  }
}
