// The Planner is the back end for Ascend devices, and turns a call into launches. Whoever has the
// device starts them afterwards, so nothing runs until all of them are known to be valid.
#pragma once

#include "op_host/operator.h"
#include "op_host/tiling/tiling.h"

namespace jumar::ascend {

class Planner final : public Backend {
 public:
  using Allocate = std::function<float*(int64_t floats)>;

  // Without `allocate`, the call must do with one launch. If `on_simulator`, the streams will be
  // sim::Simulators.
  Planner(const Chip& chip, Allocate allocate, bool on_simulator = false)
      : chip(chip), allocate_(std::move(allocate)), on_simulator_(on_simulator) {}

  float* Workspace(int64_t floats) override;
  void FillWithZeros(void* data, int64_t elements, DType) override;

  bool HasWorkspace() const { return allocate_ != nullptr; }
  void Add(Launch, std::initializer_list<const void*> addresses);

  const Chip chip;
  std::vector<Launch> launches;  // They run in order.

 private:
  const char* RunTask(const Task&) override;

  Allocate allocate_;
  bool on_simulator_;
};

// `built_in` is JumarLaunch, from whichever library was compiled for this kind of stream.
void Start(const std::vector<Launch>&, LaunchFunction built_in, void* stream);

// Each family's file in this folder defines one of these, which adds a problem's launches to the
// planner and returns the strategy's name.
#define JUMAR_DECLARE(Name)                                                                  \
  const char* AddLaunches(KernelId, const kernel::Name::Problem&, const kernel::Name::Args&, \
                          Planner&);
JUMAR_KERNELS(JUMAR_DECLARE)
#undef JUMAR_DECLARE

}  // namespace jumar::ascend
