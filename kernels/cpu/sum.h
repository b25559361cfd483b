// This kernel sums over one axis. A long axis is cut into parts of a fixed length whose sums are
// summed again. That bounds the rounding error, and the length alone sets the order of additions.
#pragma once

#include "kernels/cpu/row.h"

namespace jumar::cpu {
namespace {

// Results are gathered here in float32, and rounded to the output type together.
constexpr int64_t kSumPanel = 4096;

template <class T>
JUMAR_INLINE float SumRun(const T* x, int64_t count) {
  Accumulator sum;
  int64_t i = 0;
  // Folding each pack into one register keeps the chain through each accumulator short, and the
  // loads in address order. Adding packs to one another reads memory a quarter slower on Zen 4.
  for (; i + kUnroll * kPackElements <= count; i += kUnroll * kPackElements) {
    Pack<kUnroll> folded;
    JUMAR_EACH(k, kUnroll) {
      const auto pack = Load(x + i + k * kPackElements, Whole<kUnroll>{});
      folded.v[k] = Fold(pack.v);
    }
    sum.Add(folded);
  }
  ForEachPiece(i, count, [&](int64_t j, auto piece) JUMAR_LAMBDA { sum.Add(Load(x + j, piece)); });
  return sum.Total();
}

// Writes the sums y[outer][part]. It needs inner == 1.
template <class T>
void SumRuns(const SumProblem& p, int64_t part_length, const T* x, void* y, Workers workers) {
  const int64_t parts = PartsOf(p.n, part_length);
  ParallelFor(workers, p.outer * parts, [&](int64_t begin, int64_t end, int) {
    int64_t from = begin % parts * part_length;
    const T* run = x + begin / parts * p.n + from;
    for (int64_t first = begin; first < end; first += kSumPanel) {
      const int64_t count = Smaller(kSumPanel, end - first);
      alignas(64) float sums[kSumPanel];
      for (int64_t k = 0; k < count; ++k) {
        const int64_t length = Smaller(part_length, p.n - from);
        sums[k] = SumRun(run, length);
        run += length;
        from = from + length == p.n ? 0 : from + length;
      }
      StoreAs(p.out_dtype, y, first, sums, count);
    }
  });
}

template <class T>
void AddRows(const T* x, int64_t rows, int64_t pitch, int64_t width, float* sums) {
  int64_t row = 0;
  for (; row + 4 <= rows; row += 4, x += 4 * pitch) {
    ForEachPiece(0, width, [&](int64_t i, auto piece) JUMAR_LAMBDA {
      const auto at = [&](int k) JUMAR_LAMBDA { return Load(x + k * pitch + i, piece); };
      Store(sums + i, ((at(0) + at(1)) + (at(2) + at(3))) + Load(sums + i, piece), piece);
    });
  }
  for (; row < rows; ++row, x += pitch) {
    ForEachPiece(0, width, [&](int64_t i, auto piece) JUMAR_LAMBDA {
      Store(sums + i, Load(x + i, piece) + Load(sums + i, piece), piece);
    });
  }
}

// Writes the sums y[outer][part][inner].
template <class T>
void SumColumns(const SumProblem& p, int64_t part_length, const T* x, void* y, Workers workers) {
  const int64_t parts = PartsOf(p.n, part_length);
  const int64_t bands = p.outer * parts;
  const int64_t wanted = Larger(PartsOf(p.inner, kSumPanel), PartsOf(workers.count, bands));
  const int64_t panel = PartsOf(p.inner, wanted * kPackElements) * kPackElements;
  const int64_t panels = PartsOf(p.inner, panel);
  ParallelFor(workers, bands * panels, [&](int64_t begin, int64_t end, int) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t band = task / panels, column = task % panels * panel;
      const int64_t from = band % parts * part_length;
      const int64_t width = Smaller(panel, p.inner - column);
      alignas(64) float sums[kSumPanel];
      __builtin_memset(sums, 0, width * sizeof(float));
      AddRows(x + (band / parts * p.n + from) * p.inner + column, Smaller(part_length, p.n - from),
              p.inner, width, sums);
      StoreAs(p.out_dtype, y, band * p.inner + column, sums, width);
    }
  });
}

inline const char* Run(kernel::Sum, const SumProblem& p, const SumArgs& args, int threads) {
  const bool by_rows = p.inner == 1;
  const int64_t part_length = by_rows ? 128 * kPackElements : 64;
  const int64_t parts = PartsOf(p.n, part_length);
  const Scratch partials(parts > 1 ? p.outer * parts * p.inner : 0);
  SumProblem step = p;
  if (parts > 1) step.out_dtype = DType::kFloat32;
  WithStorage(p.dtype, [&](auto type) {
    using T = decltype(type);
    (by_rows ? SumRuns<T> : SumColumns<T>)(step, part_length, static_cast<const T*>(args.x),
                                           parts > 1 ? partials.data : args.y,
                                           WorkersFor(p.outer * p.n * p.inner, threads));
  });
  if (parts > 1) {
    Run(kernel::Sum{}, {p.outer, parts, p.inner, DType::kFloat32, p.out_dtype},
        {partials.data, args.y}, threads);
  }
  return by_rows ? "rows" : "columns";
}

}  // namespace
}  // namespace jumar::cpu
