// This computes the rotary embedding. Its gradient is the same rotation, transposed.
#pragma once

#include "kernels/cuda/launch.h"

namespace jumar::cuda {

// A vector has three stretches: the two halves that turn, and the rest. With interleaved pairs the
// first has all that turns, and the second is empty. A thread writes one pack of one stretch.
struct Rotary {
  RotaryProblem p;
  Array x, cos, sin, y;
  int first_end;
  int first_packs, turned_packs, packs;  // These count from the start of the vector.

  template <bool kAligned>
  JUMAR_DEVICE void Turn(int64_t row, int64_t vector, int pack) const {
    const int64_t batch = row / p.sizes[1], in_batch = row - batch * p.sizes[1];
    const auto offset = [&](const int64_t* strides) {
      return batch * strides[0] + in_batch * strides[1] + vector * strides[2];
    };
    const bool is_first = pack < first_packs, turns = pack < turned_packs;
    const int column = is_first ? pack * kPack
                       : turns  ? first_end + (pack - first_packs) * kPack
                                : p.turned + (pack - turned_packs) * kPack;
    const int left = (is_first ? first_end : turns ? p.turned : p.width) - column;
    const auto at = [=](int64_t start) { return Piece<kAligned>{0, start + column, 1, 4, left}; };
    const int64_t in = offset(p.x_strides), angles = offset(p.table_strides);
    Pack v = Load(x, at(in));
    if (turns) {
      const int to_partner = p.interleaved ? 0 : is_first ? first_end : -first_end;
      const Pack c = Load(cos, at(angles)), partner = Load(x, at(in + to_partner));
      const Pack s = Load(sin, at(angles + (p.backward ? to_partner : 0)));
      JUMAR_EACH(k, kPack) {
        const float turn =
            p.interleaved ? partner[k ^ 1] * (p.backward ? s[k ^ 1] : s[k]) : partner[k] * s[k];
        const bool leads = p.interleaved ? k % 2 == 0 : is_first;
        v[k] = fmaf(v[k], c[k], leads == p.backward ? turn : -turn);
      }
    }
    Store(y, at((row * p.sizes[2] + vector) * p.width), v);
  }
};

template <bool kAligned>
__global__ void __launch_bounds__(kBlock)
    RotaryKernel(const __grid_constant__ Rotary op, const __grid_constant__ Sweep sweep) {
  for (int64_t task = blockIdx.x; task < sweep.tasks; task += gridDim.x) {
    const int64_t index = task * kBlock + threadIdx.x, vector = index / op.packs;
    const int64_t row = vector / op.p.sizes[2];
    if (vector >= sweep.outer) return;
    op.Turn<kAligned>(row, vector - row * op.p.sizes[2],
                      static_cast<int>(index - vector * op.packs));
  }
}

inline const char* Turn(const RotaryProblem& p, const RotaryArgs& args, Queue& queue) {
  const auto packs_of = [](int count) { return static_cast<int>(CeilDiv(count, kPack)); };
  const int first_end = p.interleaved ? p.turned : p.turned / 2;
  const int turned_packs = packs_of(first_end) + packs_of(p.turned - first_end);
  const Rotary op{p,
                  {args.x, 0, p.dtype},
                  {args.cos, 0, p.table_dtype},
                  {args.sin, 0, p.table_dtype},
                  {args.y, 0, p.dtype},
                  first_end,
                  packs_of(first_end),
                  turned_packs,
                  turned_packs + packs_of(p.width - p.turned)};
  const int64_t every_step = first_end | p.width | p.x_strides[0] | p.x_strides[1] | p.x_strides[2];
  const bool aligned = Access(every_step, {op.x, op.cos, op.sin, op.y}).aligned;
  Sweep sweep{};
  sweep.outer = p.sizes[0] * p.sizes[1] * p.sizes[2];
  sweep.tasks = CeilDiv(sweep.outer * op.packs, kBlock);
  Submit(aligned ? RotaryKernel<true> : RotaryKernel<false>, op, sweep, sweep.tasks, kBlock, queue);
  static const char* const kNames[2][2] = {{"halves/unaligned", "halves"},
                                           {"neighbours/unaligned", "neighbours"}};
  return kNames[p.interleaved][aligned];
}

inline const char* Run(kernel::Rotary, const RotaryProblem& p, const RotaryArgs& args,
                       Queue& queue) {
  return Turn(p, args, queue);
}

inline const char* Run(kernel::RotaryBackward, const RotaryProblem& p, const RotaryArgs& args,
                       Queue& queue) {
  return Turn(p, args, queue);
}

}  // namespace jumar::cuda
