// GroupNorm reads a task once for its groups' moments, and again for the result.
#pragma once

#include "kernels/cpu/groups.h"
#include "kernels/cpu/swiglu.h"

namespace jumar::cpu {
namespace {

template <class T, bool kChannelsLast>
struct ForwardGroups {
  // These are a task's arrays. The last ones hold a Refinement for each group.
  enum : int { kScale, kPivot, kSums, kSquares, kMean, kGain, kBias, kRefinements };
  static constexpr int kArrays = kRefinements + sizeof(Refinement) / sizeof(float);

  const GroupTasks& tasks;
  GroupNormArgs args;
  // The reads that come next are this many elements on.
  int64_t ahead = kChannelsLast ? Larger(kStripRows * tasks.channels, kBlock) : kBlock;

  void Measure(const GroupTask& task) const {
    const Pointer<T> x = PointerTo<T>(args.x, tasks.p.dtype), next = x + ahead;
    tasks.SumChannels<kChannelsLast>(task, kSums, kSquares, [=](auto at) JUMAR_LAMBDA {
      return [=, scale = at(kScale), pivot = at(kPivot)](int64_t i, auto piece, auto add)
                 JUMAR_LAMBDA {
                   Prefetch(next + i, piece);
                   const auto value = Fma(Load(x + i, piece), scale, -pivot);
                   add(value, value);
                 };
    });
  }

  Sums MomentsOf(const GroupTask& task, int64_t group) const {
    const int64_t first = group * tasks.group_channels;
    return AddBlocks(tasks.group_channels, [&](int64_t k) {
      return Sums{task.Array(kSums)[first + k], task.Array(kSquares)[first + k]};
    });
  }

  // All the task's groups are measured together, until none asks for another frame.
  void Prepare(const GroupTask& task) const {
    const GroupNormProblem& p = tasks.p;
    Refinement* const refinements = reinterpret_cast<Refinement*>(task.Array(kRefinements));
    const auto for_each_channel = [&](int64_t group, auto body) {
      for (int64_t k = 0; k < tasks.group_channels; ++k) body(group * tasks.group_channels + k);
    };
    for (int64_t group = 0; group < task.groups; ++group) refinements[group] = {};
    for (bool moved = true; moved;) {
      for (int64_t group = 0; group < task.groups; ++group) {
        for_each_channel(group, [&, frame = refinements[group].frame](int64_t channel) {
          task.Array(kScale)[channel] = frame.scale;
          task.Array(kPivot)[channel] = frame.pivot;
        });
      }
      Measure(task);
      moved = false;
      for (int64_t group = 0; group < task.groups; ++group) {
        moved |= refinements[group].Moves(MomentsOf(task, group), tasks.GroupSize());
      }
    }
    const int64_t first = task.first_group * tasks.group_channels;
    for (int64_t group = 0; group < task.groups; ++group) {
      const RowStats stats =
          refinements[group].Stats(MomentsOf(task, group), tasks.GroupSize(), p.eps);
      for_each_channel(group, [&](int64_t channel) {
        const float weight = tasks.Weights()[first + channel];
        task.Array(kMean)[channel] = stats.mean;
        task.Array(kGain)[channel] = stats.rstd * weight;
        task.Array(kBias)[channel] = stats.offset * weight + tasks.Biases()[first + channel];
      });
      if (!args.stats) continue;
      const int64_t index = task.sample * p.groups + task.first_group + group;
      args.stats[index] = stats.mean;
      args.stats[p.samples * p.groups + index] = stats.rstd;
    }
  }

  void operator()(const GroupTask& task) const {
    Prepare(task);
    // A task that the cache holds is read from there, so the next one is fetched meanwhile.
    const int64_t size = tasks.channels * tasks.p.positions;
    const Pointer<T> x = PointerTo<T>(args.x, tasks.p.dtype);
    const Pointer<T> next = x + (size <= kCachedTask ? size : ahead);
    const bool silu = tasks.p.silu;
    tasks.Write<T, kChannelsLast>(task, args.out, tasks.p.out_dtype, [=](auto at) JUMAR_LAMBDA {
      return [=, mean = at(kMean), gain = at(kGain), bias = at(kBias)](int64_t i, auto piece)
                 JUMAR_LAMBDA {
                   Prefetch(next + i, piece);
                   auto y = Fma(Load(x + i, piece) - mean, gain, bias);
                   if (silu) y = Silu<kIsSixteenBit<T>>::Value(y);
                   return y;
                 };
    });
  }
};

inline const char* Run(kernel::GroupNorm, const GroupNormProblem& p, const GroupNormArgs& args,
                       int threads) {
  const GroupTasks tasks(p, args, p.silu ? 8 : 3, threads);
  return WithGroupTypes(p, [&](auto type, auto channels_last) {
    using Pass = ForwardGroups<decltype(type), decltype(channels_last)::value>;
    return tasks.ForEach(Pass::kArrays, Pass{tasks, args});
  });
}

}  // namespace
}  // namespace jumar::cpu
