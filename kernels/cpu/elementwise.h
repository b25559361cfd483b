// This file drives the elementwise kernels. Each of them defines
//
//   template <class Variant, int N> void Apply(kernel::Name, Variant, Pack<N> (&v)[kInputs])
//
// which finds the inputs in `v`, and leaves the outputs in the last places of `v`.
#pragma once

#include <utility>

#include "kernels/cpu/writer.h"

namespace jumar::cpu {
namespace {

// A formula is compiled once for each of these.
template <class T, int kChosen>
struct ElementwiseVariant {
  static constexpr bool kSixteenBit = kIsSixteenBit<T>;
  static constexpr int kChoice = kChosen;
};

template <class Kernel, class T, int kChoice, std::size_t... kOutput>
void ApplyToRows(const ElementwiseProblem& p, const ElementwiseArgs& args, int threads,
                 std::index_sequence<kOutput...>) {
  constexpr int kInputs = Kernel::kInputs, kOutputs = Kernel::kOutputs;
  constexpr int kCost = 8;  // A formula with one exponential takes about this many units of work.
  const int64_t elements = p.rows * p.columns;
  const Workers workers = WorkersFor(elements * kCost, threads);
  ParallelFor(workers, PartsOf(elements, kBlock), [&](int64_t first_block, int64_t end_block, int) {
    const Writer<T> out[] = {{args.outputs[kOutput], p.dtype, p.rows, p.columns, workers}...};
    const int64_t begin = first_block * kBlock, end = Smaller(end_block * kBlock, elements);
    for (int64_t row = begin / p.columns; row * p.columns < end; ++row) {
      const T* in[kInputs];
      JUMAR_EACH(k, kInputs) in[k] = static_cast<const T*>(args.inputs[k]) + row * p.pitches[k];
      const int64_t start = row * p.columns;
      out[0].Write(row, Larger(begin - start, 0), Smaller(end - start, p.columns),
                   [&](int64_t i, auto piece) JUMAR_LAMBDA {
                     decltype(Zeros(piece)) v[kInputs];
                     JUMAR_EACH(k, kInputs) {
                       Prefetch(in[k] + (i + kBlock), piece);
                       v[k] = Load(in[k] + i, piece);
                     }
                     Apply(Kernel{}, ElementwiseVariant<T, kChoice>{}, v);
                     JUMAR_EACH(k, kOutputs - 1) {
                       out[k + 1].WritePiece(row, i, v[kInputs - kOutputs + k + 1], piece);
                     }
                     return v[kInputs - kOutputs];
                   });
    }
  });
}

template <class Kernel, int kChoice = 0>
const char* Run([[maybe_unused]] Kernel kernel, const ElementwiseProblem& p,
                const ElementwiseArgs& args, int threads) {
  if constexpr (kChoice + 1 < Kernel::kChoices) {
    if (p.choice > kChoice) return Run<Kernel, kChoice + 1>(kernel, p, args, threads);
  }
  WithStorage(p.dtype, [&](auto type) {
    ApplyToRows<Kernel, InAnyOrder<decltype(type)>, kChoice>(
        p, args, threads, std::make_index_sequence<Kernel::kOutputs>());
  });
  return "elementwise";
}

}  // namespace
}  // namespace jumar::cpu
