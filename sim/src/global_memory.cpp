#include "global_memory.h"

#include <algorithm>
#include <cstring>

#include "elements.h"

namespace jumar::sim {

void GlobalMemory::Map(const std::string& name, const void* address, int64_t bytes, Access access,
                       void* storage) {
  regions_.push_back({name, static_cast<const uint8_t*>(address), static_cast<uint8_t*>(storage),
                      bytes, access, ScalarCaches(name, faults_)});
  if (access == Access::kInput || access == Access::kInOut) regions_.back().defined.Add(0, bytes);
}

// The pointer given to SetGlobalBuffer decides which tensor is meant, so that running off its end
// into a neighbour is caught too. Inputs may be views of one another, and then any of them will do.
auto GlobalMemory::Locate(const Global& tensor, int64_t offset, int64_t bytes, int64_t slack,
                          int64_t lead, const Origin& origin) -> Place {
  offset += tensor.offset;
  if (strict_ && tensor.limit >= 0 && offset + bytes > tensor.limit) {
    faults_.Report(Check::kOutOfRange, origin,
                   Text("reaches byte ", offset + bytes, " of a GlobalTensor of ", tensor.limit),
                   "correct the offset, or the size given to SetGlobalBuffer");
  }
  const Region* meant = nullptr;
  // A pointer to a tensor's end means that tensor, unless another begins there.
  for (const bool at_end : {false, true}) {
    for (Region& region : regions_) {
      const int64_t base =
          reinterpret_cast<intptr_t>(tensor.base) - reinterpret_cast<intptr_t>(region.address);
      if (at_end ? base != region.bytes : base < 0 || base >= region.bytes) continue;
      const int64_t begin = base + offset;
      // The system's own workspace lies just before the kernel's, so a load may start in it.
      const int64_t least = region.access == Access::kWorkspace ? -lead : 0;
      if (begin >= least && begin + bytes <= region.bytes + slack) return {region, begin};
      meant = &region;
    }
    if (meant) break;
  }
  if (!meant) {
    Fail(Check::kOutOfRange, origin, "uses a GlobalTensor that points into no argument",
         "give the launch device memory that is still allocated, and call SetGlobalBuffer with "
         "an address inside it");
  }
  const int64_t begin = (tensor.base - meant->address) + offset;
  Fail(Check::kOutOfRange, origin,
       Text("touches bytes ", begin, " to ", begin + bytes, " of ", meant->name, ", which has ",
            meant->bytes),
       "correct the offset or the size, and copy a tail with DataCopyPad rather than rounding it "
       "up");
}

// The frameworks pad each tensor, so that a load may round its tail up to a block.
int64_t GlobalMemory::SlackOf(Route route) const {
  return strict_ || route.pipe == Pipe::kScalar ? 0 : kBlockBytes - 1;
}

Touch GlobalMemory::LatestTouch(int64_t begin, int64_t end, Pipe pipe, const Ordering& ordering) {
  const Stamp stamp = ordering.Last();
  return {begin,
          end,
          pipe,
          stamp,
          ordering.OriginOf(stamp),
          ++sequence_,
          ordering.OtherCores(),
          ordering.After(Pipe::kScalar)};
}

void GlobalMemory::ReportRace(const Region& region, const Touch& access, const char* verb,
                              const Touch& write) {
  faults_.Report(
      Check::kRace, access.origin,
      Text(verb, " byte ", std::max(access.begin, write.begin), " of ", region.name,
           ", which core ", write.origin.core, " writes with ", write.origin),
      "give each core its own bytes, and combine them after SyncAll or in a second launch");
}

void GlobalMemory::RequireAfter(const Region& region, const Touch& access, bool writes,
                                const Touch& write, Ordering& ordering) {
  if (access.origin.core == write.origin.core) {
    // The scalar unit runs in order, and a copy's bursts are one instruction.
    if (access.stamp == write.stamp) return;
    ordering.RequireAfter(access.pipe, writes ? "overwrites" : "reads", write.pipe, write.stamp,
                          "writing");
  } else if (!access.Follows(write)) {
    ReportRace(region, access, writes ? "writes" : "reads", write);
  }
}

void GlobalMemory::RequireDefined(const Region& region, const Touch& read) {
  if (!strict_) return;
  if (const int64_t byte = region.defined.FirstMissing(read.begin); byte < read.end) {
    faults_.Report(Check::kUninitialised, read.origin,
                   Text("reads byte ", byte, " of ", region.name, ", which nothing has written"),
                   "write it first: outputs and workspace start as garbage");
  }
}

const uint8_t* GlobalMemory::Peek(const Global& tensor, int64_t bytes, const Origin& origin) {
  const auto [region, begin] = Locate(tensor, 0, bytes, 0, 0, origin);
  return region.data + begin;
}

void GlobalMemory::Read(const Global& tensor, int64_t offset, int64_t bytes, void* to, Route route,
                        Ordering& ordering) {
  const int64_t slack = SlackOf(route);
  Place place = Locate(tensor, offset, bytes, slack, slack, ordering.OriginOf(ordering.Last()));
  Region& region = place.region;
  const int64_t before = std::clamp<int64_t>(-place.begin, 0, bytes);
  std::memset(to, kGarbage, before);
  to = static_cast<uint8_t*>(to) + before;
  place.begin += before;
  bytes -= before;
  const int64_t inside = std::clamp<int64_t>(region.bytes - place.begin, 0, bytes);
  std::memset(static_cast<uint8_t*>(to) + inside, kGarbage, bytes - inside);
  if (inside == 0) return;
  std::memcpy(to, region.data + place.begin, inside);
  if (region.access == Access::kInput) return;

  const Touch read = LatestTouch(place.begin, place.begin + inside, route.pipe, ordering);
  const auto require_after = [&](const Touch& write) {
    if (route.reads_a_flag && write.pipe == Pipe::kScalar) {
      return ordering.Acquire(Ordering::Released(write.follows, write.origin.core, write.finished),
                              read.origin.core);
    }
    RequireAfter(region, read, false, write, ordering);
  };
  region.writes.ForEachWithin(read.begin, read.end, require_after);
  region.ForEachAtomicWrite(read, require_after);
  RequireDefined(region, read);
  if (checks_caches_) region.caches.Read(read, route.is_cached);
  if (!route.reads_a_flag)
    (route.pipe == Pipe::kScalar ? region.scalar_reads : region.loads).push_back(read);
  if (region.access == Access::kInOut) region.ever_read.Add(read.begin, read.end);
}

void GlobalMemory::Write(const Global& tensor, int64_t offset, int64_t bytes, const void* from,
                         Route route, Ordering& ordering) {
  const Origin& origin = ordering.OriginOf(ordering.Last());
  const Place place = Locate(tensor, offset, bytes, SlackOf(route), 0, origin);
  Region& region = place.region;
  // A tensor may be a view of a larger one, so a store cannot count on padding after it.
  if (const int64_t excess = place.begin + bytes - region.bytes; excess > 0) {
    faults_.Report(Check::kOutOfRange, origin,
                   Text("writes ", excess, " bytes past the end of ", region.name, ", which has ",
                        region.bytes),
                   "copy a tail with DataCopyPad rather than rounding it up");
    bytes -= excess;
    if (bytes <= 0) return;
  }
  const Touch write = LatestTouch(place.begin, place.begin + bytes, route.pipe, ordering);
  if (region.access == Access::kInput) {
    Fail(Check::kOutOfRange, write.origin, Text("writes to ", region.name, ", which is an input"),
         "write to an output or to workspace, or give it to jumar.sim.launch as Out or InOut");
  }
  ++write_count_;
  const Stamp loads_finished = ordering.Finished(Pipe::kLoad, Pipe::kStore);
  for (auto read = region.loads.rbegin();
       route.pipe == Pipe::kStore && read != region.loads.rend() &&
       read->origin.core == write.origin.core && read->stamp > loads_finished;
       ++read) {
    if (read->begin < write.end && write.begin < read->end) {
      ordering.RequireAfter(Pipe::kStore, "overwrites", Pipe::kLoad, read->stamp, "reading");
    }
  }
  const bool is_atomic = route.atomic != Atomic::kNone;
  region.writes.ForEachWithin(write.begin, write.end, [&](const Touch& old) {
    // Two writes of the same values may come in either order. Kernels use that to store a tail.
    const int64_t begin = std::max(old.begin, write.begin), end = std::min(old.end, write.end);
    const auto* values = static_cast<const uint8_t*>(from) + (begin - write.begin);
    if (!strict_ && !is_atomic && std::memcmp(region.data + begin, values, end - begin) == 0)
      return;
    RequireAfter(region, write, true, old, ordering);
  });
  if (checks_caches_) region.caches.Write(write, route.is_cached, region.writes);
  if (is_atomic) {
    WriteAtomically(region, write, from, route);
  } else {
    region.ForEachAtomicWrite(
        write, [&](const Touch& old) { RequireAfter(region, write, true, old, ordering); });
    region.writes.Add(write);
    std::memcpy(region.data + write.begin, from, bytes);
  }
  (region.access == Access::kInOut ? region.ever_written : region.defined)
      .Add(write.begin, write.end);
}

void GlobalMemory::WriteAtomically(Region& region, const Touch& write, const void* from,
                                   Route route) {
  const Type type = route.atomic_type;
  RequireDefined(region, write);
  if (strict_ && route.atomic == Atomic::kAdd && IsFloating(type)) {
    region.ForEachAtomicWrite(write, [&](const Touch& other) {
      if (!write.RacesWith(other)) return;
      faults_.Report(Check::kIrreproducible, write.origin,
                     Text("adds to ", region.name, " in no fixed order with core ",
                          other.origin.core, ", so the sum's rounding varies"),
                     "store each core's sum, and add them after SyncAll or in a second launch");
    });
  }
  region.atomic_writes[write.origin.core].Add(write);
  for (int64_t at = 0; at + SizeOf(type) <= write.end - write.begin; at += SizeOf(type)) {
    uint8_t* element = region.data + write.begin + at;
    const double old = LoadElement(type, element);
    const double given = LoadElement(type, static_cast<const uint8_t*>(from) + at);
    StoreElement(type, element,
                 route.atomic == Atomic::kAdd   ? old + given
                 : route.atomic == Atomic::kMax ? kLarger(old, given)
                                                : kSmaller(old, given));
  }
}

void GlobalMemory::CleanCache(const Global* tensor, int64_t core) {
  for (Region& region : regions_) {
    if (!tensor) {
      region.caches.Clean(core, std::nullopt);
      continue;
    }
    const int64_t offset = reinterpret_cast<intptr_t>(tensor->base) + tensor->offset -
                           reinterpret_cast<intptr_t>(region.address);
    if (offset >= 0 && offset < region.bytes) region.caches.Clean(core, offset);
  }
}

void GlobalMemory::Settle() {
  for (Region& region : regions_) {
    for (std::vector<Touch>* reads : {&region.loads, &region.scalar_reads}) {
      for (const Touch& read : *reads) {
        const auto check = [&](const Touch& write) {
          if (write.sequence > read.sequence && write.RacesWith(read)) {
            ReportRace(region, read, "reads", write);
          }
        };
        region.writes.ForEachWithin(read.begin, read.end, check);
        region.ForEachAtomicWrite(read, check);
      }
      reads->clear();
    }
    region.writes = {};
    region.atomic_writes.clear();
  }
}

void GlobalMemory::EndLaunch() {
  Settle();
  for (Region& region : regions_) region.caches.Clear();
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
      faults_.Report(Fault(Text("unwritten output: no core wrote byte ", byte, " of ", region.name,
                                ", which has ", region.bytes,
                                ". Cure: make the tiling cover every element, the tail too, "
                                "and check the tensor's dtype."),
                           "unwritten output"));
    }
  }
}

}  // namespace jumar::sim
