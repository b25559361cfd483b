// The norms' gradients. With n the normalised value, and g = dy * activation' * weight:
//
//   dx = rstd * (g - mean(g) - n * mean(g * n)) + dsum
#pragma once

#include "kernels/cuda/norm.h"

namespace jumar::cuda {

struct GradientInputs {
  NormArrays norm;
  Array x, dy;

  struct Fetched {
    Bits x, dy;
    Pack mean, rstd;
  };

  struct Terms {
    Pack n;
    Pack dy;  // with the activation's slope
    Pack weight;
  };

  template <bool kInner, bool kAligned>
  JUMAR_DEVICE Fetched FetchAt(const Piece<kAligned>& piece, int64_t row) const {
    return {Fetch(x, piece), Fetch(dy, piece),
            NormArrays::Statistic<kInner>(norm.means, piece, row),
            NormArrays::Statistic<kInner>(norm.rstds, piece, row)};
  }

  template <bool kInner, bool kAligned>
  JUMAR_DEVICE Terms TermsAt(const Piece<kAligned>& piece, int64_t position,
                             const Fetched& in) const {
    Terms terms{Widen(in.x, x.dtype), Widen(in.dy, dy.dtype), norm.Weight<kInner>(piece, position)};
    JUMAR_EACH(k, kPack) terms.n[k] = piece.Has(k) ? (terms.n[k] - in.mean[k]) * in.rstd[k] : 0.0f;
    if (norm.activation != Activation::kNone) {
      Pack v = norm.Bias<kInner>(piece, position);
      JUMAR_EACH(k, kPack) v[k] = fmaf(terms.n[k], terms.weight[k], v[k]);
      ScaleByGeluSlope(norm.activation, v, terms.dy);
    }
    return terms;
  }
};

// A thread of held rows keeps its columns from row to row, and so sums their parameters' gradients
// on the way. Each block leaves its own as a run of `dweights` and `dbiases`.
struct NormBackwardPass {
  static constexpr int kPacks = 2, kMostLanes = 512;
  static constexpr bool kWritesLines = true;
  GradientInputs in;
  Array dsum, dx, dweights, dbiases;
  float share;  // 1 / width

  struct Fetched {
    GradientInputs::Fetched inputs;
    Bits dsum;
  };

  struct Value {
    Pack n, g, rstd;
    Bits dsum;
  };

  template <class Lines>
  JUMAR_DEVICE void Run(Lines& lines) const {
    using Place = typename Lines::Place;
    constexpr bool kInner = Lines::kColumns;
    Sums<float, kPack> dweight[kPacks], dbias[kPacks];
    const auto fetch = [&](const Place& place) {
      return Fetched{in.FetchAt<kInner>(place, place.outer),
                     dsum.data ? Fetch(dsum, place) : Bits{}};
    };
    const auto widen = [&](const Place& place, const Fetched& fetched) {
      const auto terms = in.TermsAt<kInner>(place, place.position, fetched.inputs);
      Value value{terms.n, {}, fetched.inputs.rstd, fetched.dsum};
      JUMAR_EACH(k, kPack) {
        // Past the end, an infinite parameter must not turn dy's zero into NaN.
        const float dy = place.Has(k) ? terms.dy[k] : 0.0f;
        value.g[k] = dy * terms.weight[k];
        if constexpr (Lines::kHeld) {
          dweight[place.slot].AddProduct(k, dy, terms.n[k]);
          dbias[place.slot].terms[k] += dy;
        }
      }
      return value;
    };
    while (lines.Next()) {
      auto values = lines.Open(fetch, widen);
      if (dx.data) WriteDx(lines, values);
    }
    if constexpr (Lines::kHeld) {
      if (dweights.data) lines.SaveColumnSums(dweights, dweight);
      if (dbiases.data) lines.SaveColumnSums(dbiases, dbias);
    }
  }

  template <class Lines, class Values>
  JUMAR_DEVICE void WriteDx(const Lines& lines, Values& values) const {
    using Place = typename Lines::Place;
    PerLine<Sums<typename Lines::Real, 2>, Lines::kColumns> sums;
    const auto add = [&](const Place&, const Value& v) {
      JUMAR_EACH(k, kPack) sums[k].AddMoments(v.g[k], v.n[k]);
    };
    if (!lines.Reduce(values, sums, add)) return;
    PerLine<Two<float>, Lines::kColumns> means;
    JUMAR_EACH(k, decltype(means)::kCount) {
      means[k] = {in.norm.centred ? static_cast<float>(sums[k].terms[0]) * share : 0.0f,
                  static_cast<float>(sums[k].terms[1]) * share};
    }
    lines.ForEach(values, [&](const Place& place, const Value& v) {
      Pack result = dsum.data ? Widen(v.dsum, dsum.dtype) : Splat(-0.0f);
      JUMAR_EACH(k, kPack) {
        const float projected = fmaf(-v.n[k], means[k].second, v.g[k] - means[k].first);
        result[k] = fmaf(v.rstd[k], projected, result[k]);
      }
      Store(dx, place, result);
    });
  }
};

// For lines that are not held, the parameters' gradients are a pass of their own, across the norm's
// lines: down the columns of its rows, or else along its inner axis, for each row apart.
struct ParameterGradients {
  static constexpr int kPacks = 2, kMostLanes = 512;
  static constexpr bool kWritesLines = false;
  GradientInputs in;
  Array dweight, dbias;
  int64_t width;

  template <class Lines>
  JUMAR_DEVICE void Run(Lines& lines) const {
    using Place = typename Lines::Place;
    constexpr bool kInner = !Lines::kColumns;
    while (lines.Next()) {
      const int64_t run = lines.Leading().run, row = run / width, position = run - row * width;
      auto values = lines.Open(
          [&](const Place& place) { return in.FetchAt<kInner>(place, kInner ? row : place.run); },
          [&](const Place& place, const GradientInputs::Fetched& fetched) {
            return in.TermsAt<kInner>(place, position, fetched);
          });
      PerLine<Sums<typename Lines::Real, 2>, Lines::kColumns> sums;
      const auto add = [&](const Place& place, const GradientInputs::Terms& terms) {
        JUMAR_EACH(k, kPack) sums[k].AddMoments(place.Has(k) ? terms.dy[k] : 0.0f, terms.n[k]);
      };
      if (!lines.Reduce(values, sums, add)) continue;
      if (dweight.data) {
        lines.Save(dweight, [&](int k) { return static_cast<float>(sums[k].terms[1]); });
      }
      if (dbias.data)
        lines.Save(dbias, [&](int k) { return static_cast<float>(sums[k].terms[0]); });
    }
  }
};

}  // namespace jumar::cuda
