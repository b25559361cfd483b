// Presents each repeat of an instruction's operands as plain arrays.
#pragma once

#include "elements.h"
#include "vector_unit.h"

namespace jumar::sim {

// Returns one repeat of an operand as an array. If it has gaps, its blocks are copied to `spare`.
template <class T>
T* DenseRepeat(UnifiedBuffer& ub, const Footprint& footprint, int64_t repeat, uint8_t* spare) {
  uint8_t* first = ub.At(footprint.Repeat(repeat).start);
  if (footprint.block_stride == 1 && !footprint.HasGaps()) return reinterpret_cast<T*>(first);
  for (int64_t done = 0; done < footprint.bytes; done += kBlockBytes) {
    std::memcpy(spare + done, first + done * footprint.block_stride, kBlockBytes);
  }
  return reinterpret_cast<T*>(spare);
}

// Calls body(destination, first source, second source) for each repeat.
template <class To, class From, int kSources = 1, class Body>
void ForEachRepeat(const Execution& run, Body body) {
  const Footprint& to = run.layout.destination;
  alignas(32) uint8_t spare[3][kRepeatBytes];
  for (int64_t repeat = 0; repeat < to.repeats; ++repeat) {
    const From* a = DenseRepeat<From>(run.ub, run.layout.sources[0], repeat, spare[0]);
    const From* b =
        kSources == 2 ? DenseRepeat<From>(run.ub, run.layout.sources[1], repeat, spare[1]) : a;
    body(DenseRepeat<To>(run.ub, to, repeat, spare[2]), a, b);
    if (to.HasGaps()) {
      to.Repeat(repeat).ForEachLane([&](int64_t address, int64_t offset) {
        std::memcpy(run.ub.At(address), spare[2] + offset, to.lane_bytes);
      });
    }
    if (to.block_stride == 1 || to.HasGaps()) continue;
    for (int64_t done = 0; done < to.bytes; done += kBlockBytes) {
      std::memcpy(run.ub.At(to.Repeat(repeat).start + done * to.block_stride), spare[2] + done,
                  std::min(kBlockBytes, to.bytes - done));
    }
  }
}

template <class To, class From, class Function>
void Transform(const Execution& run, Function function) {
  ForEachRepeat<To, From>(run,
                          [=, lanes = run.layout.lanes](To* to, const From* from, const From*) {
                            for (int64_t i = 0; i < lanes; ++i) to[i] = function(from[i]);
                          });
}

}  // namespace jumar::sim
