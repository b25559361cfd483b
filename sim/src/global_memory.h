// Holds the tensors that kernels may touch, and records which core wrote and read which bytes.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "ordering.h"
#include "ranges.h"
#include "sim/simulator.h"

namespace jumar::sim {

class GlobalMemory {
 public:
  void Map(const std::string& name, const void* address, int64_t bytes, Access, void* storage);

  // These check and record the latest instruction's access to tensor[offset, offset + bytes).
  const uint8_t* Read(const Global& tensor, int64_t offset, int64_t bytes, const Ordering&);
  uint8_t* Write(const Global& tensor, int64_t offset, int64_t bytes, const Ordering&);

  // Finds reads of what another core wrote. Cores run in turn here, but a device does not order
  // them.
  void EndLaunch();

  void CheckOutputsWritten() const;
  void ForEachTouchedRange(const Simulator::Visitor&) const;

 private:
  struct Touch {
    int64_t begin;
    int64_t end;
    Stamp stamp;
    Origin origin;
  };

  struct Region {
    std::string name;
    const uint8_t* address;
    uint8_t* data;
    int64_t bytes;
    Access access;
    Ranges defined = {};
    Ranges ever_read = {}, ever_written = {};  // Only kInOut memory records these.
    std::map<int64_t, Touch> writes = {};      // These are this launch's, by `begin`, and disjoint.
    std::vector<Touch> reads = {};             // These are this launch's.

    std::map<int64_t, Touch>::iterator FirstWriteEndingAfter(int64_t offset);
  };

  std::pair<Region&, Touch> Locate(const Global&, int64_t offset, int64_t bytes, const Ordering&);
  static void RequireSameCore(const Region&, const Touch& access, const char* verb,
                              const Touch& write);

  std::deque<Region> regions_;
};

}  // namespace jumar::sim
