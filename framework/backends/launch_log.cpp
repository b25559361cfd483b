#include "framework/backends/launch_log.h"

#include <atomic>
#include <map>
#include <mutex>
#include <utility>

namespace jumar::launch_log {
namespace {

std::mutex mutex;
std::map<int, std::vector<Launch>> recorders;
int next_recorder = 0;
std::atomic<bool> recording{false};

}  // namespace

bool Recording() { return recording.load(std::memory_order_relaxed); }

void Add(const Launch& launch) {
  const std::lock_guard lock(mutex);
  for (auto& recorder : recorders) recorder.second.push_back(launch);
}

void Log(const char* op, const char* backend, const char* variant, bool simulated) {
  if (Recording()) Add({op, backend, variant, simulated});
}

int Open() {
  const std::lock_guard lock(mutex);
  recorders[next_recorder];
  recording = true;
  return next_recorder++;
}

std::vector<Launch> Take(int recorder) {
  const std::lock_guard lock(mutex);
  const auto found = recorders.find(recorder);
  return found == recorders.end() ? std::vector<Launch>() : std::exchange(found->second, {});
}

void Close(int recorder) {
  const std::lock_guard lock(mutex);
  recorders.erase(recorder);
  recording = !recorders.empty();
}

}  // namespace jumar::launch_log
