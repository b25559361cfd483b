// Records the instructions that a Simulator's cores issue, as a trace.
#pragma once

#include "vector_cost.h"

namespace jumar::sim {

class Recorder {
 public:
  // Without a trace it does nothing.
  explicit Recorder(Trace* trace) : trace_(trace) {}

  void BeginLaunch();
  void BeginBlock();
  void EndBlock(int64_t ub_bytes);

  void Scalar(Step::Kind, const Origin&);
  void Flag(Step::Kind, Event, int64_t id);
  void Barrier(Step::Kind, Pipe);
  void Vector(const VectorInstruction&, const VectorLayout&, const Origin&);
  void Copy(Pipe, const Global&, const Bursts&, const Origin&);

 private:
  Step& Add(Step::Kind, Pipe);

  Trace* trace_;
  std::vector<Step>* steps_ = nullptr;
  int64_t step_count_ = 0;
  RepeatCosts costs_;
};

}  // namespace jumar::sim
