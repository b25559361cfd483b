// This computes GroupNorm's gradients. With n the normalised input and g the gradient before the
// activation, the first pass sums g and g n over each channel. Those give dbias and dweight, and
// the two means in
//
//   dx = rstd (g w - mean(g w) - n mean(g w n))
#pragma once

#include "kernels/cpu/groups.h"
#include "kernels/cpu/swiglu.h"

namespace jumar::cpu {
namespace {

template <class T, bool kChannelsLast>
struct BackwardGroups {
  enum : int { kMean, kRstd, kWeight, kBias, kSums, kProducts, kArrays };

  const GroupTasks& tasks;
  GroupNormArgs args;
  // These are [sample][channel].
  float* dweights;
  float* dbiases;
  // The reads that come next are this many elements on.
  int64_t ahead = kChannelsLast ? Larger(kStripRows * tasks.channels, kBlock) : kBlock;

  // Gives the function (index, piece, use) that calls use(g, n).
  JUMAR_INLINE auto Terms(int64_t distance) const {
    const Pointer<T> x = PointerTo<T>(args.x, tasks.p.dtype), next_x = x + distance;
    const Pointer<T> dy = PointerTo<T>(args.dy, tasks.p.out_dtype), next_dy = dy + distance;
    return [=, silu = tasks.p.silu](auto at) JUMAR_LAMBDA {
      return [=, mean = at(kMean), rstd = at(kRstd), weight = at(kWeight), bias = at(kBias)](
                 int64_t i, auto piece, auto use) JUMAR_LAMBDA {
        Prefetch(next_x + i, piece);
        Prefetch(next_dy + i, piece);
        const auto n = (Load(x + i, piece) - mean) * rstd;
        auto g = Load(dy + i, piece);
        if (silu) {
          auto slope = Fma(n, weight, bias);
          Silu<false>::ValueAndSlope(slope);
          g = g * slope;
        }
        return use(g, n);
      };
    };
  }

  void operator()(const GroupTask& task) const {
    const GroupNormProblem& p = tasks.p;
    const int64_t count = tasks.group_channels, first = task.first_group * count;
    for (int64_t group = 0; group < task.groups; ++group) {
      const float* stats = args.stats + (task.sample * p.groups + task.first_group + group);
      for (int64_t channel = group * count; channel < (group + 1) * count; ++channel) {
        task.Array(kMean)[channel] = stats[0];
        task.Array(kRstd)[channel] = stats[p.samples * p.groups];
        task.Array(kWeight)[channel] = tasks.Weights()[first + channel];
        task.Array(kBias)[channel] = tasks.Biases()[first + channel];
      }
    }
    tasks.SumChannels<kChannelsLast>(task, kSums, kProducts, Terms(ahead));
    float *const sums = task.Array(kSums), *const products = task.Array(kProducts);
    const int64_t place = task.sample * p.channels + first;
    __builtin_memcpy(dweights + place, products, tasks.channels * sizeof(float));
    __builtin_memcpy(dbiases + place, sums, tasks.channels * sizeof(float));
    if (!args.out) return;

    // The sums give way to minus their group's means.
    for (int64_t begin = 0; begin < tasks.channels; begin += count) {
      double plain = 0, weighted = 0;
      for (int64_t channel = begin; channel < begin + count; ++channel) {
        const double weight = task.Array(kWeight)[channel];
        plain -= weight * sums[channel];
        weighted -= weight * products[channel];
      }
      plain /= static_cast<double>(tasks.GroupSize());
      weighted /= static_cast<double>(tasks.GroupSize());
      for (int64_t channel = begin; channel < begin + count; ++channel) {
        sums[channel] = static_cast<float>(plain);
        products[channel] = static_cast<float>(weighted);
      }
    }
    const int64_t size = tasks.channels * p.positions;
    const auto terms = Terms(size <= kCachedTask / 2 ? size : ahead);
    tasks.Write<T, kChannelsLast>(task, args.out, p.dtype, [=](auto at) JUMAR_LAMBDA {
      return [terms_at = terms(at), rstd = at(kRstd), weight = at(kWeight), plain = at(kSums),
              weighted = at(kProducts)](int64_t i, auto piece) JUMAR_LAMBDA {
        return terms_at(i, piece, [&](const auto& g, const auto& n) JUMAR_LAMBDA {
          return Fma(n, weighted, Fma(g, weight, plain)) * rstd;
        });
      };
    });
  }
};

inline const char* Run(kernel::GroupNormBackward, const GroupNormProblem& p,
                       const GroupNormArgs& args, int threads) {
  const GroupTasks tasks(p, args, p.silu ? 18 : 5, threads);
  const Scratch dweights(p.samples * p.channels), dbiases(p.samples * p.channels);
  const char* const strategy = WithGroupTypes(p, [&](auto type, auto channels_last) {
    using Pass = BackwardGroups<decltype(type), decltype(channels_last)::value>;
    return tasks.ForEach(Pass::kArrays, Pass{tasks, args, dweights.data, dbiases.data});
  });
  const auto add_up = [&](const float* partials, DType dtype, void* total) {
    if (!total) return;
    Run(kernel::Sum{}, {1, p.samples, p.channels, DType::kFloat32, dtype}, {partials, total},
        threads);
  };
  add_up(dweights.data, p.weight_dtype, args.dweight);
  add_up(dbiases.data, p.bias_dtype, args.dbias);
  return strategy;
}

}  // namespace
}  // namespace jumar::cpu
