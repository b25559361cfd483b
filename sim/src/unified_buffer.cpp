#include "unified_buffer.h"

namespace jumar::sim {
namespace {

constexpr size_t kMaxBuffers = 64;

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

UnifiedBuffer::UnifiedBuffer(int64_t bytes, bool strict)
    : capacity_(bytes), strict_(strict), data_(new uint8_t[bytes]), defined_(BlocksOf(bytes) + 1) {}

void UnifiedBuffer::Reset() {
  buffers_.clear();
  fixed_end_ = 0;
  // This is NaN in every floating-point type.
  if (!strict_) std::fill_n(data_.get(), capacity_, 0xff);
}

Local UnifiedBuffer::Everything(Type type, const Origin& origin) {
  if (buffers_.empty()) Allocate(capacity_, origin);
  return Current(0, type);
}

void UnifiedBuffer::Discard(const Local& tensor) {
  if (strict_) MarkUndefined(tensor.address, tensor.end - tensor.address);
}

int32_t UnifiedBuffer::Allocate(int64_t bytes, const Origin& origin) {
  const int64_t begin = buffers_.empty() ? 0 : buffers_.back().end;
  const int64_t end = begin + BlocksOf(bytes) * kBlockBytes;
  if (end > capacity_) {
    Fail(Check::kUbOverflow, origin, Text("brings UB to ", end, " bytes, and it holds ", capacity_),
         "use smaller tiles or fewer buffers");
  }
  if (buffers_.size() == kMaxBuffers) {
    Fail(Check::kUbOverflow, origin, Text("makes more than ", kMaxBuffers, " buffers"),
         "cut several tensors from one TBuf");
  }
  buffers_.push_back({begin, end});
  MarkUndefined(begin, end - begin);
  return static_cast<int32_t>(buffers_.size() - 1);
}

Local UnifiedBuffer::Lease(int32_t index, Type type) {
  Buffer& buffer = buffers_[index];
  ++buffer.lease;
  if (strict_) MarkUndefined(buffer.begin, buffer.end - buffer.begin);
  return Current(index, type);
}

int64_t UnifiedBuffer::UsedBytes() const {
  if (fixed_end_ > 0) return fixed_end_;
  int64_t bytes = 0;
  for (const Buffer& buffer : buffers_) bytes += buffer.used ? buffer.end - buffer.begin : 0;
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
  if (strict_ && tensor.lease != buffer.lease) {
    Fail(Check::kQueueMisuse, origin, Text("uses a tensor after ", *buffer.freed_by),
         "call FreeTensor once, after the tensor's last use");
  }
}

void UnifiedBuffer::CheckAddress(const Local& tensor, const Footprint& footprint, int64_t alignment,
                                 const Origin& origin) const {
  RequireLive(tensor, origin);
  const int64_t begin = buffers_[tensor.buffer].begin;
  if (footprint.End() > tensor.end) {
    Fail(Check::kOutOfRange, origin,
         Text("reaches byte ", footprint.End() - begin, " of a UB tensor of ", tensor.end - begin),
         "enlarge the buffer, or correct the offset, count or strides");
  }
  if (footprint.start & (alignment - 1)) {
    Fail(Check::kMisalignment, origin,
         Text("has an operand at byte ", footprint.start - begin, " of its UB buffer"),
         Text("start it at a multiple of ", alignment, " bytes"));
  }
}

void UnifiedBuffer::Touch(const Use* reads, int read_count, const Use* write, Pipe pipe,
                          Ordering& ordering) {
  const Stamp stamp = ordering.Last();
  for (const Use* read = reads; read != reads + read_count; ++read) {
    RequireFinished(kWrite, *read, pipe, "reads", ordering);
    if (strict_) RequireDefined(*read, ordering.OriginOf(stamp));
  }
  if (write) {
    RequireFinished(kWrite, *write, pipe, "overwrites", ordering);
    RequireFinished(kRead, *write, pipe, "overwrites", ordering);
    Record(kWrite, *write, pipe, stamp);
    write->footprint.ForEachRun([&](int64_t address, int64_t bytes) {
      SplitIntoBlocks(
          address, bytes, [&](uint64_t block, uint32_t bits) { defined_[block] |= bits; },
          [&](uint64_t first, uint64_t last) {
            std::fill(&defined_[first], &defined_[last], ~0u);
          });
    });
  }
  for (const Use* read = reads; read != reads + read_count; ++read) {
    // Whatever must wait for an in-place read must wait for the write anyway.
    if (!write || !(read->footprint == write->footprint)) Record(kRead, *read, pipe, stamp);
  }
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
    const Stamp finished = ordering.Finished(other, pipe);
    if (buffers_[use.tensor->buffer].latest[earlier][index] <= finished) continue;
    const Stamp* stamps = stamps_[earlier][index].data();
    Stamp latest = 0;
    use.footprint.ForEachRun([&](uint64_t address, int64_t bytes) {
      const uint64_t end = BlocksOf(address + bytes);
      for (uint64_t block = address / kBlockBytes; block < end; ++block) {
        latest = std::max(latest, stamps[block]);
      }
    });
    if (latest > finished && !ordering.SynchroniseAutomatically(other, pipe)) {
      ordering.FailUnordered(pipe, access, other, latest, earlier == kRead ? "reading" : "writing");
    }
  }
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
    Fail(Check::kUninitialised, origin,
         Text("reads byte ", address - buffers_[use.tensor->buffer].begin,
              " of a UB buffer, which holds garbage"),
         "write it first, pad the copy with isPad, or leave it out of the mask or count");
  });
}

void UnifiedBuffer::Record(Kind kind, const Use& use, Pipe pipe, Stamp stamp) {
  buffers_[use.tensor->buffer].latest[kind][Ordering::Index(pipe)] = stamp;
  std::vector<Stamp>& stamps = stamps_[kind][Ordering::Index(pipe)];
  stamps.resize(defined_.size());
  use.footprint.ForEachRun([&](uint64_t address, int64_t bytes) {
    std::fill(&stamps[address / kBlockBytes], &stamps[BlocksOf(address + bytes)], stamp);
  });
}

}  // namespace jumar::sim
