// These are the norms of channels-first data. norm_backward.h gives the gradient's formula.
#pragma once

#include <cfloat>

#include "kernels/cpu/columns.h"
#include "kernels/cpu/norm.h"
#include "kernels/cpu/residual.h"

namespace jumar::cpu {
namespace {

// Down a column, each row has one weight and one bias.
class Channels {
 public:
  Channels(const NormProblem& p, const void* weight, const void* bias)
      : storage_(2 * p.width), weight(storage_.data), bias(storage_.data + p.width) {
    Fill(storage_.data, weight, p.weight_dtype, p.width, 1.0f, p.weight_offset);
    Fill(storage_.data + p.width, bias, p.bias_dtype, p.width, 0.0f, -0.0f);
  }

 private:
  static void Fill(float* to, const void* from, DType dtype, int64_t count, float if_absent,
                   float offset) {
    ForEachPiece(0, count, [&](int64_t i, auto piece) JUMAR_LAMBDA {
      const auto values =
          from ? Load(PointerTo<Mixed>(from, dtype) + i, piece) + offset : Zeros(piece) + if_absent;
      Store(to + i, values, piece);
    });
  }

  Scratch storage_;

 public:
  const float* weight;
  const float* bias;
};

// A column is normalised as (x - mean) * rstd + offset, where offset corrects the mean's error.
struct ColumnStats {
  PerColumn mean, rstd, offset;
};

// Moments are taken of x * scale - pivot, with a pivot near the mean. If a column's moments
// overflow or cancel, it gets a better scale or pivot, and the panel is read again. The other
// columns repeat their sums, so no column depends on its neighbours.
template <class T>
class ColumnMoments {
 public:
  ColumnMoments(const NormProblem& p, const Panel& panel, Matrix<T> x) : p_(p), panel_(panel) {
    ChoosePivots(x);
    // One round may find an overflow, and two more leave the pivot at the float nearest the mean.
    for (int round = 0; round == 0 || (round < 4 && Reframe()); ++round) Measure(x);
  }

  void Finish(ColumnStats& stats, float* saved) const {
    const float eps = p_.eps, root_eps = __builtin_sqrtf(eps);
    for (int64_t i = 0; i < panel_.PaddedWidth(); i += kLanes) {
      const Native shift = Shift(i);
      const Native variance = NativeMax(Native{}, NativeFma(-shift, shift, Square(i)));
      const NativeInts plain = LoadNative(scale_.values + i) == 1.0f;
      const Native unscale = plain ? Splat(1.0f) : Splat(1 / kOverflowScale);
      const Native root = NativeSqrt(plain ? variance + eps : variance);
      const Native rstd = 1.0f / (plain ? root : NativeFma(root, unscale, Splat(root_eps)));
      StoreNative(stats.mean.values + i, LoadNative(pivot_.values + i) * unscale);
      StoreNative(stats.rstd.values + i, rstd);
      StoreNative(stats.offset.values + i, -shift * unscale * rstd);
      if (!saved) continue;
      const Native mean = (LoadNative(pivot_.values + i) + shift) * unscale;
      Save(saved, i, mean);
      Save(saved + p_.rows * p_.inner, i, rstd);
    }
  }

 private:
  JUMAR_INLINE Native Shift(int64_t i) const {
    return p_.centred ? LoadNative(first_.values + i) / static_cast<float>(p_.width) : Native{};
  }

  JUMAR_INLINE Native Square(int64_t i) const {
    return LoadNative(second_.values + i) / static_cast<float>(p_.width);
  }

  JUMAR_INLINE void Save(float* lines, int64_t i, Native values) const {
    float* to = lines + panel_.first_line + i;
    if (i + kLanes <= panel_.width) return StoreNative(to, values);
    Store(to, Pack<1>(values), Tail{static_cast<int>(panel_.width - i)});
  }

  // Sets each column's pivot to the mean of its first few rows.
  void ChoosePivots(Matrix<T> x) {
    const int64_t rows = p_.centred ? Smaller(p_.width, 32) : 0;
    const float share = 1.0f / Larger(rows, 1);
    for (int64_t i = 0; i < panel_.PaddedWidth(); i += kLanes) {
      StoreNative(scale_.values + i, Splat(1.0f));
      StoreNative(pivot_.values + i, Native{});
    }
    for (int64_t begin = 0; begin < rows; begin += kStripRows) {
      ForEachPiece(0, panel_.width, [&](int64_t i, auto piece) JUMAR_LAMBDA {
        auto sum = Zeros(piece);
        for (int64_t row = begin; row < Smaller(begin + kStripRows, rows); ++row) {
          Prefetch(x.Row(row + kStripRows) + i, piece);
          sum = sum + Load(x.Row(row) + i, piece);
        }
        AddTo(pivot_.values + i, sum * share, piece);
      });
    }
  }

