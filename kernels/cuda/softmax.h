#pragma once

#include <cfloat>

#include "kernels/cuda/launch.h"

namespace jumar::cuda {

// The maximum starts finite, so that a stretch of -inf adds nothing instead of NaN.
struct Largest {
  float value = -FLT_MAX;

  JUMAR_DEVICE void Merge(const Largest& other) { value = fmaxf(value, other.value); }
};

// This sums exp(x - level) in one pass. Each rise of the level rounds the sum, so the level may lag
// the largest x by up to 1.
struct ExpSum {
  double sum = 0;
  float level = -FLT_MAX;

  JUMAR_DEVICE void Add(float x) {
    if (x > level + 1.0f) {
      sum *= expf(level - x);
      level = x;
    }
    sum += expf(x - level);
  }

  JUMAR_DEVICE void Merge(const ExpSum& other) {
    const float top = fmaxf(level, other.level);
    sum = sum * expf(level - top) + other.sum * expf(other.level - top);
    level = top;
  }
};

struct Softmax {
  static constexpr int kPacks = 4, kMostLanes = 1024;
  static constexpr bool kWritesLines = true;
  Array x, y;

  template <class Lines>
  JUMAR_DEVICE void Run(Lines& lines) const {
    while (lines.Next()) {
      if constexpr (Lines::kHeld) {
        OnHeld(lines);
      } else {
        OnStreamed(lines);
      }
    }
  }

  template <class Lines>
  JUMAR_DEVICE void OnHeld(const Lines& lines) const {
    using Place = typename Lines::Place;
    auto values = OpenOne(lines, x);
    PerLine<Largest, false> largest;
    lines.Reduce(values, largest, [&](const Place& place, Pack& v) {
      JUMAR_EACH(k, kPack) {
        if (!place.Has(k)) v[k] = -INFINITY;
        largest[0].Merge({v[k]});
      }
    });
    PerLine<Sums<float, 1>, false> total;
    lines.Reduce(values, total, [&](const Place&, Pack& v) {
      float sum = 0;
      JUMAR_EACH(k, kPack) sum += v[k] = expf(v[k] - largest[0].value);
      total[0].terms[0] += sum;
    });
    const float scale = 1.0f / total[0].terms[0];
    lines.ForEach(values, [&](const Place& place, Pack& v) {
      JUMAR_EACH(k, kPack) v[k] *= scale;
      Store(y, place, v);
    });
  }

  template <class Lines>
  JUMAR_DEVICE void OnStreamed(const Lines& lines) const {
    using Place = typename Lines::Place;
    auto values = OpenOne(lines, x);
    PerLine<ExpSum, Lines::kColumns> exp_sum;
    const auto add = [&](const Place& place, const Pack& v) {
      JUMAR_EACH(k, kPack) exp_sum[k].Add(place.Has(k) ? v[k] : -INFINITY);
    };
    if (!lines.Reduce(values, exp_sum, add)) return;
    PerLine<float, Lines::kColumns> scale;
    JUMAR_EACH(k, decltype(scale)::kCount) scale[k] = 1.0f / static_cast<float>(exp_sum[k].sum);
    lines.ForEach(values, [&](const Place& place, Pack& v) {
      JUMAR_EACH(k, kPack) v[k] = expf(v[k] - exp_sum[k].level) * scale[k];
      Store(y, place, v);
    });
  }
};

struct SoftmaxBackward {
  static constexpr int kPacks = 2, kMostLanes = 1024;
  static constexpr bool kWritesLines = true;
  Array y, dy, dx;

  template <class Lines>
  JUMAR_DEVICE void Run(Lines& lines) const {
    using Place = typename Lines::Place;
    while (lines.Next()) {
      auto values = OpenTwo(lines, y, dy);
      PerLine<Sums<typename Lines::Real, 1>, Lines::kColumns> dot;
      const auto add = [&](const Place&, const Two<Pack>& v) {
        JUMAR_EACH(k, kPack) dot[k].AddProduct(0, v.first[k], v.second[k]);
      };
      if (!lines.Reduce(values, dot, add)) continue;
      lines.ForEach(values, [&](const Place& place, Two<Pack>& v) {
        JUMAR_EACH(k, kPack) v.first[k] *= v.second[k] - static_cast<float>(dot[k].terms[0]);
        Store(dx, place, v.first);
      });
    }
  }
};

inline const char* Run(kernel::Softmax, const AxisProblem& p, const AxisArgs& args, Queue& queue) {
  const Shape shape{p.outer, p.n, p.inner};
  const int64_t run = shape.RunLength();
  const Softmax op{{args.x, run, p.dtype}, {args.out, run, p.out_dtype}};
  return RunOnLines(op, shape, Access(run, {op.x, op.y}), queue);
}

inline const char* Run(kernel::SoftmaxBackward, const AxisProblem& p, const AxisArgs& args,
                       Queue& queue) {
  const Shape shape{p.outer, p.n, p.inner};
  const int64_t run = shape.RunLength();
  const SoftmaxBackward op{
      {args.x, run, p.dtype}, {args.dy, run, p.dtype}, {args.out, run, p.out_dtype}};
  return RunOnLines(op, shape, Access(run, {op.y, op.dy, op.dx}), queue);
}

}  // namespace jumar::cuda
