#include "unified_buffer.h"

namespace jumar::sim {
namespace {

// Calls partial(block, byte bits) for the ends of a run and whole(first, last) for what is between.
template <class Partial, class Whole>
void SplitIntoBlocks(uint64_t address, uint64_t bytes, Partial partial, Whole whole) {
  const auto bits = [](uint64_t from, uint64_t to) {
    return static_cast<uint32_t>((uint64_t{1} << to) - (uint64_t{1} << from));
  };
  uint64_t first = address / kBlockBytes;
  const uint64_t last = (address + bytes) / kBlockBytes;
  const uint64_t head = address % kBlockBytes, tail = (address + bytes) % kBlockBytes;
  if (first == last) return partial(first, bits(head, tail));
  if (head != 0) partial(first++, bits(head, kBlockBytes));
  whole(first, last);
  if (tail != 0) partial(last, bits(0, tail));
}

}  // namespace

// The spare block lets an instruction fetch all of an operand's last block.
UnifiedBuffer::UnifiedBuffer(int64_t bytes, Mode mode, FaultLog& faults)
    : capacity_(bytes),
      strict_(mode != Mode::kAsCompiled),
      checks_leases_(mode == Mode::kStrict),
      faults_(faults),
      data_(new uint8_t[bytes + kBlockBytes]),
      defined_(BlocksOf(bytes) + 1) {}

void UnifiedBuffer::Reset() {
  buffers_.clear();
  fixed_end_ = 0;
  everything_ = -1;
  if (!strict_) stored_.assign(defined_.size(), 0);
  strict_ ? MarkUndefined(0, capacity_) : Spoil(0, capacity_);
}

Local UnifiedBuffer::Everything(Type type) {
  if (everything_ < 0) everything_ = AddBuffer(0, capacity_);
  return {everything_, 0, 0, capacity_, type};
}

int32_t UnifiedBuffer::AddBuffer(int64_t begin, int64_t end) {
  buffers_.push_back({begin, end});
  return static_cast<int32_t>(buffers_.size() - 1);
}

Local UnifiedBuffer::Lease(int32_t index, Type type) {
  Buffer& buffer = buffers_[index];
  ++buffer.lease;
  if (strict_) MarkUndefined(buffer.begin, buffer.end - buffer.begin);
  return Current(index, type);
}

int64_t UnifiedBuffer::UsedBytes() const {
  Ranges used;
  used.Add(0, fixed_end_);
  for (const Buffer& buffer : buffers_) {
    if (buffer.used) used.Add(buffer.begin, buffer.end);
  }
  int64_t bytes = 0;
  for (const auto& [begin, end] : used) bytes += end - begin;
  return bytes;
}

Local UnifiedBuffer::Current(int32_t index, Type type) {
  Buffer& buffer = buffers_[index];
  buffer.used = true;
  return {index, buffer.lease, buffer.begin, buffer.end, type};
}

void UnifiedBuffer::EndLease(int32_t index, const Origin& origin) {
  ++buffers_[index].lease;
  buffers_[index].freed_by = origin;
}

void UnifiedBuffer::RequireLive(const Local& tensor, const Origin& origin) const {
  if (tensor.buffer < 0 || tensor.buffer >= static_cast<int32_t>(buffers_.size())) {
    Fail(Check::kQueueMisuse, origin, "uses a LocalTensor that has no buffer",
         "take it from AllocTensor, DeQue or TBuf::Get");
  }
  const Buffer& buffer = buffers_[tensor.buffer];
  if (checks_leases_ && tensor.lease != buffer.lease) {
    Fail(Check::kQueueMisuse, origin, Text("uses a tensor after ", *buffer.freed_by),
         "call FreeTensor once, after the tensor's last use");
  }
}

void UnifiedBuffer::CheckAddress(const Local& tensor, const Footprint& footprint, Kind kind,
                                 int64_t alignment, const Origin& origin) const {
  RequireLive(tensor, origin);
  const int64_t begin = buffers_[tensor.buffer].begin;
  const bool leaves_ub = footprint.start < 0 || footprint.End() > capacity_;
  // A read may round its tail up past the buffer, but one that starts there reads another's data.
  const bool may_overrun = !strict_ && kind == kRead && footprint.start < tensor.end;
  if (leaves_ub || (footprint.End() > tensor.end && !may_overrun)) {
    const std::string problem =
        Text("reaches byte ", footprint.End() - begin, " of a UB tensor of ", tensor.end - begin);
    const char* cure = "enlarge the buffer, or correct the offset, count or strides";
    if (leaves_ub) Fail(Check::kOutOfRange, origin, problem, cure);
    faults_.Report(Check::kOutOfRange, origin, problem, cure);
  }
  if (footprint.start & (alignment - 1)) {
    Fail(Check::kMisalignment, origin,
         Text("has an operand at byte ", footprint.start - begin, " of its UB buffer"),
         Text("start it at a multiple of ", alignment, " bytes"));
  }
}

void UnifiedBuffer::Touch(Uses reads, Uses writes, Pipe pipe, Ordering& ordering) {
  const Stamp stamp = ordering.Last();
  for (const Use& read : reads) {
    RequireFinished(kWrite, read, pipe, "reads", ordering);
    if (strict_) RequireDefined(read, ordering.OriginOf(stamp));
  }
  for (const Use& write : writes) {
    RequireFinished(kWrite, write, pipe, "overwrites", ordering);
    RequireFinished(kRead, write, pipe, "overwrites", ordering);
  }
  for (const Use& write : writes) {
    Record(kWrite, write, pipe, stamp);
    write.footprint.ForEachRun([&](int64_t address, int64_t bytes) {
      SplitIntoBlocks(
          address, bytes, [&](uint64_t block, uint32_t bits) { defined_[block] |= bits; },
          [&](uint64_t first, uint64_t last) {
            std::fill(&defined_[first], &defined_[last], ~0u);
          });
    });
  }
  for (const Use& read : reads) {
    // Whatever must wait for an in-place read must wait for the write anyway.
    const bool in_place = writes.count > 0 && read.footprint == writes.first->footprint;
    if (!in_place) Record(kRead, read, pipe, stamp);
  }
}

void UnifiedBuffer::Spoil(int64_t address, int64_t bytes) {
  std::fill_n(At(address), bytes, kGarbage);
  MarkUndefined(address, bytes);
}

void UnifiedBuffer::MarkUndefined(int64_t address, int64_t bytes) {
  SplitIntoBlocks(
      address, bytes, [&](uint64_t block, uint32_t bits) { defined_[block] &= ~bits; },
      [&](uint64_t first, uint64_t last) { std::fill(&defined_[first], &defined_[last], 0u); });
}

void UnifiedBuffer::RequireFinished(Kind earlier, const Use& use, Pipe pipe, const char* access,
                                    Ordering& ordering) const {
  for (int index = 0; index < kPipeCount; ++index) {
    const Pipe other = static_cast<Pipe>(index);
    if (latest_[earlier][index] <= ordering.Finished(other, pipe)) continue;
    const Stamp* stamps = stamps_[earlier][index].data();
    const bool spares_stores = use.unchanged && earlier == kRead && other == Pipe::kStore;
    Stamp latest = 0;
    use.footprint.ForEachRun([&](uint64_t address, int64_t bytes) {
      const uint64_t end = BlocksOf(std::min<int64_t>(address + bytes, use.tensor->end));
      for (uint64_t block = address / kBlockBytes; block < end; ++block) {
        if (spares_stores && KeepsStoredBytes(use, block)) continue;
        latest = std::max(latest, stamps[block]);
      }
    });
    ordering.RequireAfter(pipe, access, other, latest, earlier == kRead ? "reading" : "writing");
  }
}

bool UnifiedBuffer::KeepsStoredBytes(const Use& write, uint64_t block) const {
  for (uint32_t bits = stored_[block]; bits != 0; bits &= bits - 1) {
    const int64_t byte = block * kBlockBytes + __builtin_ctz(bits);
    if (!write.unchanged->Meets(byte, byte + 1)) return false;
  }
  return true;
}

void UnifiedBuffer::RequireDefined(const Use& use, const Origin& origin) const {
  use.footprint.ForEachRun([&](int64_t address, int64_t bytes) {
    uint32_t missing = 0;
    SplitIntoBlocks(
        address, bytes, [&](uint64_t block, uint32_t bits) { missing |= bits & ~defined_[block]; },
        [&](uint64_t first, uint64_t last) {
          for (uint64_t block = first; block < last; ++block) missing |= ~defined_[block];
        });
    if (missing == 0) return;
    while (defined_[address / kBlockBytes] >> (address % kBlockBytes) & 1) ++address;
    faults_.Report(Check::kUninitialised, origin,
                   Text("reads byte ", address - buffers_[use.tensor->buffer].begin,
                        " of a UB buffer, which holds garbage"),
                   "write it first, pad the copy with isPad, or leave it out of the mask or count");
  });
}

void UnifiedBuffer::Record(Kind kind, const Use& use, Pipe pipe, Stamp stamp) {
  latest_[kind][Ordering::Index(pipe)] = stamp;
  std::vector<Stamp>& stamps = stamps_[kind][Ordering::Index(pipe)];
  stamps.resize(defined_.size());
  // What is read beyond the tensor is garbage, so it does not matter when that changes.
  const int64_t limit = kind == kRead ? use.tensor->end : capacity_;
  use.footprint.ForEachRun([&](int64_t address, int64_t bytes) {
    if (address >= limit) return;
    const int64_t end = BlocksOf(std::min(address + bytes, limit));
    std::fill(&stamps[address / kBlockBytes], &stamps[end], stamp);
    if (strict_ || pipe != Pipe::kStore) return;
    SplitIntoBlocks(
        address, bytes, [&](uint64_t block, uint32_t bits) { stored_[block] |= bits; },
        [&](uint64_t first, uint64_t last) { std::fill(&stored_[first], &stored_[last], ~0u); });
  });
}

}  // namespace jumar::sim
