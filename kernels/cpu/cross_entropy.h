// This computes each row's cross-entropy and its gradient. Each pass reads the logits once.
#pragma once

#include "kernels/cpu/softmax.h"

namespace jumar::cpu {
namespace {

// A segment of a row is read twice, and stays in the first-level cache in between.
constexpr int64_t kSegment = 4096;

inline int64_t LabelOf(const LossProblem& p, const LossArgs& args, int64_t row) {
  return p.label_dtype == DType::kInt64 ? static_cast<const int64_t*>(args.labels)[row]
                                        : static_cast<const int32_t*>(args.labels)[row];
}

// Returns tanh(x / softcap), as 2 sigmoid(2 x / softcap) - 1.
template <int N>
JUMAR_INLINE Pack<N> CapShare(const Pack<N>& x, float softcap) {
  const Pack<N> odds = Exp2<false>(Max(Abs(x) * (-2 * kLog2E / softcap), -127.0f));
  return Fma(ComplementWherePositive(odds / (odds + 1.0f), x), 2.0f, -1.0f);
}

template <bool kCaps, int N>
JUMAR_INLINE Pack<N> Capped(const Pack<N>& x, float softcap) {
  if constexpr (kCaps) return CapShare(x, softcap) * softcap;
  return x;
}

// The sums are those of exp(z - level) and of z - level, over the capped logits z.
struct SegmentSums {
  float level;
  float exponentials;
  float shifted;
};

template <bool kCaps, class T>
SegmentSums SumSegment(const T* x, int64_t count, float softcap) {
  // The level is finite, so that a segment of -inf adds nothing in place of NaN.
  const Pack<1> most = Max(Pack<1>(Splat(RowMaximum(x, 0, count))), -0x1.fffffep127f);
  const float level = Capped<kCaps>(most, softcap).v[0][0];
  Accumulator exponentials, shifted;
  ForEachPiece(0, count, [&](int64_t i, auto piece) JUMAR_LAMBDA {
    Prefetch(x + i + kSegment, piece);
    const auto z = Capped<kCaps>(Load(x + i, piece), softcap) - level;
    exponentials.Add(FillPastEnd(ExpBelow<float>(z, 0.0f), piece));
    shifted.Add(FillPastEnd(z, piece));
  });
  return {level, exponentials.Total(), shifted.Total()};
}

template <bool kCaps, class T>
void FinishRow(const LossProblem& p, const LossArgs& args, int64_t row, const SegmentSums* sums) {
  const int64_t label = LabelOf(p, args, row), segments = PartsOf(p.classes, kSegment);
  float* const losses = static_cast<float*>(args.out);
  losses[row] = args.stats[row] = args.stats[p.rows + row] = 0;
  if (label == p.ignore_index) return;
  float level = sums[0].level;
  for (int64_t k = 1; k < segments; ++k) level = sums[k].level > level ? sums[k].level : level;
  double exponentials = 0, shifted = 0;
  for (int64_t k = 0; k < segments; ++k) {
    const double below = double{sums[k].level} - level;
    exponentials += sums[k].exponentials * (below == 0 ? 1 : __builtin_exp(below));
    shifted += sums[k].shifted + below * Smaller(kSegment, p.classes - k * kSegment);
  }
  const T* const at_label = static_cast<const T*>(args.logits) + row * p.pitch + label;
  const double picked = double{Capped<kCaps>(Load(at_label, Tail{1}), p.softcap).v[0][0]} - level;
  const double log_sum = __builtin_log(exponentials);
  const double smoothed = p.smoothing ? p.smoothing * shifted / p.classes : 0;
  losses[row] = static_cast<float>(log_sum - (1.0 - p.smoothing) * picked - smoothed);
  args.stats[row] = level;
  args.stats[p.rows + row] = static_cast<float>(log_sum);
}

template <bool kCaps, class T>
void Losses(const LossProblem& p, const LossArgs& args, Workers workers) {
  const int64_t segments = PartsOf(p.classes, kSegment);
  const Scratch scratch(p.rows * segments * (sizeof(SegmentSums) / sizeof(float)));
  SegmentSums* const sums = reinterpret_cast<SegmentSums*>(scratch.data);
  ParallelFor(workers, p.rows * segments, [&](int64_t begin, int64_t end, int) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t row = task / segments, column = task % segments * kSegment;
      if (LabelOf(p, args, row) == p.ignore_index) continue;
      sums[task] = SumSegment<kCaps>(static_cast<const T*>(args.logits) + row * p.pitch + column,
                                     Smaller(kSegment, p.classes - column), p.softcap);
    }
  });
  constexpr int kScalarCost = 200;
  ParallelFor(WorkersFor(p.rows * segments * kScalarCost, workers.allowed), p.rows,
              [&](int64_t begin, int64_t end, int) {
                for (int64_t row = begin; row < end; ++row) {
                  FinishRow<kCaps, T>(p, args, row, sums + row * segments);
                }
              });
}

