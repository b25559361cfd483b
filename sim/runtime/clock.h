// Tracks which tasks are known to be over.
//
// A task takes effect as it is submitted, so results alone would hide a missing wait. Instead each
// stream, each event and the host keep a vector clock, which only waits and synchronisation
// advance.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace jumar::sim {

// A stream's tasks are numbered from 1.
struct Moment {
  size_t stream;
  uint64_t task;
};

class Clock {
 public:
  bool Covers(Moment moment) const {
    return moment.stream < tasks_.size() && moment.task <= tasks_[moment.stream];
  }

  Moment Advance(size_t stream) {
    tasks_.resize(std::max(tasks_.size(), stream + 1));
    return {stream, ++tasks_[stream]};
  }

  void Join(const Clock& other) {
    tasks_.resize(std::max(tasks_.size(), other.tasks_.size()));
    for (size_t k = 0; k < other.tasks_.size(); ++k)
      tasks_[k] = std::max(tasks_[k], other.tasks_[k]);
  }

 private:
  std::vector<uint64_t> tasks_;
};

}  // namespace jumar::sim
