// The adaptive norms are the family's passes along rows, with a Modulation.
#pragma once

#include "kernels/cuda/norm_backward.h"
#include "kernels/cuda/norm_forward.h"

namespace jumar::cuda {

struct Modulation {
  Array scale, shift;
  int64_t sample_rows;

  // Sets values = values (1 + scale) + shift.
  template <bool kAligned>
  JUMAR_DEVICE void Apply(const Piece<kAligned>& piece, Pack& values) const {
    const Piece<kAligned> own = piece.In(Quotient(piece.run, sample_rows));
    if (scale.data) {
      const Pack factors = Load(scale, own);
      JUMAR_EACH(k, kPack) values[k] *= 1.0f + factors[k];
    }
    if (shift.data) {
      const Pack terms = Load(shift, own);
      JUMAR_EACH(k, kPack) values[k] += terms[k];
    }
  }
};

// This sums dy and dy n down each sample's columns, from which all four gradients follow. Those of
// the weight and the bias are still to be added up over the samples.
struct ModulationGradients {
  static constexpr int kPacks = 2;
  static constexpr bool kWritesLines = false;
  GradientInputs in;
  Array scale, dscale, dshift, dweights, dbiases;

  template <class Lines>
  JUMAR_DEVICE void Run(Lines& lines) const {
    using Place = typename Lines::Place;
    while (lines.Next()) {
      auto values = lines.Open(
          [&](const Place& place) { return in.FetchAt<false>(place, place.run); },
          [&](const Place&, const GradientInputs::Fetched& fetched) {
            Two<Pack> terms{Widen(fetched.dy, in.dy.dtype), Widen(fetched.x, in.x.dtype)};
            JUMAR_EACH(k, kPack)
            terms.second[k] = (terms.second[k] - fetched.mean[k]) * fetched.rstd[k];
            return terms;
          });
      PerLine<Sums<double, 2>, true> sums;
      const auto add = [&](const Place&, const Two<Pack>& terms) {
        JUMAR_EACH(k, kPack) sums[k].AddMoments(terms.first[k], terms.second[k]);
      };
      if (!lines.Reduce(values, sums, add)) continue;
      const Place top = lines.Leading();
      const auto plain = [&](int k) { return static_cast<float>(sums[k].terms[0]); };
      const auto weighted = [&](int k) { return static_cast<float>(sums[k].terms[1]); };
      if (dshift.data) lines.Save(dshift, plain);
      if (dscale.data) {
        const Pack weight = in.norm.Weight<false>(top, 0), bias = in.norm.Bias<false>(top, 0);
        lines.Save(dscale, [&](int k) {
          return in.norm.bias.data ? fmaf(plain(k), bias[k], weighted(k) * weight[k])
                                   : weighted(k) * weight[k];
        });
      }
      const Pack scales = scale.data ? Load(scale, top.In(top.outer)) : Splat(0.0f);
      if (dweights.data)
        lines.Save(dweights, [&](int k) { return weighted(k) * (1.0f + scales[k]); });
      if (dbiases.data) lines.Save(dbiases, [&](int k) { return plain(k) * (1.0f + scales[k]); });
    }
  }
};

inline const char* Run(kernel::AdaptiveNorm, const NormProblem& p, const NormForwardArgs& args,
                       Queue& queue) {
  const Modulation modulation{{args.scale, p.scale_pitch, p.scale_dtype},
                              {args.shift, p.shift_pitch, p.shift_dtype},
                              p.sample_rows};
  const Shape shape{p.rows, p.width, 1};
  const auto op = ForwardPassOf<false>(p, args, modulation);
  return RunOnRows(op, shape,
                   AccessOf(shape, op.norm, op.x, op.y, modulation.scale, modulation.shift), queue);
}

inline const char* Run(kernel::AdaptiveNormBackward, const NormProblem& p,
                       const NormBackwardArgs& args, Queue& queue) {
  const GradientInputs in = InputsOf(p, args);
  const Array scale{args.scale, p.scale_pitch, p.scale_dtype};
  const char* strategy = "columns";
  if (p.want_dscale || p.want_dshift || p.want_dweight || p.want_dbias) {
    const Bands bands(p, p.rows / p.sample_rows, queue);
    const ModulationGradients op{in,
                                 scale,
                                 {args.dscale, p.width, p.scale_dtype},
                                 {args.dshift, p.width, p.shift_dtype},
                                 bands.dweights,
                                 bands.dbiases};
    const Access access(p.width,
                        {in.x, in.dy, in.norm.weight, in.norm.bias, scale, op.dscale, op.dshift});
    RunStreamed<true>(op, {bands.count, p.sample_rows, p.width}, access, queue);
    bands.AddUp(p, args, queue);
  }
  if (!p.want_dx) return strategy;
  const Shape shape{p.rows, p.width, 1};
  const NormBackwardPass<Modulation> op{in,
                                        kNoArray,
                                        {args.dx, p.width, p.dtype},
                                        kNoArray,
                                        kNoArray,
                                        1.0f / static_cast<float>(p.width),
                                        {scale, kNoArray, p.sample_rows}};
  return RunOnRows(op, shape, AccessOf(shape, in.norm, in.x, in.dy, scale, op.dx), queue);
}

}  // namespace jumar::cuda