template <bool kCaps, class T>
void LossGradients(const LossProblem& p, const LossArgs& args, Workers workers) {
  const int64_t segments = PartsOf(p.classes, kSegment);
  ParallelFor(workers, p.rows * segments, [&, p](int64_t begin, int64_t end, int) {
    const Writer<T> dx(args.out, p.dtype, p.rows, p.classes, workers);
    const float uniform = p.smoothing / p.classes;
    for (int64_t row = begin / segments; row * segments < end; ++row) {
      const int64_t from = Larger(begin - row * segments, 0) * kSegment;
      const int64_t to = Smaller((end - row * segments) * kSegment, p.classes);
      const int64_t label = LabelOf(p, args, row);
      T* const out = static_cast<T*>(args.out) + row * p.classes;
      if (label == p.ignore_index) {
        __builtin_memset(static_cast<void*>(out + from), 0, (to - from) * sizeof(T));
        continue;
      }
      const T* const x = static_cast<const T*>(args.logits) + row * p.pitch;
      const float level = args.stats[row], log_sum = args.stats[p.rows + row], dy = args.dy[row];
      const auto gradient = [&](auto z, float target) JUMAR_LAMBDA {
        if constexpr (kCaps) {
          const auto share = CapShare(z, p.softcap);
          return (ExpBelow<float>(share * p.softcap - level, log_sum) - target) * dy *
                 Fma(-share, share, 1.0f);
        } else {
          return (ExpBelow<float>(z - level, log_sum) - target) * dy;
        }
      };
      // The label's logit is read first, because the result may be overwriting the logits.
      const bool has_label = from <= label && label < to;
      const Pack<1> at_label = has_label ? Load(x + label, Tail{1}) : Pack<1>{};
      dx.Write(row, from, to, [&](int64_t i, auto piece) JUMAR_LAMBDA {
        Prefetch(x + i + kBlock, piece);
        return gradient(Load(x + i, piece), uniform);
      });
      if (has_label) Store(out + label, gradient(at_label, 1 - p.smoothing + uniform), Tail{1});
    }
  });
}

// The host layer has checked the labels' range.
template <class Kernel>
const char* RunLoss(const LossProblem& p, const LossArgs& args, int threads) {
  const Workers workers = WorkersFor(p.rows * p.classes * kSoftmaxCost, threads);
  WithStorage(p.dtype, [&](auto type) {
    using T = InAnyOrder<decltype(type)>;
    if constexpr (Kernel::kId == KernelId::kCrossEntropy) {
      (p.softcap ? Losses<true, T> : Losses<false, T>)(p, args, workers);
    } else {
      (p.softcap ? LossGradients<true, T> : LossGradients<false, T>)(p, args, workers);
    }
  });
  return "rows";
}

inline const char* Run(kernel::CrossEntropy, const LossProblem& p, const LossArgs& args,
                       int threads) {
  return RunLoss<kernel::CrossEntropy>(p, args, threads);
}

inline const char* Run(kernel::CrossEntropyBackward, const LossProblem& p, const LossArgs& args,
                       int threads) {
  return RunLoss<kernel::CrossEntropyBackward>(p, args, threads);
}

}  // namespace
}  // namespace jumar::cpu
