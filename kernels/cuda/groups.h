// Each pass of GroupNorm takes three steps, in either layout: sums over each channel, a warp for
// each group that turns those into coefficients for its channels, and an elementwise sweep.
#pragma once

#include "kernels/cuda/sum.h"
#include "kernels/cuda/swiglu.h"

namespace jumar::cuda {

// This has `fields` floats for each channel of each sample, as [field][sample][channel].
class PerChannel {
 public:
  PerChannel(const GroupNormProblem& p, int fields, Queue& queue)
      : size_(RoundUp(p.samples * p.channels, kPack)),
        channels_(p.channels),
        data_(queue.Workspace(fields * size_)) {}

  JUMAR_DEVICE float& At(int field, int64_t index) const { return data_[field * size_ + index]; }
  JUMAR_DEVICE Array Field(int field) const {
    return {data_ + field * size_, channels_, DType::kFloat32};
  }

  // Returns the value for each element of a piece of `sample`.
  template <bool kChannelsLast, bool kAligned>
  JUMAR_DEVICE Pack For(int field, const Piece<kAligned>& piece, int64_t sample) const {
    if constexpr (kChannelsLast) {
      return Load(Field(field), piece.In(sample));
    } else {
      return Splat(piece.Has(0) ? At(field, piece.run) : 0.0f);
    }
  }

  const float* Data(int field) const { return data_ + field * size_; }

 private:
  int64_t size_;
  int64_t channels_;
  float* data_;
};

// Returns the shape whose lines are the channels.
inline Shape ChannelLines(const GroupNormProblem& p) {
  return p.channels_last ? Shape{p.samples, p.positions, p.channels}
                         : Shape{p.samples * p.channels, p.positions, 1};
}

JUMAR_DEVICE float ParameterAt(const Array& array, int64_t channel, float absent) {
  return array.data ? Load(array, OneElement(channel, true))[0] : absent;
}

// A warp's lanes take a group's channels in turn.
struct Group {
  int64_t index;  // This counts over all the samples.
  int64_t first;  // This is the index of its first channel in a PerChannel.
  int64_t first_parameter;
  int channels;  // It is 0 past the last group.

  template <class Body>
  JUMAR_DEVICE void ForEachChannel(Body body) const {
    for (int k = threadIdx.x % kWarp; k < channels; k += kWarp)
      body(first + k, first_parameter + k);
  }

  // Returns the total of what add(sums, index, channel) adds for each channel.
  template <class Add>
  JUMAR_DEVICE Sums<double, 2> Sum(Add add) const {
    Sums<double, 2> sums;
    ForEachChannel([&](int64_t at, int64_t channel) { add(sums, at, channel); });
    MergeRow(sums, kWarp);
    return sums;
  }

  JUMAR_DEVICE bool Leads() const { return channels > 0 && threadIdx.x % kWarp == 0; }
};

// The sweep's `outer` counts all the groups, `n` those of a sample, and `inner` a group's channels.
template <class Op>
__global__ void __launch_bounds__(kBlock)
    GroupKernel(const __grid_constant__ Op op, const __grid_constant__ Sweep sweep) {
  for (int64_t task = blockIdx.x; task < sweep.tasks; task += gridDim.x) {
    const int64_t index = task * (kBlock / kWarp) + threadIdx.x / kWarp;
    op.Run(Group{index, index * sweep.inner, index % sweep.n * sweep.inner,
                 index < sweep.outer ? static_cast<int>(sweep.inner) : 0});
  }
}

template <class Op>
void RunOnGroups(const Op& op, const GroupNormProblem& p, const Queue& queue) {
  Sweep sweep{};
  sweep.outer = p.samples * p.groups;
  sweep.n = p.groups;
  sweep.inner = p.channels / p.groups;
  sweep.tasks = CeilDiv(sweep.outer, kBlock / kWarp);
  Submit(GroupKernel<Op>, op, sweep, sweep.tasks, kBlock, queue);
}

// A thread takes one pack. The sweep's `outer` counts the runs, `n` is their length, `panels` their
// packs, and `inner` the runs of a sample.
template <class Op, bool kAligned>
__global__ void __launch_bounds__(kBlock)
    PackKernel(const __grid_constant__ Op op, const __grid_constant__ Sweep sweep) {
  for (int64_t task = blockIdx.x; task < sweep.tasks; task += gridDim.x) {
    const int64_t index = task * kBlock + threadIdx.x, run = Quotient(index, sweep.panels);
    if (run >= sweep.outer) return;
    const int64_t first = (index - run * sweep.panels) * kPack;
    const Piece<kAligned> piece{run, first, 1, 4,
                                static_cast<int>(min(sweep.n - first, int64_t{kPack}))};
    if (op.channels_last) {
      op.template Run<true>(piece, Quotient(run, sweep.inner));
    } else {
      op.template Run<false>(piece, 0);
    }
  }
}

template <class Op>
void RunOnPacks(const Op& op, const GroupNormProblem& p, const Access& access, const Queue& queue) {
  Sweep sweep{};
  sweep.n = ChannelLines(p).RunLength();
  sweep.inner = p.channels_last ? p.positions : p.channels;
  sweep.outer = p.samples * sweep.inner;
  sweep.panels = CeilDiv(sweep.n, kPack);
  sweep.tasks = CeilDiv(sweep.outer * sweep.panels, kBlock);
  Submit(access.aligned ? PackKernel<Op, true> : PackKernel<Op, false>, op, sweep, sweep.tasks,
         kBlock, queue);
}

}  // namespace jumar::cuda
