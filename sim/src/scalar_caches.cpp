#include "scalar_caches.h"

namespace jumar::sim {

template <class Visit>
void ScalarCaches::ForEachLine(const Touch& touch, Visit visit) {
  for (auto it = lines_.lower_bound(touch.begin / kLineBytes);
       it != lines_.end() && it->first * kLineBytes < touch.end; ++it) {
    const int64_t start = it->first * kLineBytes;
    const int64_t first = std::max<int64_t>(touch.begin - start, 0);
    const int64_t last = std::min(touch.end - start, kLineBytes);
    visit(it->second, ~uint64_t{0} >> (kLineBytes - (last - first)) << first);
  }
}

void ScalarCaches::ReportSharedLine(const Touch& write, const Origin& other) {
  faults_.Report(Check::kStaleCache, write.origin,
                 Text("writes to a 64-byte line of ", tensor_, " that core ", other.core,
                      " changes with ", other, ", and a cache writes its whole line back"),
                 "give each core and pipe its own 64-byte lines, or write with DataCopyPad");
}

void ScalarCaches::Read(const Touch& read, bool is_cached) {
  if (is_cached) lines_[read.begin / kLineBytes].copies[read.origin.core];
  ForEachLine(read, [&](Line& line, uint64_t bytes) {
    for (const auto& [core, copy] : line.copies) {
      const bool reads_this_copy = is_cached && core == read.origin.core;
      if (reads_this_copy && (copy.stale & bytes)) {
        faults_.Report(Check::kStaleCache, read.origin,
                       Text("may read ", tensor_, " as it was cached before core ",
                            copy.outdated_by.core, " changed it with ", copy.outdated_by),
                       "call DataCacheCleanAndInvalid on that line before reading it again");
      } else if (!reads_this_copy && (copy.changed & bytes)) {
        faults_.Report(Check::kStaleCache, read.origin,
                       Text("reads ", tensor_, " while the value from ", copy.changed_by,
                            " may still be in the cache of core ", core),
                       "call DataCacheCleanAndInvalid on that line after SetValue");
      }
    }
  });
}

void ScalarCaches::Write(const Touch& write, bool is_cached, const LatestWrites& earlier) {
  if (is_cached) {
    const int64_t start = write.begin / kLineBytes * kLineBytes;
    lines_[start / kLineBytes].copies[write.origin.core];
    earlier.ForEachWithin(start, start + kLineBytes, [&](const Touch& other) {
      if (write.RacesWith(other)) ReportSharedLine(write, other.origin);
    });
  }
  ForEachLine(write, [&](Line& line, uint64_t bytes) {
    if (line.last_cached_write && write.RacesWith(*line.last_cached_write)) {
      ReportSharedLine(write, line.last_cached_write->origin);
    }
    if (is_cached) line.last_cached_write = write;
    for (auto& [core, copy] : line.copies) {
      if (is_cached && core == write.origin.core) {
        copy.stale &= ~bytes;
        if (copy.stale) ReportSharedLine(write, copy.outdated_by);
        copy.changed |= bytes;
        copy.changed_by = write.origin;
      } else {
        if (copy.changed) ReportSharedLine(write, copy.changed_by);
        copy.stale |= bytes;
        copy.outdated_by = write.origin;
      }
    }
  });
}

void ScalarCaches::Clean(int64_t core, std::optional<int64_t> offset) {
  if (!offset) {
    for (auto& [number, line] : lines_) line.copies.erase(core);
  } else if (const auto line = lines_.find(*offset / kLineBytes); line != lines_.end()) {
    line->second.copies.erase(core);
  }
}

}  // namespace jumar::sim
