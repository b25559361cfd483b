// Records the instructions that a Simulator's cores issue, as a trace.
#pragma once

#include <unordered_set>

#include "vector_cost.h"

namespace jumar::sim {

class Recorder {
 public:
  // Without a trace it does nothing.
  explicit Recorder(Trace* trace) : trace_(trace) {}

  void BeginLaunch(int64_t argument_bytes);
  void BeginBlock();
  void EndBlock(int64_t ub_bytes);

  void Scalar(Step::Kind, const Origin&);
  void Flag(Step::Kind, Event, int64_t id);
  void Barrier(Step::Kind, Pipe);
  void Vector(const VectorInstruction&, const VectorLayout&, const Origin&);
  void Copy(Pipe, const Global&, const Bursts&, const Origin&);

 private:
  Step& Add(Step::Kind, Pipe);
  Step& AddCall(Step::Kind, Pipe, const Origin&);
  bool IsFirstRun(const Origin&);

  Trace* trace_;
  std::vector<Step>* steps_ = nullptr;
  int64_t step_count_ = 0;
  RepeatCosts costs_;
  uint64_t recent_lines_ = 0;
  std::unordered_set<uint64_t> paths_run_;
};

}  // namespace jumar::sim
