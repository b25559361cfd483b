// A forward norm reads a row once for its statistics, and again from the cache for the result.
#pragma once

#include "kernels/cpu/moments.h"
#include "kernels/cpu/norm.h"
#include "kernels/cpu/norm_columns.h"
#include "kernels/cpu/residual.h"

namespace jumar::cpu {
namespace {

template <class T, class W, bool kCentred, class Act, bool kBiased = kCentred>
struct ForwardNorm {
  NormProblem p;
  NormForwardArgs args;
  Parameters<W> parameters;

  JUMAR_INLINE void Save(int64_t row, RowStats stats) const {
    if (!args.stats) return;
    args.stats[row] = stats.mean;
    args.stats[p.rows + row] = stats.rstd;
  }

  // Writes a row of y, and meanwhile prefetches the inputs that are some rows and columns on, so
  // that reads and writes overlap.
  template <bool kUsual = false>
  JUMAR_INLINE void Apply(const Writer<T>& y, Pointer<T> values, int64_t row, RowStats stats,
                          int64_t begin, int64_t end, int64_t rows_on, int64_t columns_on) const {
    const auto ahead = [&](const void* data, DType dtype, int64_t pitch) JUMAR_LAMBDA {
      return PointerTo<T>(data, dtype) + ((row + rows_on) * pitch + columns_on);
    };
    const bool adds = !kUsual && args.residual, rounds = !kUsual && p.round_before_weight;
    const Pointer<T> next_x = ahead(args.x, p.dtype, p.x_pitch);
    const Pointer<T> next_residual =
        adds ? ahead(args.residual, p.residual_dtype, p.residual_pitch) : next_x;
    const Parameters<W> affine = kUsual ? parameters.Usual() : parameters;
    y.Write(row, begin, end, [&](int64_t i, auto piece) JUMAR_LAMBDA {
      Prefetch(next_x + i, piece);
      if (__builtin_expect(adds, 0)) Prefetch(next_residual + i, piece);
      auto n = Load(values + i, piece);
      n = kCentred ? Fma(n - stats.mean, stats.rstd, stats.offset) : n * stats.rstd;
      if (__builtin_expect(rounds, 0)) RoundTo(DTypeOf<T>(p.dtype), n);
      const auto weight = affine.Weight(i, piece);
      return Act::Value(kBiased ? Fma(n, weight, affine.Bias(i, piece)) : n * weight);
    });
  }

  // Parameters that outgrow the second-level cache are read in panels, each for several rows.
  bool IsWide() const { return !args.residual && p.width * BytesOf(p.weight_dtype) >= 256 << 10; }
  int64_t Group() const { return IsWide() ? 8 : GroupFor(p.width); }

  JUMAR_INLINE void Rows(const Writer<T>& y, int64_t begin, int64_t end, float* spare) const {
    constexpr int64_t kPanel = 8192;
    const bool wide = IsWide();
    const int64_t width = p.width, group = Group(), panel = wide ? kPanel : width;
    const int64_t rows_on = wide ? 0 : group, columns_on = wide ? kBlock : 0;
    // Without an activation, the options' branches would be an eighth of the work.
    constexpr bool kHasUsualLoop = std::is_same_v<Act, Identity> && !std::is_same_v<T, Mixed>;
    const bool usual = parameters.AreUsual(kBiased) && !args.residual && !p.round_before_weight;
    GroupStats stats;
    for (int64_t first = begin; first < end; first += group) {
      const int64_t count = Smaller(group, end - first);
      const Matrix<T> x = ValuesToNormalise<T>(p, args, {first, count, 0, width}, spare, width);
      const bool together = kReducesGroups && count == kMaxGroup;
      if (together) stats.MeasureAll<kCentred>(x, width);
      for (int64_t k = 0; k < count && !together; ++k) {
        stats.SetMoments(k, SumRow(width, [&](int64_t from, int64_t to) JUMAR_LAMBDA {
                           return BlockMoments<kCentred, false>(x.Row(k), from, to, {});
                         }));
      }
      stats.Finish(count, width, p.eps, [&](int64_t k, Frame frame) {
        return FramedMoments<kCentred>(x.Row(k), width, frame);
      });
      for (int64_t from = 0; from < width; from += panel) {
        for (int64_t k = 0; k < count; ++k) {
          Save(first + k, stats[k]);
          const int64_t to = Smaller(from + panel, width);
          if (kHasUsualLoop && usual) {
            Apply<kHasUsualLoop>(y, x.Row(k), first + k, stats[k], from, to, rows_on, columns_on);
          } else {
            Apply(y, x.Row(k), first + k, stats[k], from, to, rows_on, columns_on);
          }
        }
      }
    }
  }

