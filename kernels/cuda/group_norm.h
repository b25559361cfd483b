// This computes GroupNorm in the three steps of groups.h.
#pragma once

#include "kernels/cuda/groups.h"

namespace jumar::cuda {

// A channel's mean is kMean + kLow. Its group's coefficients then take the place of its moments.
struct GroupFields {
  enum : int { kMean, kLow, kDeviation, kCount, kGain = kLow, kBias = kDeviation };
};

// The moments are taken in float64 about each channel's first element, as a long line's are.
struct ChannelMoments {
  using F = GroupFields;
  static constexpr int kPacks = 2, kMostLanes = 512;
  static constexpr bool kWritesLines = false;
  Array x;
  PerChannel fields;
  double inverse_positions;

  template <class Lines>
  JUMAR_DEVICE void Run(Lines& lines) const {
    while (lines.Next()) {
      auto values = OpenOne(lines, x);
      const Pack pivots = Load(x, lines.Leading());
      const auto pivot = [&](int k) { return pivots[Lines::kColumns ? k : 0]; };
      PerLine<Sums<double, 2>, Lines::kColumns> sums;
      const auto add = [&](const typename Lines::Place& place, const Pack& v) {
        JUMAR_EACH(k, kPack) {
          const double deviation = double{place.Has(k) ? v[k] : pivot(k)} - pivot(k);
          sums[k].AddMoments(deviation, deviation);
        }
      };
      if (!lines.Reduce(values, sums, add)) continue;
      const auto shift = [&](int k) { return sums[k].terms[0] * inverse_positions; };
      const auto mean = [&](int k) { return static_cast<float>(pivot(k) + shift(k)); };
      lines.Save(fields.Field(F::kMean), mean);
      lines.Save(fields.Field(F::kLow),
                 [&](int k) { return static_cast<float>(pivot(k) + shift(k) - mean(k)); });
      lines.Save(fields.Field(F::kDeviation), [&](int k) {
        const double variance = sums[k].terms[1] * inverse_positions - shift(k) * shift(k);
        return static_cast<float>(variance <= 0 ? 0 : variance * rsqrt(variance));
      });
    }
  }
};

struct GroupMoments {
  using F = GroupFields;
  PerChannel fields;
  Array weight, bias;
  float* stats;
  int64_t groups;  // This counts over all the samples.
  double inverse_channels;
  float eps;

  JUMAR_DEVICE void Run(const Group& group) const {
    const double pivot = group.channels > 0 ? fields.At(F::kMean, group.first) : 0.0f;
    const Sums<double, 2> sums = group.Sum([&](Sums<double, 2>& total, int64_t at, int64_t) {
      const double distance = fields.At(F::kMean, at) - pivot + fields.At(F::kLow, at);
      total.AddMoments(distance, distance);
      total.AddProduct(1, fields.At(F::kDeviation, at), fields.At(F::kDeviation, at));
    });
    const double shift = sums.terms[0] * inverse_channels, mean = pivot + shift;
    const double variance = sums.terms[1] * inverse_channels - shift * shift;
    const double rstd = rsqrt((variance < 0 ? 0 : variance) + eps);
    const float rounded = static_cast<float>(mean);
    group.ForEachChannel([&](int64_t at, int64_t channel) {
      const double gain = rstd * ParameterAt(weight, channel, 1.0f);
      fields.At(F::kMean, at) = rounded;
      fields.At(F::kGain, at) = static_cast<float>(gain);
      fields.At(F::kBias, at) =
          static_cast<float>((rounded - mean) * gain + ParameterAt(bias, channel, 0.0f));
    });
    if (!stats || !group.Leads()) return;
    stats[group.index] = rounded;
    stats[groups + group.index] = static_cast<float>(rstd);
  }
};

struct GroupResult {
  using F = GroupFields;
  Array x, y;
  PerChannel fields;
  bool channels_last;
  bool silu;

  template <bool kChannelsLast, bool kAligned>
  JUMAR_DEVICE void Run(const Piece<kAligned>& piece, int64_t sample) const {
    const auto field = [&](int index) { return fields.For<kChannelsLast>(index, piece, sample); };
    const Pack mean = field(F::kMean), gain = field(F::kGain), bias = field(F::kBias);
    Pack v = Load(x, piece);
    JUMAR_EACH(k, kPack) v[k] = fmaf(v[k] - mean[k], gain[k], bias[k]);
    if (silu) JUMAR_EACH(k, kPack) v[k] = SiluOf(v[k]).value;
    Store(y, piece, v);
  }
};

inline const char* Run(kernel::GroupNorm, const GroupNormProblem& p, const GroupNormArgs& args,
                       Queue& queue) {
  const Shape shape = ChannelLines(p);
  const Array x{args.x, shape.RunLength(), p.dtype}, y{args.out, shape.RunLength(), p.out_dtype};
  const Access access(shape.RunLength(), {x, y});
  const PerChannel fields(p, GroupFields::kCount, queue);
  const char* const strategy = RunOnLines(
      ChannelMoments{x, fields, 1.0 / static_cast<double>(p.positions)}, shape, access, queue);
  RunOnGroups(GroupMoments{fields,
                           {args.weight, 0, p.weight_dtype},
                           {args.bias, 0, p.bias_dtype},
                           args.stats,
                           p.samples * p.groups,
                           static_cast<double>(p.groups) / static_cast<double>(p.channels),
                           p.eps},
              p, queue);
  RunOnPacks(GroupResult{x, y, fields, p.channels_last, p.silu}, p, access, queue);
  return strategy;
}

}  // namespace jumar::cuda
