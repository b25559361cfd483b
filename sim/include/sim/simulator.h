// Runs Ascend C kernels on the host, and stops at anything that could go wrong on a device.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "sim/trace.h"

namespace jumar::sim {

// The message gives the check, the kernel's file and line, the core and the cure.
struct Fault : std::runtime_error {
  explicit Fault(const std::string& message, const char* check = "", Site site = {},
                 int64_t core = -1)
      : std::runtime_error(message), check(check), site(site), core(core) {}

  const char* check;
  Site site;
  int64_t core;
};

enum class Access {
  kInput,      // It is initialised and read-only.
  kInOut,      // It is initialised and writable.
  kOutput,     // It is uninitialised, and must be written completely.
  kWorkspace,  // It is uninitialised.
};

enum class Mode {
  // Every check applies, and the compiler's automatic synchronisation is off.
  kStrict,
  // The kernel runs as CANN builds it by default, which some kernels rely on. The compiler
  // synchronises the vector pipe with itself and the scalar unit with the others, and what does no
  // harm on a device is allowed. docs/reference/simulator.md has the list.
  kAsCompiled,
  // The instructions are only issued, for their trace. Nothing is mapped, computed or checked for
  // order, and GetValue gives 0.
  kDry,
};

enum class Architecture { k910B, k310P, k950 };

// Takes the compiler's name for it, such as "dav-2201".
Architecture ArchitectureNamed(const std::string& npu_arch);

// This is what a launch is given beside its arguments.
struct LaunchContext {
  uint64_t tiling_key = 0;
  const uint8_t* tiling = nullptr;
  int64_t tiling_bytes = 0;
  uint8_t* system_workspace = nullptr;
  bool is_vector_only = false;  // Such a kernel cannot use the hardware's flags between cores.
};

class FaultLog;
class GlobalMemory;
class Recorder;

// A Simulator runs the launches of one operator call, and knows the global memory that they may
// touch.
class Simulator {
 public:
  // CANN leaves this much of the 910B's 192 KiB to a kernel.
  static constexpr int64_t kUbBytes = 188160;
  // Nothing stops a kernel from using the rest, and the vendor's own do.
  static constexpr int64_t kWholeUbBytes = 192 << 10;

  struct Options {
    Mode mode = Mode::kStrict;
    Trace* trace = nullptr;  // Each launch is added to it.
    int64_t ub_bytes = kUbBytes;
    void (*poll)() = nullptr;  // It is called several times a second. Throwing ends the launch.
    // With a seed, Exp, Div and Sqrt are one unit in the last place off, as a device's may be.
    std::optional<uint32_t> ulp_seed = std::nullopt;
    int64_t cores = 48;
    // This adds two checks of the strict mode: the scalar units' caches, and a kernel's type.
    bool checks_multicore = false;
    // If this is given, a fault that the kernel can run on from is added to it and not thrown.
    std::vector<Fault>* faults = nullptr;
    Architecture architecture = Architecture::k910B;
  };

  // Gives the strict mode or the as-compiled one, each with its own size of UB.
  static Options OptionsOf(bool is_strict, Architecture);

  explicit Simulator(const Options&);
  ~Simulator();

  // Kernels know the memory by `address`. Its bytes are at `storage`, if that is somewhere else.
  void Map(const std::string& name, const void* address, int64_t bytes, Access access,
           void* storage = nullptr);

  // Runs `kernel` once for each block. Throws Fault. The size of the kernel's arguments, with its
  // tiling data, matters only to the timing model.
  void Launch(int64_t blocks, const std::function<void()>& kernel, int64_t argument_bytes = 0,
              const LaunchContext& = {});

  // Reports each range of kInOut memory that the launches read, and then each that they wrote.
  using Visitor = std::function<void(const void* address, int64_t bytes, bool written)>;
  void ForEachTouchedRange(const Visitor&) const;

  // It is a fault if the launches left part of an output unwritten.
  void CheckOutputsWritten() const;

 private:
  Options options_;
  std::unique_ptr<FaultLog> faults_;
  std::unique_ptr<GlobalMemory> memory_;
  std::unique_ptr<Recorder> recorder_;
};

}  // namespace jumar::sim
