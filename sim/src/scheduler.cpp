#include "scheduler.h"

#include <system_error>

namespace jumar::sim {
namespace {

// This unwinds a waiting block after another has failed.
struct Cancelled {};

}  // namespace

void Scheduler::Run() {
  Work(0);
  AwaitTurn(kNobody);
  for (std::thread& thread : threads_) thread.join();
  if (error_) std::rethrow_exception(error_);
}

bool Scheduler::WaitUntil(const std::function<bool()>& is_ready, bool can_go_on) {
  if (is_ready()) return true;
  const int64_t core = turn_;
  waiting_[core] = {&is_ready, can_go_on};
  PassTurn();
  AwaitTurn(core);
  waiting_.erase(core);
  if (error_) throw Cancelled();
  return is_ready();
}

void Scheduler::Work(int64_t core) {
  AwaitTurn(core);
  try {
    while (!error_ && next_block_ < blocks_) run_block_(core, next_block_++);
  } catch (...) {
    if (!error_) error_ = std::current_exception();
  }
  PassTurn();
}

int64_t Scheduler::ChooseNext() {
  for (const auto& [core, wait] : waiting_) {
    if (error_ || (*wait.is_ready)()) return core;
  }
  const auto idle_core = static_cast<int64_t>(threads_.size()) + 1;
  if (!error_ && next_block_ < blocks_ && idle_core < cores_) {
    try {
      threads_.emplace_back(&Scheduler::Work, this, idle_core);
      return idle_core;
    } catch (const std::system_error&) {
      error_ = std::current_exception();
    }
  }
  // The cores that can go on take turns, so that one which polls does not starve another.
  auto next = waiting_.upper_bound(turn_);
  for (size_t tried = 0; tried < waiting_.size(); ++tried, ++next) {
    if (next == waiting_.end()) next = waiting_.begin();
    if (next->second.can_go_on) return next->first;
  }
  // If a core still waits, it wakes to find that it would wait for ever.
  return waiting_.empty() ? kNobody : waiting_.begin()->first;
}

void Scheduler::PassTurn() {
  const int64_t next = ChooseNext();
  const std::lock_guard lock(mutex_);
  turn_ = next;
  turn_changed_.notify_all();
}

void Scheduler::AwaitTurn(int64_t core) {
  std::unique_lock lock(mutex_);
  turn_changed_.wait(lock, [&] { return turn_ == core; });
}

}  // namespace jumar::sim
