// In a backward norm, n is the normalised value, and g = dy * activation' * weight:
//
//   dx = rstd * (g - mean(g) - n * mean(g * n)) + dsum
#pragma once

#include "kernels/cuda/norm.h"
#include "kernels/cuda/sum.h"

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
    Pack dy;  // This includes the activation's slope.
    Pack weight;
  };

  template <bool kInner, bool kAligned>
  JUMAR_DEVICE Fetched FetchAt(const Piece<kAligned>& piece, int64_t row) const {
    return {Fetch(x, piece), Fetch(dy, piece),
            NormArrays::Statistic<kInner>(norm.means, piece, row),
            NormArrays::Statistic<kInner>(norm.rstds, piece, row)};
  }

  template <bool kInner, bool kMayActivate = true, bool kAligned>
  JUMAR_DEVICE Terms TermsAt(const Piece<kAligned>& piece, int64_t position,
                             const Fetched& in) const {
    Terms terms{Widen(in.x, x.dtype), Widen(in.dy, dy.dtype), norm.Weight<kInner>(piece, position)};
    JUMAR_EACH(k, kPack) terms.n[k] = piece.Has(k) ? (terms.n[k] - in.mean[k]) * in.rstd[k] : 0.0f;
    if (kMayActivate && norm.activation != Activation::kNone) {
      Pack v = norm.Bias<kInner>(piece, position);
      JUMAR_EACH(k, kPack) v[k] = fmaf(terms.n[k], terms.weight[k], v[k]);
      ScaleByGeluSlope(norm.activation, v, terms.dy);
    }
    return terms;
  }
};

inline GradientInputs InputsOf(const NormProblem& p, const NormBackwardArgs& args) {
  return {ArraysOf(p, args.weight, args.bias, args.stats),
          {args.x, p.x_pitch, p.dtype},
          {args.dy, p.dy_pitch, p.out_dtype}};
}

// With held rows, a thread has the same columns in every row, and so sums their parameters'
// gradients on the way. Each block writes its sums as one run of `dweights` and `dbiases`.
template <class Modulation = Unmodulated>
struct NormBackwardPass {
  static constexpr int kPacks = 2, kMostLanes = 512;
  static constexpr bool kWritesLines = true, kIsPlain = std::is_same_v<Modulation, Unmodulated>;
  GradientInputs in;
  Array dsum, dx, dweights, dbiases;
  float inverse_width;
  Modulation modulation = {};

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
      auto terms = in.TermsAt<kInner, kIsPlain>(place, place.position, fetched.inputs);
      modulation.Apply(place, terms.dy);
      Value value{terms.n, {}, fetched.inputs.rstd, fetched.dsum};
      JUMAR_EACH(k, kPack) {
        // Past the end, an infinite parameter must not turn dy's zero into NaN.
        const float dy = place.Has(k) ? terms.dy[k] : 0.0f;
        value.g[k] = dy * terms.weight[k];
        if constexpr (Lines::kHeld && kIsPlain) {
          dweight[place.index].AddProduct(k, dy, terms.n[k]);
          dbias[place.index].terms[k] += dy;
        }
      }
      return value;
    };
    while (lines.Next()) {
      auto values = lines.Open(fetch, widen);
      if (dx.data) WriteDx(lines, values);
    }
    if constexpr (Lines::kHeld && kIsPlain) {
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
      means[k] = {in.norm.centred ? static_cast<float>(sums[k].terms[0]) * inverse_width : 0.0f,
                  static_cast<float>(sums[k].terms[1]) * inverse_width};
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

// For lines that are not held, the parameters' gradients take a separate pass across the norm's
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

// Each band is a float32 partial sum of the parameters' gradients. They are added up in order.
struct Bands {
  Bands(const NormProblem& p, int64_t count, Queue& queue) : count(count) {
    const auto allocate = [&](bool wanted) {
      return Array{wanted ? queue.Workspace(count * p.width) : nullptr, p.width, DType::kFloat32};
    };
    dweights = allocate(p.want_dweight);
    dbiases = allocate(p.want_dbias);
  }

  void AddUp(const NormProblem& p, const NormBackwardArgs& args, Queue& queue) const {
    const auto add_up = [&](const Array& bands, void* total, DType dtype) {
      if (total)
        Run(kernel::Sum{}, {1, count, p.width, DType::kFloat32, dtype}, {bands.data, total}, queue);
    };
    add_up(dweights, args.dweight, p.weight_dtype);
    add_up(dbiases, args.dbias, p.bias_dtype);
  }

  int64_t count;
  Array dweights, dbiases;
};

inline const char* HeldNormBackward(NormBackwardPass<> op, const NormProblem& p,
                                    const NormBackwardArgs& args, const Access& access,
                                    Queue& queue) {
  const Sweep sweep = PlanHeld({p.rows, p.width, 1}, access, NormBackwardPass<>::kPacks);
  if (!p.want_dweight && !p.want_dbias) return RunHeld(op, sweep, access, sweep.tasks, queue);
  // Each block writes a band, so no more blocks start than can run at once, unless a thread's
  // float32 sums would grow long.
  constexpr int64_t kMostRowsOfAThread = 128;
  const int64_t resident =
      queue.multiprocessors * (NormBackwardPass<>::kMostLanes / ThreadsForHeld(sweep));
  const int64_t waves = CeilDiv(sweep.tasks, resident * kMostRowsOfAThread);
  const Bands bands(p, std::min(sweep.tasks, waves * resident), queue);
  op.dweights = bands.dweights;
  op.dbiases = bands.dbiases;
  const char* strategy = RunHeld(op, sweep, access, bands.count, queue);
  bands.AddUp(p, args, queue);
  return strategy;
}

inline const char* SumParameterGradients(const GradientInputs& in, const NormProblem& p,
                                         const NormBackwardArgs& args, Queue& queue) {
  const Shape shape{p.rows, p.width, p.inner};
  if (p.inner == 1) {
    const Array dweight{args.dweight, 0, p.weight_dtype}, dbias{args.dbias, 0, p.bias_dtype};
    return RunOnLines(ParameterGradients{in, dweight, dbias, p.width}, {1, p.rows, p.width},
                      AccessOf(shape, in.norm, in.x, in.dy, dweight, dbias), queue);
  }
  const Bands bands(p, p.rows, queue);
  const char* strategy =
      RunOnLines(ParameterGradients{in, bands.dweights, bands.dbiases, p.width},
                 {p.rows * p.width, p.inner, 1},
                 AccessOf(shape, in.norm, in.x, in.dy, kNoArray, kNoArray), queue);
  bands.AddUp(p, args, queue);
  return strategy;
}

inline const char* Run(kernel::NormBackward, const NormProblem& p, const NormBackwardArgs& args,
                       Queue& queue) {
  const Shape shape{p.rows, p.width, p.inner};
  const GradientInputs in = InputsOf(p, args);
  const NormBackwardPass<> op{in,
                              {args.dsum, p.residual_pitch, p.residual_dtype},
                              {args.dx, shape.RunLength(), p.dtype},
                              kNoArray,
                              kNoArray,
                              1.0f / static_cast<float>(p.width)};
  const Access access = AccessOf(shape, in.norm, in.x, in.dy, op.dsum, op.dx);
  if (FitsRegisters<NormBackwardPass<>>(shape)) return HeldNormBackward(op, p, args, access, queue);
  const char* strategy = "empty";
  if (p.want_dweight || p.want_dbias) strategy = SumParameterGradients(in, p, args, queue);
  return p.want_dx ? RunOnLines(op, shape, access, queue) : strategy;
}

}  // namespace jumar::cuda
