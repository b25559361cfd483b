#pragma once

#include <cfloat>

#include "kernels/cuda/norm.h"

namespace jumar::cuda {

struct LineStats {
  float mean;
  float rstd;
  float offset;  // This corrects the mean's rounding error, in output units.
};

// Without a residual, a thread has registers for twice as much of a row.
template <bool kMayAdd, class Modulation = Unmodulated>
struct NormForwardPass {
  static constexpr int kPacks = kMayAdd ? 2 : 4, kMostLanes = kMayAdd ? 1024 : 768;
  static constexpr bool kWritesLines = true;
  NormArrays norm;
  Array x, residual, y, sum;
  double inverse_width;
  float eps;
  bool round_before_weight;
  Modulation modulation;

  template <class Place>
  JUMAR_DEVICE Two<Bits> FetchInputs(const Place& place) const {
    return {Fetch(x, place), kMayAdd && residual.data ? Fetch(residual, place) : Bits{}};
  }

  JUMAR_DEVICE Pack AddInputs(const Two<Bits>& bits) const {
    Pack values = Widen(bits.first, x.dtype);
    if (!kMayAdd || !residual.data) return values;
    const Pack addends = Widen(bits.second, residual.dtype);
    JUMAR_EACH(k, kPack) values[k] += addends[k];
    return Rounded(values, sum.dtype);
  }

  // Computes E[x^2] - E[x]^2 in float32, which serves most activations. Returns false for a row
  // whose mean is not small beside its spread, or whose squares overflow.
  template <class Lines, class Values>
  JUMAR_DEVICE bool MeasureQuickly(const Lines& lines, Values& values, LineStats& stats) const {
    constexpr float kSmallMean = 0.2f;
    PerLine<Sums<float, 2>, false> sums;
    lines.Reduce(values, sums, [&](const typename Lines::Place&, const Pack& v) {
      Sums<float, 2> pack_sums;
      JUMAR_EACH(k, kPack) pack_sums.AddMoments(v[k], v[k]);
      sums[0].Merge(pack_sums);
    });
    const float mean = norm.centred ? sums[0].terms[0] * static_cast<float>(inverse_width) : 0.0f;
    const float square = sums[0].terms[1] * static_cast<float>(inverse_width);
    stats = {mean, 1.0f / sqrtf(fmaf(-mean, mean, square) + eps), 0.0f};
    return mean * mean <= kSmallMean * square && square <= FLT_MAX;
  }

  // Takes the moments in one float64 pass, about each line's first element. Nothing overflows, a
  // constant line is exact, and cancellation costs at most a factor of the width.
  template <class Lines, class Values>
  JUMAR_DEVICE bool MeasureExactly(const Lines& lines, Values& values,
                                   PerLine<LineStats, Lines::kColumns>& stats) const {
    constexpr bool kColumns = Lines::kColumns;
    const Pack pivots = norm.centred ? AddInputs(FetchInputs(lines.Leading())) : Splat(0.0f);
    PerLine<Sums<double, 2>, kColumns> sums;
    const auto add = [&](const typename Lines::Place& place, const Pack& v) {
      JUMAR_EACH(k, kPack) {
        const float pivot = pivots[kColumns ? k : 0];
        const double deviation = double{place.Has(k) ? v[k] : pivot} - pivot;
        sums[k].AddMoments(deviation, deviation);
      }
    };
    if (!lines.Reduce(values, sums, add)) return false;
    JUMAR_EACH(k, decltype(sums)::kCount) {
      const double shift = norm.centred ? sums[k].terms[0] * inverse_width : 0.0;
      const double variance = sums[k].terms[1] * inverse_width - shift * shift;
      const double mean = pivots[k] + shift, rstd = rsqrt((variance < 0 ? 0 : variance) + eps);
      const float rounded = static_cast<float>(mean);
      stats[k] = {rounded, static_cast<float>(rstd), static_cast<float>((rounded - mean) * rstd)};
    }
    return true;
  }

  template <class Lines>
  JUMAR_DEVICE void Run(Lines& lines) const {
    using Place = typename Lines::Place;
    constexpr bool kInner = Lines::kColumns;
    while (lines.Next()) {
      auto values = lines.Open([&](const Place& place) { return FetchInputs(place); },
                               [&](const Place&, const Two<Bits>& in) { return AddInputs(in); });
      PerLine<LineStats, kInner> stats;
      if constexpr (Lines::kHeld) {
        if (const bool good = MeasureQuickly(lines, values, stats[0]); lines.Any(!good)) {
          PerLine<LineStats, false> exact;
          MeasureExactly(lines, values, exact);
          if (!good) stats = exact;
        }
      } else {
        if (!MeasureExactly(lines, values, stats)) continue;
      }
      if (norm.means.data) {
        lines.Save(norm.means, [&](int k) { return stats[k].mean; });
        lines.Save(norm.rstds, [&](int k) { return stats[k].rstd; });
      }
      lines.ForEach(values, [&](const Place& place, Pack& v) {
        if (kMayAdd && sum.data) Store(sum, place, v);
        JUMAR_EACH(k, kPack) v[k] = fmaf(v[k] - stats[k].mean, stats[k].rstd, stats[k].offset);
        if (round_before_weight) v = Rounded(v, x.dtype);
        const Pack weight = norm.Weight<kInner>(place, place.position);
        const Pack bias = norm.Bias<kInner>(place, place.position);
        JUMAR_EACH(k, kPack) v[k] = fmaf(v[k], weight[k], bias[k]);
        if (std::is_same_v<Modulation, Unmodulated>) ApplyGelu(norm.activation, v);
        modulation.Apply(place, v);
        Store(y, place, v);
      });
    }
  }
};

template <bool kMayAdd, class Modulation = Unmodulated>
NormForwardPass<kMayAdd, Modulation> ForwardPassOf(const NormProblem& p,
                                                   const NormForwardArgs& args,
                                                   Modulation modulation = {}) {
  const int64_t run = Shape{p.rows, p.width, p.inner}.RunLength();
  return {ArraysOf(p, args.weight, args.bias, args.stats),
          {args.x, p.x_pitch, p.dtype},
          {args.residual, p.residual_pitch, p.residual_dtype},
          {args.y, run, p.out_dtype},
          {args.sum, run, p.sum_dtype},
          1.0 / static_cast<double>(p.width),
          p.eps,
          p.round_before_weight,
          modulation};
}

inline const char* Run(kernel::Norm, const NormProblem& p, const NormForwardArgs& args,
                       Queue& queue) {
  const Shape shape{p.rows, p.width, p.inner};
  const NormForwardPass<true> op = ForwardPassOf<true>(p, args);
  const Access access = AccessOf(shape, op.norm, op.x, op.residual, op.y, op.sum);
  if (args.residual || !FitsRegisters<NormForwardPass<false>>(shape)) {
    return RunOnLines(op, shape, access, queue);
  }
  const Sweep sweep = PlanHeld(shape, access, NormForwardPass<false>::kPacks);
  return RunHeld(ForwardPassOf<false>(p, args), sweep, access, sweep.tasks, queue);
}

}  // namespace jumar::cuda
