// Records the instructions that a Simulator's cores issue, as a trace.
#pragma once

#include <unordered_set>

#include "vector_cost.h"

namespace jumar::sim {

class Recorder {
 public:
  // Without a trace it does nothing.
  explicit Recorder(Trace* trace) : trace_(trace) {}

  void BeginLaunch(int64_t blocks, int64_t argument_bytes);

 private:
  friend class BlockRecorder;

  Trace* trace_;
  int64_t step_count_ = 0;
  RepeatCosts costs_;
};

// Each block has its own, because blocks that wait for one another take turns.
class BlockRecorder {
 public:
  BlockRecorder(Recorder&, int64_t block);

  void Finish(int64_t ub_bytes);

  void Scalar(Step::Kind, const Origin&);
  void Flag(Step::Kind, Event, int64_t id);
  void Barrier(Step::Kind, Pipe);
  void Vector(const VectorInstruction&, const VectorLayout&, const Origin&);
  // Records an instruction that has no entry in the table. It is assumed to start as Muls does.
  void Vector(int64_t cycles, const Origin&);
  void Copy(Pipe, const Global&, const Bursts&, const Origin&);
  void NoteUntimed(const char* name);

 private:
  Step& Add(Step::Kind, Pipe);
  Step& AddCall(Step::Kind, Pipe, const Origin&);
  bool IsFirstRun(const Origin&);

  Recorder& shared_;
  LaunchTrace* launch_ = nullptr;
  std::vector<Step>* steps_ = nullptr;
  uint64_t recent_lines_ = 0;
  std::unordered_set<uint64_t> paths_run_;
};

}  // namespace jumar::sim
