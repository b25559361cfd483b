// Finds where the scalar units' caches would disagree with one tensor in global memory.
//
// Each core caches lines of 64 bytes for GetValue and SetValue, and writes a changed line back
// whole at any time. Nothing keeps the caches coherent with each other or with the copy pipes.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "touch.h"

namespace jumar::sim {

class ScalarCaches {
 public:
  static constexpr int64_t kLineBytes = 64;

  ScalarCaches(const std::string& tensor, FaultLog& faults) : tensor_(tensor), faults_(faults) {}

  void Read(const Touch&, bool is_cached);
  // `earlier` has the launch's earlier writes.
  void Write(const Touch&, bool is_cached, const LatestWrites& earlier);
  // Writes back and drops one of a core's lines, or all of them.
  void Clean(int64_t core, std::optional<int64_t> offset);
  void Clear() { lines_.clear(); }

 private:
  // This is one core's copy of a line. The sets have a bit for each byte.
  struct Copy {
    uint64_t changed = 0;
    uint64_t stale = 0;
    Origin changed_by = {};
    Origin outdated_by = {};
  };

  struct Line {
    std::map<int64_t, Copy> copies;
    std::optional<Touch> last_cached_write;
  };

  // Calls visit(line, the bytes of it that are touched) for the lines that some core has used.
  template <class Visit>
  void ForEachLine(const Touch&, Visit);
  void ReportSharedLine(const Touch&, const Origin& other);

  std::string tensor_;
  FaultLog& faults_;
  std::map<int64_t, Line> lines_;
};

}  // namespace jumar::sim
