// A Touch is one access to a range of global memory, with what is needed to find its hazards.
#pragma once

#include <map>

#include "ordering.h"

namespace jumar::sim {

struct Touch {
  int64_t begin;
  int64_t end;
  Pipe pipe;
  Stamp stamp;
  Origin origin;
  int64_t sequence;  // This counts the accesses of all cores, in the order of their simulation.
  CoreClocks follows;
  PipeClock finished;  // The core's scalar unit knew these instructions to be over.

  // Returns whether this access is known to start after another core's `earlier` is over.
  bool Follows(const Touch& earlier) const {
    return follows && earlier.origin.core < static_cast<int64_t>(follows->size()) &&
           earlier.stamp <= (*follows)[earlier.origin.core][Ordering::Index(earlier.pipe)];
  }

  bool RacesWith(const Touch& earlier) const {
    return origin.core != earlier.origin.core && !Follows(earlier);
  }
};

// This holds the latest write to each byte.
class LatestWrites {
 public:
  template <class Visit>
  void ForEachWithin(int64_t begin, int64_t end, Visit visit) const {
    for (auto it = FirstEndingAfter(begin); it != writes_.end() && it->first < end; ++it) {
      visit(it->second);
    }
  }

  void Add(const Touch& write) {
    for (auto it = FirstEndingAfter(write.begin); it != writes_.end() && it->first < write.end;) {
      Touch before = it->second, after = it->second;
      it = writes_.erase(it);
      before.end = write.begin;
      after.begin = write.end;
      if (before.begin < before.end) writes_.emplace(before.begin, before);
      if (after.begin < after.end) writes_.emplace(after.begin, after);
    }
    writes_.emplace(write.begin, write);
  }

 private:
  std::map<int64_t, Touch>::const_iterator FirstEndingAfter(int64_t offset) const {
    const auto after = writes_.upper_bound(offset);
    const bool previous_reaches = after != writes_.begin() && std::prev(after)->second.end > offset;
    return previous_reaches ? std::prev(after) : after;
  }

  std::map<int64_t, Touch> writes_;  // They are disjoint, and the key is their beginning.
};

}  // namespace jumar::sim