  // Stores could alias the shared object, but not a private copy, which can stay in registers.
  __attribute__((noinline)) void RunRows(const Writer<T>& y, int64_t begin, int64_t end,
                                         float* spare) const {
    ForwardNorm(*this).Rows(y, begin, end, spare);
  }

  // All threads share each row.
  void SplitRows(Workers workers) const {
    const int64_t blocks = PartsOf(p.width, kBlock);
    const Scratch scratch(2 * blocks), spare(SpareFloats(args, p.width));
    Sums* partials = reinterpret_cast<Sums*>(scratch.data);
    for (int64_t row = 0; row < p.rows; ++row) {
      const Pointer<T> x =
          ValuesToNormalise<T>(p, args, {row, 1, 0, p.width}, spare.data, p.width, workers).data;
      const auto moments_in = [&](int64_t, Frame frame) {
        ForEachBlock(workers, p.width, partials, [&](int64_t from, int64_t to) {
          return BlockMoments<kCentred, true>(x, from, to, frame);
        });
        return AddBlocks(partials, blocks);
      };
      GroupStats stats;
      stats.SetMoments(0, moments_in(0, {1.0f, 0.0f}));
      stats.Finish(1, p.width, p.eps, moments_in);
      Save(row, stats[0]);
      ParallelFor(workers, blocks, [&](int64_t begin, int64_t end, int) {
        const Writer<T> y(args.y, p.out_dtype, p.rows, p.width, workers);
        Apply(y, x, row, stats[0], begin * kBlock, Smaller(end * kBlock, p.width), 0, kBlock);
      });
    }
  }

  const char* Run(int threads) const {
    const int cost = 3 + Act::kCost + (args.residual ? 2 : 0);
    const Workers per_row = WorkersFor(p.width * cost, threads);
    if (p.rows < per_row.count) {
      SplitRows(per_row);
      return "split_rows";
    }
    const Workers workers = WorkersFor(p.rows * p.width * cost, threads);
    const int64_t spare_floats = SpareFloats(args, Group() * p.width);
    const Scratch spare(Smaller(workers.count, p.rows) * spare_floats);
    ParallelFor(workers, p.rows, [&](int64_t begin, int64_t end, int worker) {
      const Writer<T> y(args.y, p.out_dtype, p.rows, p.width, workers);
      RunRows(y, begin, end, spare.data + worker * spare_floats);
    });
    return "rows";
  }
};

inline const char* NormaliseRows(const NormProblem& p, const NormForwardArgs& args, int threads) {
  // Widening float16 parameters for each row would be a sixth of the work. So they are widened
  // once, if they then still fit the first-level cache.
  constexpr int64_t kMostWidened = 2048, kLeastRows = 16;
  if (kBuildsEachType && p.rows >= kLeastRows && p.width <= kMostWidened &&
      p.activation == Activation::kNone &&
      AreAll(DType::kFloat16, p.dtype, p.residual_dtype, p.sum_dtype, p.out_dtype, p.bias_dtype) &&
      p.weight_dtype == DType::kFloat16) {
    alignas(64) float weight[kMostWidened], bias[kMostWidened];
    NormProblem wide = p;
    NormForwardArgs with = args;
    Convert(static_cast<const Half*>(args.weight), weight, p.width);
    wide.weight_dtype = DType::kFloat32;
    with.weight = weight;
    if (args.bias) {
      Convert(static_cast<const Half*>(args.bias), bias, p.width);
      wide.bias_dtype = DType::kFloat32;
      with.bias = bias;
    }
    return NormaliseRows(wide, with, threads);
  }
  return WithNormTypes(p, [&](auto type, auto parameter_type, auto centred, auto act) {
    constexpr bool kOneType = std::is_same_v<decltype(type), decltype(parameter_type)>;
    using T = std::conditional_t<kOneType, InAnyOrder<decltype(type)>, decltype(type)>;
    using W = std::conditional_t<kOneType, T, decltype(parameter_type)>;
    const ParameterStorage<W> parameters(p, args.weight, args.bias);
    return ForwardNorm<T, W, centred(), decltype(act)>{p, args, parameters.view}.Run(threads);
  });
}

inline const char* Run(kernel::Norm, const NormProblem& p, const NormForwardArgs& args,
                       int threads) {
  return (p.inner == 1 ? NormaliseRows : NormaliseColumns)(p, args, threads);
}

}  // namespace
}  // namespace jumar::cpu
