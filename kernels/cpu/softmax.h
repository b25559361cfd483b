// This computes softmax, and its gradient from its result: dx = y (dy - the sum of y dy).
//
// torch's rules follow from the arithmetic. A NaN, an inf or a maximum of -inf makes some
// x - maximum NaN, and through the sum its whole line.
#pragma once

#include "kernels/cpu/columns.h"
#include "kernels/cpu/exponential.h"
#include "kernels/cpu/writer.h"

namespace jumar::cpu {
namespace {

constexpr int kSoftmaxCost = 7;
constexpr float kMinusInfinity = -__builtin_inff();

template <class T, class Values, class Maximum>
JUMAR_INLINE Values ExpBelow(const Values& x, const Maximum& maximum) {
  const Values power = (x - maximum) * kLog2E;
  return Exp2<kIsSixteenBit<T>>(kLeastPower == kMinusInfinity ? power : Max(power, kLeastPower));
}

template <class Values>
JUMAR_INLINE Native LaneMaxima(Values x, int64_t begin, int64_t end) {
  Pack<kUnroll> most = Pack<kUnroll>{} + kMinusInfinity;
  ForEachPiece(begin, end, [&](int64_t i, auto piece) JUMAR_LAMBDA {
    const auto values = FillPastEnd(Load(x + i, piece), piece, kMinusInfinity);
    constexpr int kVectors = sizeof values / sizeof(Native);
    JUMAR_EACH(k, kVectors) most.v[k] = NativeMax(most.v[k], values.v[k]);
  });
  return NativeMax(NativeMax(most.v[0], most.v[1]), NativeMax(most.v[2], most.v[3]));
}

template <class Values>
JUMAR_INLINE float RowMaximum(Values x, int64_t begin, int64_t end) {
  return NativeLargest(LaneMaxima(x, begin, end));
}

// Sums exp(x - maximum) by lane, and prefetches `next`. If kSaves, it leaves the terms in `saved`.
template <class T, bool kSaves>
JUMAR_INLINE Native LaneSumsOfExps(Pointer<T> x, float maximum, int64_t begin, int64_t end,
                                   float* saved, Pointer<T> next) {
  Accumulator sum;
  ForEachPiece(begin, end, [&](int64_t i, auto piece) JUMAR_LAMBDA {
    Prefetch(next + i, piece);
    const auto terms = FillPastEnd(ExpBelow<T>(Load(x + i, piece), maximum), piece);
    if (kSaves) Store(saved + i, terms, piece);
    sum.Add(terms);
  });
  return sum.Lanes();
}

template <class T, bool kSaves>
JUMAR_INLINE Sums SumExps(Pointer<T> x, float maximum, int64_t begin, int64_t end, float* saved,
                          Pointer<T> next) {
  return {NativeSum(LaneSumsOfExps<T, kSaves>(x, maximum, begin, end, saved, next)), 0.0f};
}

// Saves the terms of a whole group of short rows, and sets `shares` to their sums' reciprocals.
template <class T>
JUMAR_INLINE void SharesOfGroup(Matrix<T> x, int64_t width, Matrix<float> saved, float* shares) {
  Native lanes[kMaxGroup];
  for (int64_t k = 0; k < kMaxGroup; ++k) lanes[k] = LaneMaxima(x.Row(k), 0, width);
  StoreNative(shares,
              ReduceEach(lanes, [](Native a, Native b) JUMAR_LAMBDA { return NativeMax(a, b); }));
  for (int64_t k = 0; k < kMaxGroup; ++k) {
    lanes[k] =
        LaneSumsOfExps<T, true>(x.Row(k), shares[k], 0, width, saved.Row(k), x.Row(k + kMaxGroup));
  }
  StoreNative(shares, 1.0f / SumOfEach(lanes));
}

template <class T>
void SoftmaxRows(const AxisProblem& p, const AxisArgs& args, Workers workers) {
  const int64_t width = p.n, group = GroupFor(width), pitch = PartsOf(width, 16) * 16;
  const Scratch scratch(Smaller(workers.count, p.outer) * group * pitch);
  ParallelFor(workers, p.outer, [&, width, group, pitch](int64_t begin, int64_t end, int worker) {
    const Matrix<T> x{PointerTo<T>(args.x, p.dtype), width};
    // Rows of whole packs must be written in the pieces that they were saved in, so if they start
    // within a cache line, they count as too short to stream.
    const Writer<T> y(args.out, p.out_dtype, p.outer, width, workers,
                      width % kPackElements == 0 ? 1 : width);
    // A float32 result that is not streamed also serves as the scratch for its terms.
    const bool in_place = p.out_dtype == DType::kFloat32 && !y.Streams();
    for (int64_t first = begin; first < end; first += group) {
      const Matrix<float> saved{in_place ? static_cast<float*>(args.out) + first * width
                                         : scratch.data + worker * group * pitch,
                                in_place ? width : pitch};
      const int64_t count = Smaller(group, end - first);
      float per_row[kMaxGroup];
      const bool together = kReducesGroups && count == kMaxGroup;
      if (together) SharesOfGroup<T>({x.Row(first), width}, width, saved, per_row);
      for (int64_t k = 0; k < count && !together; ++k) {
        per_row[k] = RowMaximum(x.Row(first + k), 0, width);
      }
      for (int64_t k = 0; k < count && !together; ++k) {
        const float maximum = per_row[k];
        const Sums sums = SumRow(width, [&](int64_t from, int64_t to) JUMAR_LAMBDA {
          return SumExps<T, true>(x.Row(first + k), maximum, from, to, saved.Row(k),
                                  x.Row(first + k + group));
        });
        per_row[k] = 1.0f / sums.first;
      }
      for (int64_t k = 0; k < count; ++k) {
        const float *terms = saved.Row(k), share = per_row[k];
        y.Write(first + k, 0, width,
                [&](int64_t i, auto piece) JUMAR_LAMBDA { return Load(terms + i, piece) * share; });
      }
    }
  });
}

// All threads share each row. Its exponentials are computed twice, so that they need no scratch.
template <class T>
void SoftmaxSplitRows(const AxisProblem& p, const AxisArgs& args, Workers workers) {
  const int64_t blocks = PartsOf(p.n, kBlock);
  const Scratch scratch(2 * blocks);
  Sums* partials = reinterpret_cast<Sums*>(scratch.data);
  for (int64_t row = 0; row < p.outer; ++row) {
    const Pointer<T> x = PointerTo<T>(args.x, p.dtype) + row * p.n;
    ForEachBlock(workers, p.n, scratch.data,
                 [&](int64_t from, int64_t to) { return RowMaximum(x, from, to); });
    const float maximum = RowMaximum(scratch.data, 0, blocks);
    ForEachBlock(workers, p.n, partials, [&](int64_t from, int64_t to) {
      return SumExps<T, false>(x, maximum, from, to, nullptr, x + kBlock);
    });
    const float share = 1.0f / AddBlocks(partials, blocks).first;
    ParallelFor(workers, blocks, [&, x, maximum, share](int64_t begin, int64_t end, int) {
      const Writer<T> y(args.out, p.out_dtype, p.outer, p.n, workers);
      y.Write(row, begin * kBlock, Smaller(end * kBlock, p.n),
              [&](int64_t i, auto piece)
                  JUMAR_LAMBDA { return ExpBelow<T>(Load(x + i, piece), maximum) * share; });
    });
  }
}

template <class T>
const char* SoftmaxColumns(const AxisProblem& p, const AxisArgs& args, int threads) {
  const Panels panels(p.outer, p.n, p.inner, 2 * kSoftmaxCost, threads);
  return panels.ForEach(0, [&](const Panel& panel) {
    const Matrix<T> x = panel.Of<T>(args.x, p.dtype, p.inner);
    const int64_t width = panel.width;
    PerColumn maximum, share;
    panel.Maximum(&maximum, [x, width](int64_t begin, int64_t end, float* maxima, float*) {
      ForEachPiece(0, width, [&](int64_t i, auto piece) JUMAR_LAMBDA {
        auto most = Load(maxima + i, Padded(piece));
        for (int64_t row = begin; row < end; ++row) {
          Prefetch(x.Row(row + kStripRows) + i, piece);
          most = Max(Load(x.Row(row) + i, piece), most);
        }
        Store(maxima + i, most, Padded(piece));
      });
    });
    panel.Sum(&share, nullptr, [&, x, width](int64_t begin, int64_t end, float* sums, float*) {
      ForEachPiece(0, width, [&](int64_t i, auto piece) JUMAR_LAMBDA {
        auto sum = Zeros(piece);
        for (int64_t row = begin; row < end; ++row) {
          Prefetch(x.Row(row + kStripRows) + i, piece);
          sum = sum + ExpBelow<T>(Load(x.Row(row) + i, piece), maximum.At(i, piece));
        }
        AddTo(sums + i, sum, piece);
      });
    });
    for (int64_t i = 0; i < panel.PaddedWidth(); i += kLanes) {
      StoreNative(share.values + i, 1.0f / LoadNative(share.values + i));
    }
    ParallelFor(panel.sharing, panel.rows, [&, x, panel](int64_t begin, int64_t end, int) {
      const Writer<T> y(args.out, p.out_dtype, p.outer * p.n, p.inner, panels.workers, panel.width);
      for (int64_t row = begin; row < end; ++row) {
        y.Write(panel, row, [&](int64_t i, auto piece) JUMAR_LAMBDA {
          Prefetch(x.Row(row + 2) + i, piece);
          return ExpBelow<T>(Load(x.Row(row) + i, piece), maximum.At(i, piece)) *
                 share.At(i, piece);
        });
      }
    });
  });
}

template <class T>
const char* SoftmaxAlongRows(const AxisProblem& p, const AxisArgs& args, int threads) {
  // Beyond this, a row's exponentials would not stay in the cache.
  constexpr int64_t kLongestSavedRow = 1 << 18;
  const Workers per_row = WorkersFor(p.n * kSoftmaxCost, threads);
  if (p.n > kLongestSavedRow || 2 * p.outer <= per_row.count) {
    SoftmaxSplitRows<T>(p, args, per_row);
    return "split_rows";
  }
  SoftmaxRows<T>(p, args, WorkersFor(p.outer * p.n * kSoftmaxCost, threads));
  return "rows";
}

inline const char* Run(kernel::Softmax, const AxisProblem& p, const AxisArgs& args, int threads) {
  const auto run = [&](auto type) {
    using T = decltype(type);
    if (p.inner > 1) return SoftmaxColumns<T>(p, args, threads);
    const bool whole_packs = p.n % kPackElements == 0;
    return (whole_packs ? SoftmaxAlongRows<InAnyOrder<T>> : SoftmaxAlongRows<T>)(p, args, threads);
  };
  return WithCommonStorage(run, p.dtype, p.out_dtype);
}

template <class T>
const char* SoftmaxBackwardRows(const AxisProblem& p, const AxisArgs& args, int threads) {
  const Workers workers = WorkersFor(p.outer * p.n * 3, threads);
  ParallelFor(workers, p.outer, [&](int64_t begin, int64_t end, int) {
    const int64_t width = p.n, group = GroupFor(width);
    const Matrix<T> y{PointerTo<T>(args.x, p.dtype), width},
        dy{PointerTo<T>(args.dy, p.dtype), width};
    const Writer<T> dx(args.out, p.dtype, p.outer, width, workers);
    for (int64_t first = begin; first < end; first += group) {
      const int64_t last = Smaller(first + group, end);
      float totals[kMaxGroup];
      for (int64_t row = first; row < last; ++row) {
        const auto sum_block = [&](int64_t from, int64_t to) JUMAR_LAMBDA {
          Accumulator sum;
          ForEachPiece(from, to, [&](int64_t i, auto piece) JUMAR_LAMBDA {
            sum.AddProduct(Load(y.Row(row) + i, piece), Load(dy.Row(row) + i, piece));
          });
          return Sums{sum.Total(), 0.0f};
        };
        totals[row - first] = SumRow(width, sum_block).first;
      }
      for (int64_t row = first; row < last; ++row) {
        const float total = totals[row - first];
        dx.Write(row, 0, width, [&](int64_t i, auto piece) JUMAR_LAMBDA {
          Prefetch(y.Row(row + group) + i, piece);
          Prefetch(dy.Row(row + group) + i, piece);
          return (Load(dy.Row(row) + i, piece) - total) * Load(y.Row(row) + i, piece);
        });
      }
    }
  });
  return "rows";
}

template <class T>
const char* SoftmaxBackwardColumns(const AxisProblem& p, const AxisArgs& args, int threads) {
  const Panels panels(p.outer, p.n, p.inner, 4, threads);
  return panels.ForEach(0, [&](const Panel& panel) {
    const Matrix<T> y = panel.Of<T>(args.x, p.dtype, p.inner);
    const Matrix<T> dy = panel.Of<T>(args.dy, p.dtype, p.inner);
    const int64_t width = panel.width;
    PerColumn total;
    panel.Sum(&total, nullptr, [y, dy, width](int64_t begin, int64_t end, float* sums, float*) {
      ForEachPiece(0, width, [&](int64_t i, auto piece) JUMAR_LAMBDA {
        auto sum = Zeros(piece);
        for (int64_t row = begin; row < end; ++row) {
          sum = Fma(Load(y.Row(row) + i, piece), Load(dy.Row(row) + i, piece), sum);
        }
        AddTo(sums + i, sum, piece);
      });
    });
    ParallelFor(panel.sharing, panel.rows, [&, y, dy, panel](int64_t begin, int64_t end, int) {
      const Writer<T> dx(args.out, p.dtype, p.outer * p.n, p.inner, panels.workers, panel.width);
      for (int64_t row = begin; row < end; ++row) {
        dx.Write(panel, row, [&](int64_t i, auto piece) JUMAR_LAMBDA {
          Prefetch(y.Row(row + 2) + i, piece);
          Prefetch(dy.Row(row + 2) + i, piece);
          return (Load(dy.Row(row) + i, piece) - total.At(i, piece)) * Load(y.Row(row) + i, piece);
        });
      }
    });
  });
}

inline const char* Run(kernel::SoftmaxBackward, const AxisProblem& p, const AxisArgs& args,
                       int threads) {
  return WithStorage(p.dtype, [&](auto type) {
    using T = decltype(type);
    return (p.inner > 1 ? SoftmaxBackwardColumns<T> : SoftmaxBackwardRows<InAnyOrder<T>>)(p, args,
                                                                                          threads);
  });
}

}  // namespace
}  // namespace jumar::cpu
