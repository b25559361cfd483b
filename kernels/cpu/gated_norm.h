// This computes SiLU-gated RMSNorm and its gradients. A row's second read is from the cache.
#pragma once

#include "kernels/cpu/sum.h"
#include "kernels/cpu/swiglu.h"

namespace jumar::cpu {
namespace {

template <class T, bool kGateFirst>
struct GatedRows {
  GatedNormProblem p;
  GatedNormArgs args;
  const float* weight;  // It has its offset already.

  JUMAR_INLINE Pointer<T> X(int64_t row) const {
    return PointerTo<T>(args.x, p.dtype) + row * p.x_pitch;
  }

  JUMAR_INLINE Pointer<T> Gate(int64_t row) const {
    return PointerTo<T>(args.gate, p.gate_dtype) + row * p.gate_pitch;
  }

  JUMAR_INLINE float Rstd(float squares) const {
    return 1.0f / __builtin_sqrtf(squares / p.width + p.eps);
  }

  // `saved` has room for a group of rows.
  void Forward(int64_t begin, int64_t end, float* saved, Workers workers) const {
    using Act = Silu<kIsSixteenBit<T> && !kGateFirst>;
    const int64_t width = p.width, group = GroupFor(width);
    const Writer<T> y(args.out, p.out_dtype, p.rows, width, workers);
    for (int64_t first = begin; first < end; first += group) {
      const int64_t count = Smaller(group, end - first);
      float rstds[kMaxGroup];
      for (int64_t k = 0; k < count; ++k) {
        const Pointer<T> x = X(first + k), gate = Gate(first + k);
        const auto sum_block = [&](int64_t from, int64_t to) JUMAR_LAMBDA {
          Accumulator squares;
          ForEachPiece(from, to, [&](int64_t i, auto piece) JUMAR_LAMBDA {
            auto u = Load(x + i, piece);
            if constexpr (kGateFirst) {
              u = u * Act::Value(Load(gate + i, piece));
              Store(saved + k * width + i, u, piece);
            }
            Prefetch((kGateFirst ? Gate(first + k + group) : gate) + i, piece);
            squares.AddProduct(u, u);
          });
          return Sums{squares.Total(), 0.0f};
        };
        rstds[k] = Rstd(SumRow(width, sum_block).first);
      }
      for (int64_t k = 0; k < count; ++k) {
        const Pointer<T> x = X(first + k), gate = Gate(first + k), next = X(first + k + group);
        y.Write(first + k, 0, width, [&](int64_t i, auto piece) JUMAR_LAMBDA {
          Prefetch(next + i, piece);
          auto n =
              (kGateFirst ? Load(saved + k * width + i, piece) : Load(x + i, piece)) * rstds[k];
          if (p.round_before_weight) RoundTo(DTypeOf<T>(p.dtype), n);
          n = n * Load(weight + i, piece);
          if constexpr (!kGateFirst) n = n * Act::Value(Load(gate + i, piece));
          return n;
        });
      }
    }
  }

