// These are the backward norms along rows. With n the normalised input and g the gradient before
// the activation:
//
//   dbias = sum of g over the rows,  dweight = sum of g n over the rows,
//   dx = rstd (g w - mean(g w) - n mean(g w n)) + dsum
//
// Only a centred norm has a bias, and the first mean. n and the activation's input are recomputed
// from x and the statistics.
#pragma once

#include "kernels/cpu/norm.h"
#include "kernels/cpu/norm_columns.h"

namespace jumar::cpu {
namespace {

// Returns the height of the bands of rows that each sum their own parameter gradients. It depends
// on the shape alone, so the thread count does not change the result.
inline int64_t BandRows(const NormProblem& p) {
  return Larger(32, PartsOf(p.rows, Larger(32, Smaller(256, (1 << 17) / p.width))));
}

template <class T, class W, bool kCentred, class Act, bool kBiased = kCentred>
struct BackwardNorm {
  static constexpr bool kHasActivation = !std::is_same_v<Act, Identity>;
  static constexpr int kCost = 5 + Act::kCost;

  NormProblem p;
  NormBackwardArgs args;
  Parameters<W> parameters;

  struct Row {
    Pointer<T> x;
    Pointer<T> dy;
    float mean;
    float rstd;
    Parameters<W> affine;

    template <class Piece>
    JUMAR_INLINE auto Normalised(int64_t i, Piece piece) const {
      const auto value = Load(x + i, piece);
      return FillPastEnd((kCentred ? value - mean : value) * rstd, piece);
    }

    template <class Values, class Piece>
    JUMAR_INLINE Values Gradient(int64_t i, const Values& normalised, Piece piece) const {
      if constexpr (kHasActivation) {
        const Values v = Fma(normalised, affine.Weight(i, piece), affine.Bias(i, piece));
        return Act::Slope(v) * Load(dy + i, piece);
      } else {
        return Load(dy + i, piece);
      }
    }
  };

  JUMAR_INLINE Row RowAt(int64_t row) const {
    return {PointerTo<T>(args.x, p.dtype) + row * p.x_pitch,
            PointerTo<T>(args.dy, p.out_dtype) + row * p.dy_pitch, args.stats[row],
            args.stats[p.rows + row], parameters};
  }

  // Returns the sums of g w and g w n over columns [begin, end). It also adds to `dweight` and
  // `dbias`, and saves g w in `saved`. These three start at column `begin`, and may be null.
  JUMAR_INLINE Sums SumBlock(const Row row, int64_t begin, int64_t end, float* dweight,
                             float* dbias, float* saved) const {
    Accumulator plain, weighted;
    ForEachPiece(begin, end, [&](int64_t i, auto piece) JUMAR_LAMBDA {
      const auto normalised = row.Normalised(i, piece);
      const auto gradient = row.Gradient(i, normalised, piece);
      const int64_t at = i - begin;
      if (dweight) {
        Store(dweight + at, Fma(gradient, normalised, Load(dweight + at, piece)), piece);
        if (kBiased) Store(dbias + at, gradient + Load(dbias + at, piece), piece);
      }
      const auto scaled = gradient * row.affine.Weight(i, piece);
      if (kHasActivation && saved) Store(saved + at, scaled, piece);
      if (kCentred) plain.Add(scaled);
      weighted.AddProduct(scaled, normalised);
    });
    return {kCentred ? plain.Total() : 0.0f, weighted.Total()};
  }

  // Writes a row of dx, and meanwhile prefetches the row that is `ahead` rows on.
  template <bool kSaved>
  JUMAR_INLINE void StoreDx(const Writer<T>& dx, int64_t index, Sums sums, int64_t begin,
                            int64_t end, const float* saved, int64_t ahead) const {
    const Row row = RowAt(index);
    const float plain = sums.first / p.width, weighted = sums.second / p.width;
    const Pointer<T> dsum = PointerTo<T>(args.dsum, p.residual_dtype) + index * p.residual_pitch;
    const bool adds = args.dsum;
    dx.Write(index, begin, end, [&](int64_t i, auto piece) JUMAR_LAMBDA {
      Prefetch(row.x + (ahead * p.x_pitch + i), piece);
      Prefetch(row.dy + (ahead * p.dy_pitch + i), piece);
      const auto normalised = row.Normalised(i, piece);
      const auto scaled = kSaved ? Load(saved + i, piece)
                                 : row.Gradient(i, normalised, piece) * row.affine.Weight(i, piece);
      auto result = Fma(normalised, -weighted, kCentred ? scaled - plain : scaled) * row.rstd;
      if (adds) {
        Prefetch(dsum + (ahead * p.residual_pitch + i), piece);
        result += Load(dsum + i, piece);
      }
      return result;
    });
  }

  bool WantsParameters() const { return args.dweight || args.dbias; }

