// Elementwise drives the elementwise kernels. Each of them defines
//
//   void Apply(kernel::Name, int choice, Pack (&v)[kInputs])
//
// which finds the inputs in `v`, and leaves the outputs in the last places of `v`.
#pragma once

#include <utility>

#include "kernels/cuda/launch.h"

namespace jumar::cuda {

template <class Tag>
struct Elementwise {
  static constexpr int kInputs = Tag::kInputs, kOutputs = Tag::kOutputs;
  static constexpr int kPacks = kInputs == 1 ? 4 : 2;
  static constexpr bool kWritesLines = true;
  Array arrays[kInputs + kOutputs];  // The outputs follow the inputs.
  int choice;

  template <class T>
  struct Inputs {
    T items[kInputs];
  };

  template <class Lines>
  JUMAR_DEVICE void Run(Lines& lines) const {
    using Place = typename Lines::Place;
    const auto fetch = [this](const Place& place) {
      Inputs<Bits> bits;
      JUMAR_EACH(k, kInputs) bits.items[k] = Fetch(arrays[k], place);
      return bits;
    };
    const auto widen = [this](const Place&, const Inputs<Bits>& bits) {
      Inputs<Pack> packs;
      JUMAR_EACH(k, kInputs) packs.items[k] = Widen(bits.items[k], arrays[k].dtype);
      return packs;
    };
    while (lines.Next()) {
      auto values = lines.Open(fetch, widen);
      lines.ForEach(values, [&](const Place& place, Inputs<Pack>& v) {
        Apply(Tag{}, choice, v.items);
        JUMAR_EACH(k, kOutputs) Store(arrays[kInputs + k], place, v.items[kInputs - kOutputs + k]);
      });
    }
  }

  template <std::size_t... kIndex>
  Access AccessTo(int64_t columns, std::index_sequence<kIndex...>) const {
    return Access(columns, {arrays[kIndex]...});
  }
};

template <class Tag>
const char* Run(Tag, const ElementwiseProblem& p, const ElementwiseArgs& args, Queue& queue) {
  using Op = Elementwise<Tag>;
  Op op{{}, p.choice};
  Array* array = op.arrays;
  for (int k = 0; k < Op::kInputs; ++k) *array++ = {args.inputs[k], p.pitches[k], p.dtype};
  for (int k = 0; k < Op::kOutputs; ++k) *array++ = {args.outputs[k], p.columns, p.dtype};
  const Access access =
      op.AccessTo(p.columns, std::make_index_sequence<Op::kInputs + Op::kOutputs>());
  const Sweep sweep = WholeLines({p.rows, p.columns, 1}, access, kBlock);
  SubmitStreamed<false>(op, InParts(sweep, Op::kPacks * kBlock * kPack), access, queue);
  return access.aligned ? "elementwise" : "elementwise/unaligned";
}

}  // namespace jumar::cuda
