// The forward norms: one pass over a row for its statistics, and one from the cache for its result.
#pragma once

#include <cfloat>

#include "kernels/cpu/cpu.h"
#include "kernels/cpu/norm.h"

namespace jumar::cpu {
namespace {

// Moments are taken of x * scale - pivot.
struct Frame {
  float scale;
  float pivot;
};

struct RowStats {
  float mean;
  float rstd;
  float offset;  // what rounding the mean lost, in output units
};

template <bool kFramed, class T>
JUMAR_INLINE BlockSums BlockMoments(const T* x, int64_t begin, int64_t end, Frame frame) {
  Accumulator sum, squares;
  ForEachPiece(begin, end, [&](int64_t i, auto piece) JUMAR_LAMBDA {
    auto value = Load(x + i, piece);
    if constexpr (kFramed) value = ZeroPastEnd(Fma(value, frame.scale, -frame.pivot), piece);
    sum.Add(value);
    squares.AddProduct(value, value);
  });
  return {sum.Total(), squares.Total()};
}

template <class T>
__attribute__((noinline)) RowSums FramedMoments(const T* x, int64_t width, Frame frame) {
  return SumRow(width, [&](int64_t begin, int64_t end)
                           JUMAR_LAMBDA { return BlockMoments<true>(x, begin, end, frame); });
}

// Turns a row's moments about zero into its statistics. E[x^2] - E[x]^2 is accurate only while the
// mean is small beside the spread, as it is in most activations; otherwise, or if the squares
// overflowed, `moments_in(frame)` takes them again.
template <class MomentsIn>
JUMAR_INLINE RowStats Finish(RowSums sums, double inverse_width, float eps, MomentsIn moments_in) {
  Frame frame{1.0f, 0.0f};
  double unscale = 1;
  if (__builtin_expect(!(sums.second <= DBL_MAX), 0)) {
    frame.scale = 0x1p-72f;
    unscale = 0x1p72;
    sums = moments_in(frame);
  }
  double shift = sums.first * inverse_width;
  // The second round leaves the pivot at the float nearest the mean; nothing can improve on that.
  for (int round = 0; round < 2 && shift * shift > 0.2 * sums.second * inverse_width; ++round) {
    frame.pivot = static_cast<float>(frame.pivot + shift);
    sums = moments_in(frame);
    shift = sums.first * inverse_width;
  }
  double variance = sums.second * inverse_width - shift * shift;
  if (variance < 0) variance = 0;
  const double mean = (frame.pivot + shift) * unscale;
  const double rstd = 1 / __builtin_sqrt(variance * unscale * unscale + eps);
  const float rounded_mean = static_cast<float>(mean);
  return {rounded_mean, static_cast<float>(rstd), static_cast<float>((rounded_mean - mean) * rstd)};
}

template <class T, class W, class Act>
struct ForwardNorm {
  const NormProblem& p;
  const NormForwardArgs& args;
  Parameter<W> weight;
  Parameter<W> bias;

  JUMAR_INLINE const T* Row(int64_t row) const {
    return static_cast<const T*>(args.x) + row * p.x_pitch;
  }

  JUMAR_INLINE void Save(int64_t row, RowStats stats) const {
    if (!args.stats) return;
    args.stats[row] = stats.mean;
    args.stats[p.rows + row] = stats.rstd;
  }

  // Meanwhile fetches the input that is `ahead` elements on, so that reads and writes overlap.
  JUMAR_INLINE void Apply(int64_t row, RowStats stats, int64_t begin, int64_t end,
                          int64_t ahead) const {
    const T* x = Row(row);
    T* y = static_cast<T*>(args.y) + row * p.width;
    const Parameter<W> w = weight, b = bias;
    ForEachPiece(begin, end, [&](int64_t i, auto piece) JUMAR_LAMBDA {
      Prefetch(x + ahead + i, piece);
      const auto normalised = Fma(Load(x + i, piece) - stats.mean, stats.rstd, stats.offset);
      Store(y + i, Act::Value(Fma(normalised, w.At(i, piece), b.At(i, piece))), piece);
    });
  }

  // Short rows go in groups, which hides the latency of each row's square root and division.
  void Rows(int64_t begin, int64_t end) const {
    constexpr int64_t kMaxGroup = 16;
    const int64_t width = p.width;
    const int64_t group = Larger(1, Smaller(kMaxGroup, kBlock / width));
    const double inverse_width = 1.0 / width;
    for (int64_t first = begin; first < end; first += group) {
      const int64_t count = Smaller(group, end - first);
      RowStats stats[kMaxGroup];
      for (int64_t k = 0; k < count; ++k) {
        const T* x = Row(first + k);
        const RowSums sums = SumRow(width, [&](int64_t from, int64_t to) JUMAR_LAMBDA {
          return BlockMoments<false>(x, from, to, {});
        });
        stats[k] = Finish(sums, inverse_width, p.eps,
                          [&](Frame frame) { return FramedMoments(x, width, frame); });
        Save(first + k, stats[k]);
      }
      for (int64_t k = 0; k < count; ++k) Apply(first + k, stats[k], 0, width, group * p.x_pitch);
    }
  }

  // All threads share each row.
  void SplitRows(int workers) const {
    const int64_t blocks = PartsOf(p.width, kBlock);
    const Scratch scratch(2 * blocks);
    BlockSums* partials = reinterpret_cast<BlockSums*>(scratch.data);
    for (int64_t row = 0; row < p.rows; ++row) {
      const auto moments_in = [&](Frame frame) {
        ParallelFor(workers, blocks, [&](int64_t begin, int64_t end, int) {
          for (int64_t block = begin; block < end; ++block) {
            const int64_t from = block * kBlock;
            partials[block] =
                BlockMoments<true>(Row(row), from, Smaller(from + kBlock, p.width), frame);
          }
        });
        return SumBlocks(partials, blocks);
      };
      const RowStats stats = Finish(moments_in({1.0f, 0.0f}), 1.0 / p.width, p.eps, moments_in);
      Save(row, stats);
      ParallelFor(workers, blocks, [&](int64_t begin, int64_t end, int) {
        Apply(row, stats, begin * kBlock, Smaller(end * kBlock, p.width), kBlock);
      });
    }
  }

  const char* Run(int threads) const {
    constexpr int kCost = 3 + Act::kCost;
    const int per_row = WorkersFor(p.width * kCost, threads);
    if (p.rows < per_row) {
      SplitRows(per_row);
      return "split_rows";
    }
    ParallelFor(WorkersFor(p.rows * p.width * kCost, threads), p.rows,
                [&](int64_t begin, int64_t end, int) { Rows(begin, end); });
    return "rows";
  }
};

inline const char* NormForward(const NormProblem& p, const NormForwardArgs& args, int threads) {
  return WithNormTypes(p, args.weight, args.bias, [&](auto type, auto w, auto b, auto act) {
    using W = typename decltype(w)::Element;
    return ForwardNorm<decltype(type), W, decltype(act)>{p, args, w, b}.Run(threads);
  });
}

}  // namespace
}  // namespace jumar::cpu
