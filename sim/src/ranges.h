// Stores a set of bytes as disjoint ranges.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace jumar::sim {

class Ranges {
 public:
  void Add(int64_t begin, int64_t end) {
    auto range = ends_.upper_bound(begin);
    if (range != ends_.begin() && std::prev(range)->second >= begin) {
      --range;
    } else {
      range = ends_.emplace_hint(range, begin, end);
    }
    range->second = std::max(range->second, end);
    for (auto next = std::next(range); next != ends_.end() && next->first <= range->second;) {
      range->second = std::max(range->second, next->second);
      next = ends_.erase(next);
    }
  }

  int64_t FirstMissing(int64_t from) const {
    const auto after = ends_.upper_bound(from);
    return after == ends_.begin() ? from : std::max(from, std::prev(after)->second);
  }

  bool Meets(int64_t begin, int64_t end) const {
    const auto after = ends_.lower_bound(end);
    return after != ends_.begin() && std::prev(after)->second > begin;
  }

  auto begin() const { return ends_.begin(); }
  auto end() const { return ends_.end(); }

 private:
  std::map<int64_t, int64_t> ends_;  // This maps each range's beginning to its end.
};

}  // namespace jumar::sim
