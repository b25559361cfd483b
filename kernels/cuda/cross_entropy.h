// This computes each row's cross-entropy and its gradient. A block takes a row.
//
// A row of an odd width starts anywhere within a vector. Only its two ends move element by element.
#pragma once

#include <cfloat>

#include "kernels/cuda/launch.h"

namespace jumar::cuda {

// The level may lag the largest logit by up to 1, because each rise rounds the sum.
struct LossSums {
  float level = -FLT_MAX;
  float exponentials = 0;  // This is the sum of exp(z - level).
  float shifted = 0;       // This is the sum of z less a pivot that all threads share.

  JUMAR_DEVICE void Merge(const LossSums& other) {
    const float top = fmaxf(level, other.level);
    exponentials = exponentials * expf(level - top) + other.exponentials * expf(other.level - top);
    shifted += other.shifted;
    level = top;
  }
};

struct Loss {
  LossProblem p;
  LossArgs args;
  Array logits, out;

  JUMAR_DEVICE int64_t Label(int64_t row) const {
    return p.label_dtype == DType::kInt64 ? static_cast<const int64_t*>(args.labels)[row]
                                          : static_cast<const int32_t*>(args.labels)[row];
  }

  JUMAR_DEVICE float Capped(float x) const {
    return p.softcap ? p.softcap * tanhf(x / p.softcap) : x;
  }

  // Returns how many of a row's elements come before the first whole vector.
  static JUMAR_DEVICE int Head(const Array& array, int64_t row) {
    const auto address =
        reinterpret_cast<uintptr_t>(AddressOf(array, Piece<false>{row, 0, 1, 4, 0}));
    return static_cast<int>((0 - address) % kVectorBytes) /
           (array.dtype == DType::kFloat32 ? 4 : 2);
  }

  // Calls use(piece) for this thread's packs of a row. Those after `head` are whole vectors if
  // kAligned.
  template <bool kAligned, class Use>
  JUMAR_DEVICE void ForEachPack(int64_t row, int64_t head, Use use) const {
    head = min(head, p.classes);
    const int64_t body_end = head + (p.classes - head) / kPack * kPack;
#pragma unroll 2
    for (int64_t first = head + threadIdx.x * kPack; first < body_end; first += kBlock * kPack) {
      use(Piece<kAligned>{row, first, 1, 4, kPack});
    }
    if (threadIdx.x >= 2) return;
    const int count = static_cast<int>(threadIdx.x ? p.classes - body_end : head);
    use(Piece<false>{row, threadIdx.x ? body_end : 0, 1, 4, count});
  }

  JUMAR_DEVICE void Forward(int64_t row) const {
    const int64_t label = Label(row);
    const bool counts = label != p.ignore_index, is_valid = label >= 0 && label < p.classes;
    float loss = counts ? NAN : 0, level = 0, log_sum = 0;
    if (counts && is_valid) {
      const float picked = Capped(Load(logits, Piece<false>{row, label, 1, 4, 1})[0]);
      const float pivot = fabsf(picked) <= FLT_MAX ? picked : 0;
      LossSums sums;
      ForEachPack<true>(row, Head(logits, row), [&](const auto& piece) {
        Pack z = Load(logits, piece);
        float top = -FLT_MAX, exponentials = 0, shifted = 0;
        JUMAR_EACH(k, kPack) {
          z[k] = piece.Has(k) ? Capped(z[k]) : -INFINITY;
          top = fmaxf(top, z[k]);
          if (piece.Has(k)) shifted += z[k] - pivot;
        }
        if (top > sums.level + 1.0f) sums.Merge({top, 0, 0});
        JUMAR_EACH(k, kPack) exponentials += expf(z[k] - sums.level);
        sums.exponentials += exponentials;
        sums.shifted += shifted;
      });
      MergeRow(sums, kBlock);
      level = sums.level;
      log_sum = logf(sums.exponentials);
      loss = (level - picked) + log_sum;
      if (p.smoothing) loss -= p.smoothing * (sums.shifted / static_cast<float>(p.classes));
    }
    if (threadIdx.x != 0) return;
    static_cast<float*>(args.out)[row] = loss;
    args.stats[row] = level;
    args.stats[p.rows + row] = log_sum;
  }

  JUMAR_DEVICE void Backward(int64_t row) const {
    const int64_t label = Label(row);
    const bool counts = label != p.ignore_index;
    const float level = args.stats[row], log_sum = args.stats[p.rows + row];
    const float dy = label >= 0 && label < p.classes ? args.dy[row] : NAN;
    const float uniform = p.smoothing / static_cast<float>(p.classes);
    const auto write = [&](const auto& piece) {
      Pack v = counts ? Load(logits, piece) : Splat(0);
      JUMAR_EACH(k, kPack) {
        const float share = p.softcap ? tanhf(v[k] / p.softcap) : 0;
        const float z = p.softcap ? p.softcap * share : v[k];
        const float target = piece.first + k == label ? 1 - p.smoothing + uniform : uniform;
        const float gradient = (expf(z - level - log_sum) - target) * dy * fmaf(-share, share, 1);
        v[k] = counts ? gradient : 0;
      }
      Store(out, piece, v);
    };
    const int head = Head(out, row);
    head == Head(logits, row) ? ForEachPack<true>(row, head, write)
                              : ForEachPack<false>(row, 0, write);
  }
};

template <bool kBackward>
__global__ void __launch_bounds__(kBlock)
    LossKernel(const __grid_constant__ Loss op, const __grid_constant__ Sweep) {
  for (int64_t row = blockIdx.x; row < op.p.rows; row += gridDim.x) {
    kBackward ? op.Backward(row) : op.Forward(row);
  }
}

template <bool kBackward>
const char* RunLoss(const LossProblem& p, const LossArgs& args, Queue& queue) {
  const Loss op{p, args, {args.logits, p.pitch, p.dtype}, {args.out, p.classes, p.dtype}};
  Submit(LossKernel<kBackward>, op, {}, p.rows, kBlock, queue);
  return "rows";
}

inline const char* Run(kernel::CrossEntropy, const LossProblem& p, const LossArgs& args,
                       Queue& queue) {
  return RunLoss<false>(p, args, queue);
}

inline const char* Run(kernel::CrossEntropyBackward, const LossProblem& p, const LossArgs& args,
                       Queue& queue) {
  return RunLoss<true>(p, args, queue);
}

}  // namespace jumar::cuda
