#include "global_memory.h"

#include <algorithm>

namespace jumar::sim {

auto GlobalMemory::Region::FirstWriteEndingAfter(int64_t offset)
    -> std::map<int64_t, Touch>::iterator {
  const auto after = writes.upper_bound(offset);
  return after != writes.begin() && std::prev(after)->second.end > offset ? std::prev(after)
                                                                          : after;
}

void GlobalMemory::Map(const std::string& name, const void* address, int64_t bytes, Access access,
                       void* storage) {
  regions_.push_back(
      {name, static_cast<const uint8_t*>(address), static_cast<uint8_t*>(storage), bytes, access});
  if (access == Access::kInput || access == Access::kInOut) regions_.back().defined.Add(0, bytes);
}

// The pointer given to SetGlobalBuffer decides which tensor is meant, so that running off its end
// into a neighbour is caught too. Inputs may be views of one another, and then any of them will do.
auto GlobalMemory::Locate(const Global& tensor, int64_t offset, int64_t bytes,
                          const Ordering& ordering) -> std::pair<Region&, Touch> {
  const Origin& origin = ordering.OriginOf(ordering.Last());
  offset += tensor.offset;
  if (tensor.limit >= 0 && offset + bytes > tensor.limit) {
    Fail(Check::kOutOfRange, origin,
         Text("reaches byte ", offset + bytes, " of a GlobalTensor of ", tensor.limit),
         "correct the offset, or the size given to SetGlobalBuffer");
  }
  const Region* meant = nullptr;
  for (Region& region : regions_) {
    if (tensor.base < region.address || tensor.base >= region.address + region.bytes) continue;
    const int64_t begin = (tensor.base - region.address) + offset;
    if (begin >= 0 && begin + bytes <= region.bytes) {
      return {region, {begin, begin + bytes, ordering.Last(), origin}};
    }
    meant = &region;
  }
  if (!meant) {
    Fail(Check::kOutOfRange, origin, "uses a GlobalTensor that points into no argument",
         "call SetGlobalBuffer with an address inside a tensor that the launch was given");
  }
  const int64_t begin = (tensor.base - meant->address) + offset;
  Fail(Check::kOutOfRange, origin,
       Text("touches bytes ", begin, " to ", begin + bytes, " of ", meant->name, ", which has ",
            meant->bytes),
       "correct the offset, and copy a tail with DataCopyPad rather than rounding it up");
}

void GlobalMemory::RequireSameCore(const Region& region, const Touch& access, const char* verb,
                                   const Touch& write) {
  if (access.origin.core == write.origin.core) return;
  Fail(Check::kRace, access.origin,
       Text(verb, " byte ", std::max(access.begin, write.begin), " of ", region.name,
            ", which core ", write.origin.core, " writes with ", write.origin),
       "give each core its own bytes, and combine them in a second launch");
}

const uint8_t* GlobalMemory::Read(const Global& tensor, int64_t offset, int64_t bytes,
                                  const Ordering& ordering) {
  auto [region, read] = Locate(tensor, offset, bytes, ordering);
  if (region.access == Access::kInput) return region.data + read.begin;
  for (auto it = region.FirstWriteEndingAfter(read.begin);
       it != region.writes.end() && it->first < read.end; ++it) {
    RequireSameCore(region, read, "reads", it->second);
    if (it->second.stamp > ordering.Finished(Pipe::kStore, Pipe::kLoad)) {
      ordering.FailUnordered(Pipe::kLoad, "reads", Pipe::kStore, it->second.stamp, "writing");
    }
  }
  if (const int64_t byte = region.defined.FirstMissing(read.begin); byte < read.end) {
    Fail(Check::kUninitialised, read.origin,
         Text("reads byte ", byte, " of ", region.name, ", which nothing has written"),
         "write it in an earlier launch: outputs and workspace start as garbage");
  }
  region.reads.push_back(read);
  if (region.access == Access::kInOut) region.ever_read.Add(read.begin, read.end);
  return region.data + read.begin;
}

uint8_t* GlobalMemory::Write(const Global& tensor, int64_t offset, int64_t bytes,
                             const Ordering& ordering) {
  auto [region, write] = Locate(tensor, offset, bytes, ordering);
  if (region.access == Access::kInput) {
    Fail(Check::kOutOfRange, write.origin, Text("writes to ", region.name, ", which is an input"),
         "write to an output or to workspace");
  }
  const Stamp loads_finished = ordering.Finished(Pipe::kLoad, Pipe::kStore);
  for (auto read = region.reads.rbegin();
       read != region.reads.rend() && read->stamp > loads_finished; ++read) {
    if (read->begin < write.end && write.begin < read->end) {
      ordering.FailUnordered(Pipe::kStore, "overwrites", Pipe::kLoad, read->stamp, "reading");
    }
  }
  for (auto it = region.FirstWriteEndingAfter(write.begin);
       it != region.writes.end() && it->first < write.end;) {
    const Touch old = it->second;
    RequireSameCore(region, write, "writes", old);
    if (old.stamp > ordering.Finished(Pipe::kStore, Pipe::kStore)) {
      ordering.FailUnordered(Pipe::kStore, "overwrites", Pipe::kStore, old.stamp, "writing");
    }
    it = region.writes.erase(it);
    if (old.begin < write.begin) {
      region.writes[old.begin] = {old.begin, write.begin, old.stamp, old.origin};
    }
    if (old.end > write.end) region.writes[write.end] = {write.end, old.end, old.stamp, old.origin};
  }
  region.writes.emplace(write.begin, write);
  (region.access == Access::kInOut ? region.ever_written : region.defined)
      .Add(write.begin, write.end);
  return region.data + write.begin;
}

void GlobalMemory::EndLaunch() {
  for (Region& region : regions_) {
    for (const Touch& read : region.reads) {
      for (auto it = region.FirstWriteEndingAfter(read.begin);
           it != region.writes.end() && it->first < read.end; ++it) {
        RequireSameCore(region, read, "reads", it->second);
      }
    }
    region.reads.clear();
    region.writes.clear();
  }
}

void GlobalMemory::ForEachTouchedRange(const Simulator::Visitor& visit) const {
  for (const bool written : {false, true}) {
    for (const Region& region : regions_) {
      for (const auto& [begin, end] : written ? region.ever_written : region.ever_read) {
        visit(region.address + begin, end - begin, written);
      }
    }
  }
}

void GlobalMemory::CheckOutputsWritten() const {
  for (const Region& region : regions_) {
    const int64_t byte = region.defined.FirstMissing(0);
    if (region.access == Access::kOutput && byte < region.bytes) {
      throw Fault(Text("unwritten output: no core wrote byte ", byte, " of ", region.name,
                       ", which has ", region.bytes,
                       ". Cure: make the tiling cover every element, the tail too."));
    }
  }
}

}  // namespace jumar::sim
