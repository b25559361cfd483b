// A footprint is the set of bytes in UB that one operand of an instruction touches.
#pragma once

#include <algorithm>

#include "fault.h"

namespace jumar::sim {

// It has a bit for each lane of a repeat.
using LaneSet = unsigned __int128;

constexpr LaneSet FirstLanes(int64_t count) {
  return count >= 128 ? ~LaneSet{0} : (LaneSet{1} << count) - 1;
}

// Returns the number of the last lane in the set, plus one.
constexpr int64_t LaneSpan(LaneSet lanes) {
  const auto high = static_cast<uint64_t>(lanes >> 64), low = static_cast<uint64_t>(lanes);
  return high ? 128 - __builtin_clzll(high) : low ? 64 - __builtin_clzll(low) : 0;
}

// It has `repeats` pieces of `bytes`, `repeat_step` bytes apart. The blocks of a piece are
// `block_stride` blocks apart.
struct Footprint {
  int64_t start;
  int64_t bytes;
  int64_t block_stride = 1;
  int64_t repeats = 1;
  int64_t repeat_step = 0;
  // If a mask leaves gaps, a piece has only these lanes, which are `lane_bytes` long.
  int64_t lane_bytes = 0;
  LaneSet lanes = 0;

  bool HasGaps() const { return lane_bytes != 0; }

  int64_t Span() const {
    if (block_stride == 0) return std::min(bytes, kBlockBytes);
    return bytes + (BlocksOf(bytes) - 1) * (block_stride - 1) * kBlockBytes;
  }

  int64_t End() const { return start + (repeats - 1) * repeat_step + Span(); }

  Footprint Repeat(int64_t index) const {
    return {start + index * repeat_step, bytes, block_stride, 1, 0, lane_bytes, lanes};
  }

  bool operator==(const Footprint& other) const {
    return start == other.start && bytes == other.bytes && block_stride == other.block_stride &&
           repeats == other.repeats && repeat_step == other.repeat_step;
  }

  // Calls visit(address, offset) for each lane, where `offset` is its place in a dense piece.
  template <class Visit>
  void ForEachLane(Visit visit) const {
    for (int64_t repeat = 0; repeat < repeats; ++repeat) {
      for (int64_t offset = 0; offset < bytes; offset += lane_bytes) {
        if ((lanes >> (offset / lane_bytes) & 1) == 0) continue;
        visit(AddressOf(repeat, offset), offset);
      }
    }
  }

  int64_t AddressOf(int64_t repeat, int64_t offset) const {
    const int64_t within_block = offset % kBlockBytes;
    return start + repeat * repeat_step + (offset - within_block) * block_stride + within_block;
  }

  // Calls visit(address, bytes) for contiguous runs that together are the footprint.
  template <class Visit>
  void ForEachRun(Visit visit) const {
    if (HasGaps())
      return ForEachLane([&](int64_t address, int64_t) { visit(address, lane_bytes); });
    const int64_t span = Span();
    if (block_stride <= 1 && repeat_step <= span) return visit(start, End() - start);
    for (int64_t repeat = 0; repeat < repeats; ++repeat) {
      const int64_t first = start + repeat * repeat_step;
      if (block_stride <= 1) {
        visit(first, span);
        continue;
      }
      for (int64_t done = 0; done < bytes; done += kBlockBytes) {
        visit(first + done * block_stride, std::min(kBlockBytes, bytes - done));
      }
    }
  }
};

}  // namespace jumar::sim
