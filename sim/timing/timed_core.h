// One core that replays one block.
//
// The scalar unit issues the steps in order, into a short queue for each other pipe, and stalls
// when that is full. A pipe takes its steps in order. Copies overlap each other's latency, and a
// flag is set when all that came before it on its pipe is over.
#pragma once

#include <deque>
#include <optional>

#include "memory_system.h"

namespace jumar::sim {

class TimedCore {
 public:
  struct Context {
    const Hardware& hardware;
    const Conditions& conditions;
    MemorySystem& memory;
    LaunchTiming& totals;
    int32_t launch;
  };

  // Adds its spans to `timeline`, unless that is null.
  TimedCore(const Context&, const std::vector<Step>&, int32_t block, double start_ns,
            std::vector<Span>* timeline);

  // Runs as far as it can without the shared memory. Returns when it next needs that, or nothing if
  // the block is over.
  std::optional<double> Advance();
  // Makes that request.
  void UseMemory();

  double EndNs() const;

 private:
  struct Issued {
    const Step* step;
    double at_ns;
  };

  struct PipeState {
    double free_ns;  // when it can begin its next step
    double done_ns;  // when all that it has begun is over
    std::deque<Issued> waiting = {};
    std::deque<double> begun_ns = {};  // of the steps that may still hold a place in its queue
    // The copy under way, and how far it has come.
    const Step* copy = nullptr;
    double copy_start_ns = 0;
    int64_t burst = 0;
    int64_t offset = 0;
  };

  PipeState& StateOf(Pipe pipe) { return pipes_[static_cast<int>(pipe)]; }
  double Ns(double cycles) const { return cycles / context_.hardware.clock_ghz; }

  // Each returns whether it got anywhere.
  bool IssueNext();
  bool BeginNext(PipeState&);
  bool WaitForAllPipes();
  bool WaitForFlag(const Step&, double& now_ns);

  std::deque<double>& FlagOf(const Step&);
  double ScalarNs(const Step&) const;
  void Occupy(const Step&, double start_ns, double end_ns);
  PipeState* FirstToCopy();

  Context context_;
  const std::vector<Step>& steps_;
  size_t next_ = 0;
  int32_t block_;
  std::vector<Span>* timeline_;
  std::vector<PipeState> pipes_;
  std::map<int, std::deque<double>> flags_;  // the times of sets that nothing has waited for
};

}  // namespace jumar::sim
