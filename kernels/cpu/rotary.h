// This computes the rotary embedding. Its gradient is the same rotation, transposed.
#pragma once

#include "kernels/cpu/row.h"

namespace jumar::cpu {
namespace {

using NativePairs = uint64_t __attribute__((vector_size(kLanes * 4)));

// Turns each pair of neighbours (a, b) into (-b, a).
template <int N>
JUMAR_INLINE Pack<N> QuarterTurn(const Pack<N>& a) {
  JUMAR_PACKWISE((Native)(((NativePairs)a.v[k] << 32 | (NativePairs)a.v[k] >> 32) ^ 0x80000000));
}

template <bool kBackward, class P>
JUMAR_INLINE void TurnNeighbours(P x, P cos, P sin, P y, int64_t turned) {
  ForEachPiece(0, turned, [&](int64_t i, auto piece) JUMAR_LAMBDA {
    const auto v = Load(x + i, piece), s = Load(sin + i, piece);
    const auto turn = kBackward ? -QuarterTurn(v * s) : QuarterTurn(v) * s;
    Store(y + i, Fma(v, Load(cos + i, piece), turn), piece);
  });
}

template <bool kBackward, class P>
JUMAR_INLINE void TurnHalves(P x, P cos, P sin, P y, int64_t half) {
  ForEachPiece(0, half, [&](int64_t i, auto piece) JUMAR_LAMBDA {
    const int64_t j = half + i;
    const auto a = Load(x + i, piece), b = Load(x + j, piece);
    const auto from_b = b * Load(sin + (kBackward ? j : i), piece);
    const auto from_a = a * Load(sin + (kBackward ? i : j), piece);
    Store(y + i, Fma(a, Load(cos + i, piece), kBackward ? from_b : -from_b), piece);
    Store(y + j, Fma(b, Load(cos + j, piece), kBackward ? -from_a : from_a), piece);
  });
}

template <bool kBackward, class T>
void TurnVectors(const RotaryProblem p, const RotaryArgs args, int64_t begin, int64_t end) {
  const int64_t bytes = BytesOf(p.dtype);
  for (int64_t row = begin / p.sizes[2]; row * p.sizes[2] < end; ++row) {
    const int64_t batch = row / p.sizes[1], in_batch = row % p.sizes[1], first = row * p.sizes[2];
    for (int64_t k = Larger(begin - first, 0); k < Smaller(end - first, p.sizes[2]); ++k) {
      const auto offset = [&](const int64_t* strides) {
        return batch * strides[0] + in_batch * strides[1] + k * strides[2];
      };
      const char* const from = static_cast<const char*>(args.x) + offset(p.x_strides) * bytes;
      char* const to = static_cast<char*>(args.y) + (first + k) * p.width * bytes;
      const Pointer<T> x = PointerTo<T>(from, p.dtype), y = PointerTo<T>(to, p.dtype);
      const Pointer<T> cos = PointerTo<T>(args.cos, p.table_dtype) + offset(p.table_strides);
      const Pointer<T> sin = PointerTo<T>(args.sin, p.table_dtype) + offset(p.table_strides);
      if (p.interleaved) {
        TurnNeighbours<kBackward>(x, cos, sin, y, p.turned);
      } else {
        TurnHalves<kBackward>(x, cos, sin, y, p.turned / 2);
      }
      if (p.turned == p.width) continue;
      __builtin_memcpy(to + p.turned * bytes, from + p.turned * bytes,
                       (p.width - p.turned) * bytes);
    }
  }
}

template <bool kBackward>
const char* Turn(const RotaryProblem& p, const RotaryArgs& args, int threads) {
  constexpr int kCost = 3;
  const int64_t vectors = p.sizes[0] * p.sizes[1] * p.sizes[2];
  const auto run = [&](auto type) {
    ParallelFor(WorkersFor(vectors * p.width * kCost, threads), vectors,
                [&](int64_t begin, int64_t end, int) {
                  TurnVectors<kBackward, decltype(type)>(p, args, begin, end);
                });
  };
  WithCommonStorage(run, p.dtype, p.table_dtype);
  return p.interleaved ? "neighbours" : "halves";
}

inline const char* Run(kernel::Rotary, const RotaryProblem& p, const RotaryArgs& args,
                       int threads) {
  return Turn<false>(p, args, threads);
}

inline const char* Run(kernel::RotaryBackward, const RotaryProblem& p, const RotaryArgs& args,
                       int threads) {
  return Turn<true>(p, args, threads);
}

}  // namespace
}  // namespace jumar::cpu
