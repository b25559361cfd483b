// A plan shares lines out between blocks and threads. Only the shape and the device's size set it.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "kernels/cuda/lines.h"

namespace jumar::cuda {

struct Shape {
  int64_t outer, n, inner;

  int64_t RunLength() const { return inner == 1 ? n : inner; }
};

// Access says how a kernel can reach the arrays that it moves a pack at a time.
//
// Threads take a vector each in turn, or an element if vectors do not fill a run, so that
// neighbours touch neighbouring bytes. Addresses play no part in that, and so change no result.
struct Access {
  Access(int64_t run_length, std::initializer_list<Array> arrays) {
    const auto is_narrow = [](const Array& a) { return a.data && a.dtype != DType::kFloat32; };
    const int vector = std::any_of(arrays.begin(), arrays.end(), is_narrow) ? kPack : 4;
    const auto is_misaligned = [&](const Array& a) {
      return a.data && (reinterpret_cast<uintptr_t>(a.data) % kVectorBytes || a.pitch % vector);
    };
    adjacent = run_length % vector == 0 ? vector : 1;
    aligned = adjacent > 1 && std::none_of(arrays.begin(), arrays.end(), is_misaligned);
  }

  int adjacent;
  bool aligned;
};

inline int64_t PowerOfTwoFrom(int64_t value) {
  int64_t power = 1;
  while (power < value) power *= 2;
  return power;
}

inline Sweep WholeLines(const Shape& shape, const Access& access, int64_t lanes) {
  Sweep sweep{};
  sweep.outer = shape.outer;
  sweep.n = sweep.part_length = shape.n;
  sweep.inner = shape.inner;
  sweep.lanes = static_cast<int>(lanes);
  sweep.adjacent = access.adjacent;
  sweep.panels = shape.inner == 1 ? 1 : CeilDiv(shape.inner, lanes * kPack);
  sweep.parts = 1;
  sweep.tasks = shape.outer * sweep.panels;
  return sweep;
}

inline Sweep InParts(Sweep sweep, int64_t part_length) {
  sweep.part_length = part_length;
  sweep.parts = CeilDiv(sweep.n, part_length);
  sweep.tasks = sweep.outer * sweep.panels * sweep.parts;
  return sweep;
}

inline int ThreadsForHeld(const Sweep& sweep) { return sweep.lanes > kWarp ? sweep.lanes : kBlock; }

// The number of rows plays no part, so that a row's result does not depend on its batch.
inline Sweep PlanHeld(const Shape& shape, const Access& access, int packs) {
  constexpr int64_t kLanesOfTwoSectors = 4;
  const int64_t row_packs = CeilDiv(shape.n, kPack);
  const int64_t lanes =
      std::max(CeilDiv(row_packs, packs), std::min(row_packs, kLanesOfTwoSectors));
  Sweep sweep =
      WholeLines(shape, access, lanes <= kWarp ? PowerOfTwoFrom(lanes) : RoundUp(lanes, kWarp));
  sweep.tasks = CeilDiv(shape.outer, ThreadsForHeld(sweep) / sweep.lanes);
  return sweep;
}

inline Sweep PlanStreamed(const Shape& shape, const Access& access, int packs,
                          int multiprocessors) {
  const int64_t blocks_wanted = 4 * multiprocessors;
  int64_t lanes = kBlock;
  if (shape.inner > 1) {
    // A warp reads one run, unless short lines would idle threads, or few panels would idle SMs.
    constexpr int64_t kLanesOfACacheLine = 8;
    lanes = std::max<int64_t>(kWarp, kBlock / PowerOfTwoFrom(CeilDiv(shape.n, packs)));
    lanes = std::min(lanes, PowerOfTwoFrom(CeilDiv(shape.inner, kPack)));
    while (access.adjacent > 1 && lanes > kLanesOfACacheLine && shape.n * lanes >= 2 * kBlock &&
           WholeLines(shape, access, lanes).tasks < blocks_wanted) {
      lanes /= 2;
    }
  }
  const Sweep whole = WholeLines(shape, access, lanes);
  // Parts cost another launch, so each must be worth a few rounds of loads.
  const int64_t round = packs * (shape.inner > 1 ? kBlock / lanes : kBlock * kPack);
  const int64_t least_part = (shape.inner > 1 ? 4 : 1) * round;
  const int64_t parts = std::min(blocks_wanted / whole.tasks, shape.n / least_part);
  return parts > 1 ? InParts(whole, RoundUp(CeilDiv(shape.n, parts), round)) : whole;
}

}  // namespace jumar::cuda