  void Measure(Matrix<T> x) {
    const int64_t width = panel_.width;
    panel_.Sum(&first_, &second_,
               [&, x, width](int64_t begin, int64_t end, float* sums, float* squares) {
                 ForEachPiece(0, width, [&](int64_t i, auto piece) JUMAR_LAMBDA {
                   const auto scale = scale_.At(i, piece), origin = -pivot_.At(i, piece);
                   auto sum = Zeros(piece), square = sum;
                   for (int64_t row = begin; row < end; ++row) {
                     Prefetch(x.Row(row + kStripRows) + i, piece);
                     const auto deviation = Fma(Load(x.Row(row) + i, piece), scale, origin);
                     sum = sum + deviation;
                     square = Fma(deviation, deviation, square);
                   }
                   AddTo(sums + i, sum, piece);
                   AddTo(squares + i, square, piece);
                 });
               });
  }

  // Corrects the columns' scales and pivots, and returns whether any has changed.
  bool Reframe() {
    NativeInts any{};
    for (int64_t i = 0; i < panel_.PaddedWidth(); i += kLanes) {
      const Native scale = LoadNative(scale_.values + i), pivot = LoadNative(pivot_.values + i);
      const Native shift = Shift(i), square = Square(i);
      const NativeInts overflowed = (square > FLT_MAX) & (scale == 1.0f);
      const NativeInts off = (shift * shift > kSmallMean * square) & (pivot + shift != pivot);
      StoreNative(scale_.values + i, overflowed ? Splat(kOverflowScale) : scale);
      StoreNative(pivot_.values + i, overflowed ? pivot * kOverflowScale
                                     : off      ? pivot + shift
                                                : pivot);
      any |= overflowed | off;
    }
    return NativeSum((Native)any) != 0;
  }

  const NormProblem& p_;
  const Panel& panel_;
  PerColumn scale_, pivot_, first_, second_;
};

// Calls body(T{}, Act{}). The parameters are widened beforehand, so their types do not matter.
template <class Body>
const char* WithColumnTypes(const NormProblem& p, Body body) {
  const auto with_storage = [&](auto type) {
    if (p.activation == Activation::kNone) return body(type, Identity{});
    return WithGelu<kIsSixteenBit<decltype(type)>>(p.activation,
                                                   [&](auto gelu) { return body(type, gelu); });
  };
  return WithCommonStorage(with_storage, p.dtype, p.residual_dtype, p.sum_dtype, p.out_dtype);
}

template <class T, class Act>
const char* ForwardPanels(const NormProblem& p, const NormForwardArgs& args, int threads) {
  const Channels channels(p, args.weight, args.bias);
  const Panels panels(p.rows, p.width, p.inner, 4 + Act::kCost, threads);
  return panels.ForEach(SpareFloats(args, p.width * panels.width), [&](const Panel& panel) {
    const Region region{panel.first_row, panel.rows, panel.column, panel.width};
    const Matrix<T> x = ValuesToNormalise<T>(p, args, region, panel.spare, p.inner, panel.sharing);
    ColumnStats stats;
    ColumnMoments<T>(p, panel, x).Finish(stats, args.stats);
    ParallelFor(panel.sharing, panel.rows, [&, x, panel](int64_t begin, int64_t end, int) {
      const Writer<T> y(args.y, p.out_dtype, p.rows * p.width, p.inner, panels.workers,
                        panel.width);
      const bool rounds = p.round_before_weight;
      for (int64_t row = begin; row < end; ++row) {
        const Pointer<T> values = x.Row(row), next = x.Row(row + 2);
        const float weight = channels.weight[row], bias = channels.bias[row];
        y.Write(panel, row, [&](int64_t i, auto piece) JUMAR_LAMBDA {
          Prefetch(next + i, piece);
          auto n = Fma(Load(values + i, piece) - stats.mean.At(i, piece), stats.rstd.At(i, piece),
                       stats.offset.At(i, piece));
          if (__builtin_expect(rounds, 0)) RoundTo(DTypeOf<T>(p.dtype), n);
          return Act::Value(Fma(n, weight, bias));
        });
      }
    });
  });
}

template <class T, class Act>
class BackwardPanel {
 public:
  BackwardPanel(const NormProblem& p, const NormBackwardArgs& args, const Channels& channels,
                const Panel& panel)
      : p_(p),
        args_(args),
        channels_(channels),
        panel_(panel),
        x_(panel.Of<T>(args.x, p.dtype, p.inner)),
        dy_(panel.Of<T>(args.dy, p.out_dtype, p.inner)) {
    const float* means = args.stats + panel.first_line;
    ForEachPiece(0, panel.width, [&](int64_t i, auto piece) JUMAR_LAMBDA {
      Store(mean_.values + i, Load(means + i, piece), Padded(piece));
      Store(rstd_.values + i, Load(means + p.rows * p.inner + i, piece), Padded(piece));
    });
  }

