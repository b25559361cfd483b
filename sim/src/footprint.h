// A footprint is the set of bytes in UB that one operand of an instruction touches.
#pragma once

#include <algorithm>

#include "fault.h"

namespace jumar::sim {

// It has `repeats` pieces of `bytes`, `repeat_step` bytes apart. The blocks of a piece are
// `block_stride` blocks apart.
struct Footprint {
  int64_t start;
  int64_t bytes;
  int64_t block_stride = 1;
  int64_t repeats = 1;
  int64_t repeat_step = 0;

  int64_t Span() const {
    if (block_stride == 0) return std::min(bytes, kBlockBytes);
    return bytes + (BlocksOf(bytes) - 1) * (block_stride - 1) * kBlockBytes;
  }

  int64_t End() const { return start + (repeats - 1) * repeat_step + Span(); }

  Footprint Repeat(int64_t index) const {
    return {start + index * repeat_step, bytes, block_stride};
  }

  bool operator==(const Footprint& other) const {
    return start == other.start && bytes == other.bytes && block_stride == other.block_stride &&
           repeats == other.repeats && repeat_step == other.repeat_step;
  }

  // Calls visit(address, bytes) for contiguous runs that together are the footprint.
  template <class Visit>
  void ForEachRun(Visit visit) const {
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
