// Holds the tensors that kernels may touch, and records which core wrote and read which bytes.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "ranges.h"
#include "scalar_caches.h"

namespace jumar::sim {

// This is how an access reaches global memory.
struct Route {
  Pipe pipe;
  bool is_cached = false;
  Atomic atomic = Atomic::kNone;
  Type atomic_type = Type::kFloat;
  // A read that gets past the cache is how a core waits for another's SetValue. So it does not race
  // with that, and what the other core had finished is then known to be over.
  bool reads_a_flag = false;
};

class GlobalMemory {
 public:
  GlobalMemory(bool strict, bool checks_caches, FaultLog& faults)
      : strict_(strict), checks_caches_(checks_caches), faults_(faults) {}

  void Map(const std::string& name, const void* address, int64_t bytes, Access, void* storage);

  // These check, record and make the latest instruction's access to tensor[offset, offset + bytes).
  void Read(const Global& tensor, int64_t offset, int64_t bytes, void* to, Route, Ordering&);
  void Write(const Global& tensor, int64_t offset, int64_t bytes, const void* from, Route,
             Ordering&);
  // Reads for a debugging aid, which no other access needs to wait for.
  const uint8_t* Peek(const Global& tensor, int64_t bytes, const Origin&);

  int64_t WriteCount() const { return write_count_; }

  // Writes back and drops the line at the tensor's start, or all of the core's lines.
  void CleanCache(const Global*, int64_t core);

  // Finds reads of what another core wrote later here, although a device does not order them. It
  // then forgets the accesses, so every core must have finished all that it issued.
  void Settle();
  void EndLaunch();

  void CheckOutputsWritten() const;
  void ForEachTouchedRange(const Simulator::Visitor&) const;

 private:
  struct Region {
    std::string name;
    const uint8_t* address;
    uint8_t* data;
    int64_t bytes;
    Access access;
    ScalarCaches caches;
    Ranges defined = {};
    Ranges ever_read = {}, ever_written = {};  // Only kInOut memory records these.
    // The remaining fields hold the accesses since the last Settle.
    LatestWrites writes = {};
    std::map<int64_t, LatestWrites> atomic_writes = {};  // Each core has its own.
    std::vector<Touch> loads = {}, scalar_reads = {};

    template <class Visit>
    void ForEachAtomicWrite(const Touch& over, Visit visit) const {
      for (const auto& [core, own] : atomic_writes) own.ForEachWithin(over.begin, over.end, visit);
    }
  };

  struct Place {
    Region& region;
    int64_t begin;
  };

  Place Locate(const Global&, int64_t offset, int64_t bytes, int64_t slack, int64_t lead,
               const Origin&);
  int64_t SlackOf(Route) const;
  Touch LatestTouch(int64_t begin, int64_t end, Pipe, const Ordering&);
  void RequireAfter(const Region&, const Touch&, bool writes, const Touch& write, Ordering&);
  void RequireDefined(const Region&, const Touch&);
  void ReportRace(const Region&, const Touch&, const char* verb, const Touch& write);
  void WriteAtomically(Region&, const Touch&, const void* from, Route);

  bool strict_;
  bool checks_caches_;
  FaultLog& faults_;
  int64_t sequence_ = 0;
  int64_t write_count_ = 0;
  std::deque<Region> regions_;
};

}  // namespace jumar::sim