  // `saved` has room for two rows. The rows' terms are added to `dweight`.
  void Backward(int64_t begin, int64_t end, float* saved, float* dweight, Workers workers) const {
    const int64_t width = p.width;
    const Writer<T> dx(args.out, p.dtype, p.rows, width, workers);
    const Writer<T> dgate(args.dgate, p.gate_dtype, p.rows, width, workers);
    float *const shares = saved, *const slopes = saved + width;
    for (int64_t row = begin; row < end; ++row) {
      const Pointer<T> x = X(row), gate = Gate(row),
                       dy = PointerTo<T>(args.dy, p.out_dtype) + row * width;
      const Sums sums = SumRow(width, [&](int64_t from, int64_t to) JUMAR_LAMBDA {
        Accumulator squares, products;
        ForEachPiece(from, to, [&](int64_t i, auto piece) JUMAR_LAMBDA {
          auto slope = Load(gate + i, piece);
          const auto share = Silu<false>::ValueAndSlope(slope);
          Store(shares + i, share, piece);
          Store(slopes + i, slope, piece);
          const auto u = kGateFirst ? Load(x + i, piece) * share : Load(x + i, piece);
          const auto weighted = Load(dy + i, piece) * Load(weight + i, piece);
          squares.AddProduct(u, u);
          products.AddProduct(kGateFirst ? weighted : weighted * share, u);
        });
        return Sums{squares.Total(), products.Total()};
      });
      const float rstd = Rstd(sums.first), mean = sums.second * rstd / width;
      dx.Write(row, 0, width, [&](int64_t i, auto piece) JUMAR_LAMBDA {
        Prefetch(X(row + 1) + i, piece);
        Prefetch(Gate(row + 1) + i, piece);
        Prefetch(dy + (width + i), piece);
        const auto v = Load(x + i, piece), share = Load(shares + i, piece), g = Load(dy + i, piece);
        const auto n = (kGateFirst ? v * share : v) * rstd, weighted = g * Load(weight + i, piece);
        const auto du = Fma(n, -mean, kGateFirst ? weighted : weighted * share) * rstd;
        Store(dweight + i, Fma(kGateFirst ? g : g * share, n, Load(dweight + i, piece)), piece);
        dgate.WritePiece(row, i, (kGateFirst ? du * v : weighted * n) * Load(slopes + i, piece),
                         piece);
        return kGateFirst ? du * share : du;
      });
    }
  }
};

// Calls body(rows) with the GatedRows that suits the problem.
template <class Body>
const char* WithGatedRows(const GatedNormProblem& p, const GatedNormArgs& args, Body body) {
  const Scratch weight(p.width);
  ForEachPiece(0, p.width, [&](int64_t i, auto piece) JUMAR_LAMBDA {
    auto values = Zeros(piece) + 1.0f;
    if (args.weight)
      values = Load(PointerTo<Mixed>(args.weight, p.weight_dtype) + i, piece) + p.weight_offset;
    Store(weight.data + i, values, piece);
  });
  const auto run = [&](auto type) {
    using T = decltype(type);
    p.gate_first ? body(GatedRows<T, true>{p, args, weight.data})
                 : body(GatedRows<T, false>{p, args, weight.data});
  };
  WithCommonStorage(run, p.dtype, p.gate_dtype, p.out_dtype);
  return "rows";
}

constexpr int kGatedNormCost = 10;

inline const char* Run(kernel::GatedNorm, const GatedNormProblem& p, const GatedNormArgs& args,
                       int threads) {
  const Workers workers = WorkersFor(p.rows * p.width * kGatedNormCost, threads);
  const int64_t room = PartsOf(GroupFor(p.width) * p.width, kBlock) * kBlock;
  const Scratch saved(p.gate_first ? workers.count * room : 0);
  return WithGatedRows(p, args, [&](const auto& rows) {
    ParallelFor(workers, p.rows, [&](int64_t begin, int64_t end, int worker) {
      rows.Forward(begin, end, p.gate_first ? saved.data + worker * room : nullptr, workers);
    });
  });
}

// Bands of rows depend on the shape alone, so the thread count does not change the weight's
// gradient.
inline const char* Run(kernel::GatedNormBackward, const GatedNormProblem& p,
                       const GatedNormArgs& args, int threads) {
  const Workers workers = WorkersFor(2 * p.rows * p.width * kGatedNormCost, threads);
  constexpr int64_t kBandRows = 64;
  const int64_t bands = PartsOf(p.rows, kBandRows), room = PartsOf(2 * p.width, kBlock) * kBlock;
  const Scratch saved(workers.count * room), partials(bands * p.width);
  const char* const strategy = WithGatedRows(p, args, [&](const auto& rows) {
    ParallelFor(workers, bands, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t band = begin; band < end; ++band) {
        float* const dweight = partials.data + band * p.width;
        __builtin_memset(dweight, 0, p.width * sizeof(float));
        rows.Backward(band * kBandRows, Smaller((band + 1) * kBandRows, p.rows),
                      saved.data + worker * room, dweight, workers);
      }
    });
  });
  if (args.dweight)
    Run(kernel::Sum{}, {1, bands, p.width, DType::kFloat32, p.weight_dtype},
        {partials.data, args.dweight}, threads);
  return strategy;
}

}  // namespace
}  // namespace jumar::cpu