  // Sums g w and g w n down each column, and adds each row's sums of g n and g to the arrays.
  void Sum(float* dweight, float* dbias) {
    const int64_t width = panel_.width;
    panel_.Sum(&plain_, &weighted_,
               [&, width](int64_t begin, int64_t end, float* plain, float* weighted) {
                 for (int64_t row = begin; row < end; ++row) {
                   const Row at = RowAt(row);
                   Accumulator products, gradients;
                   ForEachPiece(0, width, [&](int64_t i, auto piece) JUMAR_LAMBDA {
                     at.PrefetchLater(i, piece);
                     const auto n = Normalised(at, i, piece);
                     const auto g = at.Gradient(i, n, piece), product = g * n;
                     products.Add(product);
                     gradients.Add(g);
                     AddTo(plain + i, g * at.weight, piece);
                     AddTo(weighted + i, product * at.weight, piece);
                   });
                   if (!dweight) continue;
                   dweight[row] += products.Total();
                   dbias[row] += gradients.Total();
                 }
               });
  }

  void StoreDx(Workers workers) {
    const float share = 1.0f / p_.width;
    for (int64_t i = 0; i < panel_.PaddedWidth(); i += kLanes) {
      StoreNative(plain_.values + i,
                  p_.centred ? LoadNative(plain_.values + i) * -share : Native{});
      StoreNative(weighted_.values + i, LoadNative(weighted_.values + i) * -share);
    }
    ParallelFor(panel_.sharing, panel_.rows, [&](int64_t begin, int64_t end, int) {
      const Panel panel = panel_;
      const Writer<T> dx(args_.dx, p_.dtype, p_.rows * p_.width, p_.inner, workers, panel.width);
      const Matrix<T> dsum = panel.Of<T>(args_.dsum, p_.residual_dtype, p_.inner);
      const bool adds = args_.dsum;
      for (int64_t row = begin; row < end; ++row) {
        const Row at = RowAt(row);
        dx.Write(panel, row, [&](int64_t i, auto piece) JUMAR_LAMBDA {
          at.PrefetchLater(i, piece);
          const auto n = Normalised(at, i, piece);
          const auto scaled = at.Gradient(i, n, piece) * at.weight;
          auto result =
              Fma(n, weighted_.At(i, piece), scaled + plain_.At(i, piece)) * rstd_.At(i, piece);
          if (adds) result += Load(dsum.Row(row) + i, piece);
          return result;
        });
      }
    });
  }

 private:
  struct Row {
    Pointer<T> x, dy;
    int64_t ahead;
    float weight, bias;

    template <class Piece>
    JUMAR_INLINE void PrefetchLater(int64_t i, Piece piece) const {
      Prefetch(x + (ahead + i), piece);
      Prefetch(dy + (ahead + i), piece);
    }

    template <class Values, class Piece>
    JUMAR_INLINE Values Gradient(int64_t i, const Values& n, Piece piece) const {
      if constexpr (std::is_same_v<Act, Identity>) {
        return Load(dy + i, piece);
      } else {
        return FillPastEnd(Act::Slope(Fma(n, weight, bias)) * Load(dy + i, piece), piece);
      }
    }
  };

  JUMAR_INLINE Row RowAt(int64_t row) const {
    return {x_.Row(row), dy_.Row(row), 2 * x_.pitch, channels_.weight[row], channels_.bias[row]};
  }

  template <class Piece>
  JUMAR_INLINE auto Normalised(const Row& row, int64_t i, Piece piece) const {
    return (Load(row.x + i, piece) - mean_.At(i, piece)) * rstd_.At(i, piece);
  }

  const NormProblem& p_;
  const NormBackwardArgs& args_;
  const Channels& channels_;
  const Panel& panel_;
  Matrix<T> x_, dy_;
  PerColumn mean_, rstd_, plain_, weighted_;
};

template <class T, class Act>
const char* BackwardPanels(const NormProblem& p, const NormBackwardArgs& args, int threads) {
  const Channels channels(p, args.weight, args.bias);
  const Panels panels(p.rows, p.width, p.inner, 6 + 2 * Act::kCost, threads);
  const int64_t sums = args.dweight || args.dbias ? panels.bands * p.width : 0;
  const Scratch scratch(2 * sums);
  if (sums) __builtin_memset(scratch.data, 0, 2 * sums * sizeof(float));
  const char* strategy = panels.ForEach(0, [&](const Panel& panel) {
    BackwardPanel<T, Act> work(p, args, channels, panel);
    float* dweight = sums ? scratch.data + panel.band * p.width : nullptr;
    work.Sum(dweight, dweight + sums);
    if (args.dx) work.StoreDx(panels.workers);
  });
  AddUpBands(p, args, scratch.data, scratch.data + sums, panels.bands, threads);
  return strategy;
}

inline const char* NormaliseColumns(const NormProblem& p, const NormForwardArgs& args,
                                    int threads) {
  return WithColumnTypes(p, [&](auto type, auto act) {
    return ForwardPanels<decltype(type), decltype(act)>(p, args, threads);
  });
}

inline const char* DifferentiateColumns(const NormProblem& p, const NormBackwardArgs& args,
                                        int threads) {
  return WithColumnTypes(p, [&](auto type, auto act) {
    return BackwardPanels<decltype(type), decltype(act)>(p, args, threads);
  });
}

}  // namespace
}  // namespace jumar::cpu