  JUMAR_INLINE void Rows(const Writer<T>& dx, int64_t begin, int64_t end, float* dweight,
                         float* dbias, float* saved) const {
    const int64_t width = p.width;
    const int64_t group = GroupFor(width);
    for (int64_t first = begin; first < end; first += group) {
      const int64_t count = Smaller(group, end - first);
      Sums sums[kMaxGroup];
      for (int64_t k = 0; k < count; ++k) {
        const Row row = RowAt(first + k);
        sums[k] = SumRow(width, [&](int64_t from, int64_t to) JUMAR_LAMBDA {
          return SumBlock(row, from, to, dweight ? dweight + from : nullptr,
                          dbias ? dbias + from : nullptr,
                          saved ? saved + k * width + from : nullptr);
        });
      }
      if (!args.dx) continue;
      for (int64_t k = 0; k < count; ++k) {
        StoreDx<kHasActivation>(dx, first + k, sums[k], 0, width,
                                saved ? saved + k * width : nullptr, group);
      }
    }
  }

  // Stores could alias the shared object, but not a private copy, which can stay in registers.
  __attribute__((noinline)) void RunRows(const Writer<T>& dx, int64_t begin, int64_t end,
                                         float* dweight, float* dbias, float* saved) const {
    BackwardNorm(*this).Rows(dx, begin, end, dweight, dbias, saved);
  }

  // The bands' sums of the parameters' gradients are added up at the end.
  void ByRows(int threads) const {
    const int64_t band_rows = BandRows(p), bands = PartsOf(p.rows, band_rows);
    const Workers workers = WorkersFor(p.rows * p.width * kCost, threads);
    const int64_t partial_size = WantsParameters() ? PartsOf(bands * p.width, kBlock) * kBlock : 0;
    const int64_t saved_size =
        kHasActivation ? PartsOf(GroupFor(p.width) * p.width, kBlock) * kBlock : 0;
    // The gaps keep the three arrays out of one another's cache sets.
    constexpr int64_t kGap = kBlock / 4;
    const int64_t sums_size = (1 + kCentred) * (partial_size + kGap);
    const Scratch scratch(sums_size + Smaller(workers.count, bands) * saved_size);
    float* dweights = WantsParameters() ? scratch.data : nullptr;
    float* dbiases = WantsParameters() && kCentred ? dweights + partial_size + kGap : nullptr;
    float* saved = scratch.data + sums_size;
    ParallelFor(workers, bands, [&](int64_t begin, int64_t end, int worker) {
      const Writer<T> dx(args.dx, p.dtype, p.rows, p.width, workers);
      for (int64_t band = begin; band < end; ++band) {
        RunRows(dx, band * band_rows, Smaller((band + 1) * band_rows, p.rows),
                Zeroed(dweights, band), Zeroed(dbiases, band),
                kHasActivation ? saved + worker * saved_size : nullptr);
      }
    });
    AddUpBands(p, args, dweights, dbiases, bands, threads);
  }

  float* Zeroed(float* partials, int64_t band) const {
    if (!partials) return nullptr;
    return static_cast<float*>(
        __builtin_memset(partials + band * p.width, 0, p.width * sizeof(float)));
  }

  // This suits a few wide rows: each thread owns columns, so dweight and dbias need no partials.
  void ByColumns(int threads) const {
    const int64_t blocks = PartsOf(p.width, kBlock);
    const Workers workers = WorkersFor(p.rows * p.width * kCost, threads);
    const Scratch scratch(2 * p.rows * blocks);
    Sums* partials = reinterpret_cast<Sums*>(scratch.data);
    ParallelFor(workers, blocks, [&](int64_t begin, int64_t end, int) {
      for (int64_t block = begin; block < end; ++block) {
        const int64_t from = block * kBlock, to = Smaller(from + kBlock, p.width);
        alignas(64) float dweight[kBlock] = {}, dbias[kBlock] = {};
        for (int64_t row = 0; row < p.rows; ++row) {
          partials[row * blocks + block] = SumBlock(RowAt(row), from, to, dweight, dbias, nullptr);
        }
        if (args.dweight) StoreAs(p.weight_dtype, args.dweight, from, dweight, to - from);
        if (args.dbias) StoreAs(p.bias_dtype, args.dbias, from, dbias, to - from);
      }
    });
    if (!args.dx) return;
    ParallelFor(workers, blocks, [&](int64_t begin, int64_t end, int) {
      const Writer<T> dx(args.dx, p.dtype, p.rows, p.width, workers);
      for (int64_t row = 0; row < p.rows; ++row) {
        StoreDx<false>(dx, row, AddBlocks(partials + row * blocks, blocks), begin * kBlock,
                       Smaller(end * kBlock, p.width), nullptr, 0);
      }
    });
  }

  const char* Run(int threads) const {
    if (p.rows < 64 && p.width >= 8192) {
      ByColumns(threads);
      return "columns";
    }
    ByRows(threads);
    return "rows";
  }
};

inline const char* DifferentiateRows(const NormProblem& p, const NormBackwardArgs& args,
                                     int threads) {
  return WithNormTypes(p, [&](auto type, auto parameter_type, auto centred, auto act) {
    using W = decltype(parameter_type);
    const ParameterStorage<W> parameters(p, args.weight, args.bias);
    return BackwardNorm<decltype(type), W, centred(), decltype(act)>{p, args, parameters.view}.Run(
        threads);
  });
}

inline const char* Run(kernel::NormBackward, const NormProblem& p, const NormBackwardArgs& args,
                       int threads) {
  return (p.inner == 1 ? DifferentiateRows : DifferentiateColumns)(p, args, threads);
}

}  // namespace
}  // namespace jumar::cpu
