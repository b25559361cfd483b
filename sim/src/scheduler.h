// Runs the blocks of a launch one at a time, and lets a block wait for others.
//
// Blocks run in order on the calling thread. Only when one has to wait does the next get a thread,
// and the threads then take turns. So a run repeats exactly, and a debugger sees plain stacks.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace jumar::sim {

class Scheduler {
 public:
  // A core is a number below the count of cores. It runs one block at a time.
  using RunBlock = std::function<void(int64_t core, int64_t block)>;

  Scheduler(int64_t blocks, int64_t cores, RunBlock run_block)
      : blocks_(blocks), cores_(cores), run_block_(std::move(run_block)) {}

  // Throws whatever the first block to fail threw.
  void Run();

  // A block calls this. It returns false if no block is left that could make `is_ready` true. A
  // block that `can_go_on` even then is woken before any other, because it may yet end their wait.
  bool WaitUntil(const std::function<bool()>& is_ready, bool can_go_on = false);

 private:
  static constexpr int64_t kNobody = -1;

  struct Wait {
    const std::function<bool()>* is_ready;
    bool can_go_on;
  };

  void Work(int64_t core);
  int64_t ChooseNext();
  void PassTurn();
  void AwaitTurn(int64_t core);

  const int64_t blocks_;
  const int64_t cores_;
  const RunBlock run_block_;

  std::mutex mutex_;
  std::condition_variable turn_changed_;
  int64_t turn_ = 0;

  // Only the core whose turn it is touches these.
  int64_t next_block_ = 0;
  std::map<int64_t, Wait> waiting_;
  std::vector<std::thread> threads_;
  std::exception_ptr error_;
};

}  // namespace jumar::sim
