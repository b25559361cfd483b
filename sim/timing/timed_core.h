// Replays one block on one core.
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
  TimedCore(const Context&, const LaunchTrace&, int32_t block, double start_ns,
            std::vector<Span>* timeline);

  // Runs as far as it can without the shared memory. Returns the time at which it next needs that,
  // or nothing if the block is over or waits for the other cores.
  std::optional<double> Advance();
  // Makes the request that Advance stopped at.
  void UseMemory();

  bool WaitsForOtherCores() const;
  // Takes the core past its SyncAll, at this time.
  void Resume(double now_ns);

  double EndNs() const;

 private:
  struct Issued {
    const Step* step;
    double at_ns;
  };

  struct PipeState {
    double free_ns;  // It can begin its next step at this time.
    double done_ns;  // All that it has begun is over at this time.
    std::deque<Issued> waiting = {};
    std::deque<double> begun_ns = {};  // These steps may still hold a place in its queue.
    // These give the copy under way, and how far it has come.
    const Step* copy = nullptr;
    double copy_start_ns = 0;
    int64_t burst = 0;
    int64_t offset = 0;
  };

  PipeState& StateOf(Pipe pipe) { return pipes_[static_cast<int>(pipe)]; }
  double Ns(double cycles) const { return cycles / context_.hardware.clock_ghz; }

  // Each returns whether it made progress.
  bool IssueNext();
  bool BeginNext(PipeState&);
  bool WaitForAllPipes();
  bool WaitForFlag(const Step&, double& now_ns);

  std::deque<double>& FlagOf(const Step&);
  double ScalarNs(const Step&) const;
  double FetchNs(const Step&) const;
  void Occupy(const Step&, double start_ns, double end_ns);
  PipeState* FirstToCopy();

  Context context_;
  const std::vector<Step>& steps_;
  size_t next_ = 0;
  int32_t block_;
  double fetch_ns_;
  double evicted_share_;  // This share of the block's code does not fit the instruction cache.
  std::vector<Span>* timeline_;
  std::vector<PipeState> pipes_;
  std::map<int, std::deque<double>> flags_;  // These are the times of sets that await a wait.
};

}  // namespace jumar::sim
