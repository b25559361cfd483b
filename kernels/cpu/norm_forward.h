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

// E[x^2] - E[x]^2 loses nothing while E[x]^2 is at most this share of E[x^2]. That holds for most
// activations, which then need one pass and no subtraction.
constexpr float kSmallMean = 0.2f;

struct RowStats {
  float mean;
  float rstd;
  float offset;  // what rounding the mean lost, in output units
};

template <bool kFramed, class T>
JUMAR_INLINE Sums BlockMoments(const T* x, int64_t begin, int64_t end, Frame frame) {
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
__attribute__((noinline)) Sums FramedMoments(const T* x, int64_t width, Frame frame) {
  return SumRow(width, [&](int64_t begin, int64_t end)
                           JUMAR_LAMBDA { return BlockMoments<true>(x, begin, end, frame); });
}

// For a row whose mean is not small beside its spread, or whose squares overflowed: takes the
// moments again, with `moments_in(frame)`, until they are good.
template <class MomentsIn>
RowStats Refine(Sums sums, int64_t width, float eps, MomentsIn moments_in) {
  Frame frame{1.0f, 0.0f};
  double unscale = 1;
  if (!(sums.second <= FLT_MAX)) {
    frame.scale = 0x1p-80f;
    unscale = 0x1p80;
    sums = moments_in(frame);
  }
  const double count = static_cast<double>(width);
  double shift = sums.first / count;
  // The second round leaves the pivot at the float nearest the mean; nothing can improve on that.
  for (int round = 0; round < 2 && shift * sums.first > kSmallMean * sums.second; ++round) {
    frame.pivot = static_cast<float>(frame.pivot + shift);
    sums = moments_in(frame);
    shift = sums.first / count;
  }
  double variance = sums.second / count - shift * shift;
  if (variance < 0) variance = 0;
  const double mean = (frame.pivot + shift) * unscale;
  const double rstd = 1 / __builtin_sqrt(variance * unscale * unscale + eps);
  const float rounded_mean = static_cast<float>(mean);
  return {rounded_mean, static_cast<float>(rstd), static_cast<float>((rounded_mean - mean) * rstd)};
}

// The statistics of a group of rows, a lane each.
class GroupStats {
 public:
  JUMAR_INLINE void SetMoments(int64_t k, Sums about_zero) {
    first_[k] = about_zero.first;
    second_[k] = about_zero.second;
  }

  // moments_in(k, frame) gives the moments of row k in another frame.
  template <class MomentsIn>
  JUMAR_INLINE void Finish(int64_t rows, int64_t width, float eps, MomentsIn moments_in) {
    const float count = static_cast<float>(width);
    NativeInts any_unfit{};
    for (int64_t k = 0; k < rows; k += kLanes) {
      const Native mean = LoadNative(first_ + k) / count, square = LoadNative(second_ + k) / count;
      StoreNative(mean_ + k, mean);
      StoreNative(rstd_ + k, 1.0f / NativeSqrt(NativeFma(-mean, mean, square) + eps));
      StoreNative(offset_ + k, Native{});
      const NativeInts unfit = ~((mean * mean <= kSmallMean * square) & (square <= FLT_MAX));
      StoreBytes(unfit_ + k, unfit);
      any_unfit |= unfit;
    }
    if (NativeSum((Native)any_unfit) == 0) return;
    for (int64_t k = 0; k < rows; ++k) {
      if (!unfit_[k]) continue;
      const RowStats stats = Refine({first_[k], second_[k]}, width, eps,
                                    [&](Frame frame) { return moments_in(k, frame); });
      mean_[k] = stats.mean;
      rstd_[k] = stats.rstd;
      offset_[k] = stats.offset;
    }
  }

  JUMAR_INLINE RowStats operator[](int64_t k) const { return {mean_[k], rstd_[k], offset_[k]}; }

 private:
  static_assert(kMaxGroup % kLanes == 0);
  alignas(64) float first_[kMaxGroup] = {}, second_[kMaxGroup] = {};
  alignas(64) float mean_[kMaxGroup], rstd_[kMaxGroup], offset_[kMaxGroup];
  alignas(64) int32_t unfit_[kMaxGroup];
};

template <class T, class W, class Act>
struct ForwardNorm {
  NormProblem p;
  NormForwardArgs args;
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
  JUMAR_INLINE void Apply(const Writer<T>& y, int64_t row, RowStats stats, int64_t begin,
                          int64_t end, int64_t ahead) const {
    const T* x = Row(row);
    const Parameter<W> w = weight, b = bias;
    y.Write(row, begin, end, [&](int64_t i, auto piece) JUMAR_LAMBDA {
      Prefetch(x + ahead + i, piece);
      const auto normalised = Fma(Load(x + i, piece) - stats.mean, stats.rstd, stats.offset);
      return Act::Value(Fma(normalised, w.At(i, piece), b.At(i, piece)));
    });
  }

  JUMAR_INLINE void Rows(int64_t begin, int64_t end, Workers workers) const {
    // Parameters that outgrow the second-level cache are read in panels, each for several rows.
    constexpr int64_t kWideBytes = 256 << 10, kWideGroup = 8, kPanel = 8192;
    const int64_t width = p.width;
    const bool wide = width * sizeof(W) >= kWideBytes;
    const int64_t group = wide ? kWideGroup : GroupFor(width), panel = wide ? kPanel : width;
    const int64_t ahead = wide ? kBlock : group * p.x_pitch;
    const Writer<T> y(args.y, p.rows, width, workers);
    GroupStats stats;
    for (int64_t first = begin; first < end; first += group) {
      const int64_t count = Smaller(group, end - first);
      for (int64_t k = 0; k < count; ++k) {
        const T* x = Row(first + k);
        stats.SetMoments(k, SumRow(width, [&](int64_t from, int64_t to) JUMAR_LAMBDA {
                           return BlockMoments<false>(x, from, to, {});
                         }));
      }
      stats.Finish(count, width, p.eps, [&](int64_t k, Frame frame) {
        return FramedMoments(Row(first + k), width, frame);
      });
      for (int64_t from = 0; from < width; from += panel) {
        for (int64_t k = 0; k < count; ++k) {
          Save(first + k, stats[k]);
          Apply(y, first + k, stats[k], from, Smaller(from + panel, width), ahead);
        }
      }
    }
  }

  // All threads share each row.
  void SplitRows(Workers workers) const {
    const int64_t blocks = PartsOf(p.width, kBlock);
    const Scratch scratch(2 * blocks);
    Sums* partials = reinterpret_cast<Sums*>(scratch.data);
    for (int64_t row = 0; row < p.rows; ++row) {
      const auto moments_in = [&](int64_t, Frame frame) {
        ParallelFor(workers, blocks, [&](int64_t begin, int64_t end, int) {
          for (int64_t block = begin; block < end; ++block) {
            const int64_t from = block * kBlock;
            partials[block] =
                BlockMoments<true>(Row(row), from, Smaller(from + kBlock, p.width), frame);
          }
        });
        return AddBlocks(partials, blocks);
      };
      GroupStats stats;
      stats.SetMoments(0, moments_in(0, {1.0f, 0.0f}));
      stats.Finish(1, p.width, p.eps, moments_in);
      Save(row, stats[0]);
      ParallelFor(workers, blocks, [&](int64_t begin, int64_t end, int) {
        const Writer<T> y(args.y, p.rows, p.width, workers);
        Apply(y, row, stats[0], begin * kBlock, Smaller(end * kBlock, p.width), kBlock);
      });
    }
  }

  const char* Run(int threads) const {
    constexpr int kCost = 3 + Act::kCost;
    const Workers per_row = WorkersFor(p.width * kCost, threads);
    if (p.rows < per_row.count) {
      SplitRows(per_row);
      return "split_rows";
    }
    // Stores could alias the shared object, but not a private copy, which can stay in registers.
    const Workers workers = WorkersFor(p.rows * p.width * kCost, threads);
    ParallelFor(workers, p.rows, [&](int64_t begin, int64_t end, int) {
      ForwardNorm(*this).Rows(begin, end, workers);
    });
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
