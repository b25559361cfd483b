// This computes GroupNorm's gradients, in the three steps of groups.h. With n the normalised input
// and g the gradient before the activation:
//
//   dx = rstd (g w - mean(g w) - n mean(g w n))
#pragma once

#include "kernels/cuda/groups.h"

namespace jumar::cuda {

struct GroupGradientInputs {
  // The sums of g and of g n are each sample's share of dbias and of dweight.
  enum : int { kMean, kRstd, kWeight, kBias, kSums, kProducts, kPlainMean, kWeightedMean, kFields };

  Array x, dy;
  PerChannel fields;
  bool silu;

  // Turns x and dy into n and g.
  template <bool kChannelsLast, bool kAligned>
  JUMAR_DEVICE void ToTerms(Two<Pack>& v, const Piece<kAligned>& piece, int64_t sample) const {
    const auto field = [&](int index) { return fields.For<kChannelsLast>(index, piece, sample); };
    const Pack mean = field(kMean), rstd = field(kRstd);
    JUMAR_EACH(k, kPack) v.first[k] = piece.Has(k) ? (v.first[k] - mean[k]) * rstd[k] : 0.0f;
    if (!silu) return;
    const Pack weight = field(kWeight), bias = field(kBias);
    JUMAR_EACH(k, kPack) v.second[k] *= SiluOf(fmaf(v.first[k], weight[k], bias[k])).slope;
  }
};

// This runs twice: before the sums, to give each channel its statistics and its parameters, and
// after them, for the two means.
struct GroupCoefficients {
  using In = GroupGradientInputs;
  PerChannel fields;
  Array weight, bias;
  const float* stats;
  int64_t groups;  // This counts over all the samples.
  double inverse_size;
  bool has_sums;

  JUMAR_DEVICE void Run(const Group& group) const {
    if (!has_sums) {
      return group.ForEachChannel([&](int64_t at, int64_t channel) {
        fields.At(In::kMean, at) = stats[group.index];
        fields.At(In::kRstd, at) = stats[groups + group.index];
        fields.At(In::kWeight, at) = ParameterAt(weight, channel, 1.0f);
        fields.At(In::kBias, at) = ParameterAt(bias, channel, 0.0f);
      });
    }
    const Sums<double, 2> sums = group.Sum([&](Sums<double, 2>& total, int64_t at, int64_t) {
      total.AddProduct(0, fields.At(In::kWeight, at), fields.At(In::kSums, at));
      total.AddProduct(1, fields.At(In::kWeight, at), fields.At(In::kProducts, at));
    });
    group.ForEachChannel([&](int64_t at, int64_t) {
      fields.At(In::kPlainMean, at) = static_cast<float>(sums.terms[0] * inverse_size);
      fields.At(In::kWeightedMean, at) = static_cast<float>(sums.terms[1] * inverse_size);
    });
  }
};

struct ChannelGradients {
  static constexpr int kPacks = 2, kMostLanes = 512;
  static constexpr bool kWritesLines = false;
  GroupGradientInputs in;

  template <class Lines>
  JUMAR_DEVICE void Run(Lines& lines) const {
    while (lines.Next()) {
      auto values = OpenTwo(lines, in.x, in.dy);
      PerLine<Sums<typename Lines::Real, 2>, Lines::kColumns> sums;
      const auto add = [&](const typename Lines::Place& place, Two<Pack>& v) {
        in.ToTerms<Lines::kColumns>(v, place, place.outer);
        JUMAR_EACH(k, kPack) sums[k].AddMoments(place.Has(k) ? v.second[k] : 0.0f, v.first[k]);
      };
      if (!lines.Reduce(values, sums, add)) continue;
      JUMAR_EACH(term, 2) {
        lines.Save(in.fields.Field(GroupGradientInputs::kSums + term),
                   [&](int k) { return static_cast<float>(sums[k].terms[term]); });
      }
    }
  }
};

struct GroupInputGradient {
  using In = GroupGradientInputs;
  In in;
  Array dx;
  bool channels_last;

  template <bool kChannelsLast, bool kAligned>
  JUMAR_DEVICE void Run(const Piece<kAligned>& piece, int64_t sample) const {
    const auto field = [&](int index) {
      return in.fields.For<kChannelsLast>(index, piece, sample);
    };
    Two<Pack> v{Load(in.x, piece), Load(in.dy, piece)};
    in.ToTerms<kChannelsLast>(v, piece, sample);
    const Pack rstd = field(In::kRstd), weight = field(In::kWeight);
    const Pack plain = field(In::kPlainMean), weighted = field(In::kWeightedMean);
    JUMAR_EACH(k, kPack) {
      v.first[k] =
          rstd[k] * fmaf(-v.first[k], weighted[k], fmaf(v.second[k], weight[k], -plain[k]));
    }
    Store(dx, piece, v.first);
  }
};

inline const char* Run(kernel::GroupNormBackward, const GroupNormProblem& p,
                       const GroupNormArgs& args, Queue& queue) {
  using In = GroupGradientInputs;
  const Shape shape = ChannelLines(p);
  const int64_t run = shape.RunLength();
  const In in{{args.x, run, p.dtype}, {args.dy, run, p.out_dtype}, {p, In::kFields, queue}, p.silu};
  const Array dx{args.out, run, p.dtype};
  const Access access(run, {in.x, in.dy, dx});
  GroupCoefficients coefficients{
      in.fields,
      {args.weight, 0, p.weight_dtype},
      {args.bias, 0, p.bias_dtype},
      args.stats,
      p.samples * p.groups,
      static_cast<double>(p.groups) / static_cast<double>(p.channels * p.positions),
      false};
  RunOnGroups(coefficients, p, queue);
  const char* const strategy = RunOnLines(ChannelGradients{in}, shape, access, queue);
  if (args.out) {
    coefficients.has_sums = true;
    RunOnGroups(coefficients, p, queue);
    RunOnPacks(GroupInputGradient{in, dx, p.channels_last}, p, access, queue);
  }
  const auto add_up = [&](int field, void* total, DType dtype) {
    if (!total) return;
    Run(kernel::Sum{}, {1, p.samples, p.channels, DType::kFloat32, dtype},
        {in.fields.Data(field), total}, queue);
  };
  add_up(In::kProducts, args.dweight, p.weight_dtype);
  add_up(In::kSums, args.dbias, p.bias_dtype);
  return strategy;
}

}  // namespace jumar::cuda
