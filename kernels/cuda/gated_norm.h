// This computes SiLU-gated RMSNorm and its gradients. A warp takes a row, and reads it twice.
#pragma once

#include "kernels/cuda/sum.h"
#include "kernels/cuda/swiglu.h"

namespace jumar::cuda {

struct GatedNorm {
  static constexpr int kRowsOfABlock = kBlock / kWarp;
  static constexpr int64_t kBandRows = 64;

  GatedNormProblem p;
  Array x, gate, weight, dy, out, dgate, partials;
  float* rstds;

  // These are one pack's values. u is what is normalised, and `after` multiplies the result.
  struct Terms {
    Pack x, share, slope, u, after, weight;
  };

  template <bool kAligned>
  JUMAR_DEVICE Terms TermsAt(const Piece<kAligned>& piece) const {
    Terms t{Load(x, piece),
            Load(gate, piece),
            {},
            {},
            {},
            weight.data ? Load(weight, piece.In(0)) : Splat(1)};
    JUMAR_EACH(k, kPack) {
      const Silu silu = SiluOf(t.share[k]);
      t.share[k] = silu.value;
      t.slope[k] = silu.slope;
      t.u[k] = p.gate_first ? t.x[k] * silu.value : t.x[k];
      t.after[k] = p.gate_first ? 1 : silu.value;
      t.weight[k] += p.weight_offset;
    }
    return t;
  }

  template <bool kAligned>
  JUMAR_DEVICE Piece<kAligned> PieceAt(int64_t row, int column) const {
    return {row, column, 1, 4, row < p.rows ? static_cast<int>(p.width) - column : 0};
  }

  template <bool kAligned, bool kBackward>
  JUMAR_DEVICE void Row(int64_t row) const {
    const int first = threadIdx.x % kWarp * kPack;
    Sums<float, 2> sums;
    for (int column = first; column < p.width; column += kWarp * kPack) {
      const Piece<kAligned> piece = PieceAt<kAligned>(row, column);
      const Terms t = TermsAt(piece);
      const Pack g = kBackward ? Load(dy, piece) : Splat(0);
      Sums<float, 2> part;
      JUMAR_EACH(k, kPack) {
        part.AddProduct(0, t.u[k], t.u[k]);
        if (kBackward) part.AddProduct(1, g[k] * t.weight[k] * t.after[k], t.u[k]);
      }
      sums.Merge(part);
    }
    MergeRow(sums, kWarp);
    const float rstd = 1.0f / sqrtf(sums.terms[0] / static_cast<float>(p.width) + p.eps);
    const float mean = sums.terms[1] * rstd / static_cast<float>(p.width);
    if (kBackward && first == 0 && row < p.rows) rstds[row] = rstd;
    for (int column = first; column < p.width; column += kWarp * kPack) {
      const Piece<kAligned> piece = PieceAt<kAligned>(row, column);
      Terms t = TermsAt(piece);
      Pack n;
      JUMAR_EACH(k, kPack) n[k] = t.u[k] * rstd;
      if (kBackward) {
        const Pack g = Load(dy, piece);
        JUMAR_EACH(k, kPack) {
          const float weighted = g[k] * t.weight[k];
          const float du = fmaf(n[k], -mean, weighted * t.after[k]) * rstd;
          t.slope[k] *= p.gate_first ? du * t.x[k] : weighted * n[k];
          n[k] = p.gate_first ? du * t.share[k] : du;
        }
        Store(dgate, piece, t.slope);
      } else {
        if (p.round_before_weight) n = Rounded(n, p.dtype);
        JUMAR_EACH(k, kPack) n[k] = n[k] * t.weight[k] * t.after[k];
      }
      Store(out, piece, n);
    }
  }

  // A thread adds up one pack of the weight's gradient over a band of rows.
  template <bool kAligned>
  JUMAR_DEVICE void SumBand(int64_t band, int column) const {
    Pack sums = Splat(0);
    for (int64_t row = band * kBandRows; row < min((band + 1) * kBandRows, p.rows); ++row) {
      const Piece<kAligned> piece = PieceAt<kAligned>(row, column);
      const Terms t = TermsAt(piece);
      const Pack g = Load(dy, piece);
      JUMAR_EACH(k, kPack) sums[k] = fmaf(g[k] * t.after[k], t.u[k] * rstds[row], sums[k]);
    }
    Store(partials, PieceAt<kAligned>(0, column).In(band), sums);
  }
};

template <bool kAligned, bool kBackward>
__global__ void __launch_bounds__(kBlock)
    GatedNormKernel(const __grid_constant__ GatedNorm op, const __grid_constant__ Sweep sweep) {
  for (int64_t task = blockIdx.x; task < sweep.tasks; task += gridDim.x) {
    op.Row<kAligned, kBackward>(task * GatedNorm::kRowsOfABlock + threadIdx.x / kWarp);
  }
}

template <bool kAligned>
__global__ void __launch_bounds__(kBlock)
    GatedWeightKernel(const __grid_constant__ GatedNorm op, const __grid_constant__ Sweep sweep) {
  for (int64_t task = blockIdx.x; task < sweep.tasks; task += gridDim.x) {
    const int64_t index = task * kBlock + threadIdx.x, band = index / sweep.n;
    if (band < sweep.outer)
      op.SumBand<kAligned>(band, static_cast<int>(index - band * sweep.n) * kPack);
  }
}

template <bool kBackward>
const char* RunGatedNorm(const GatedNormProblem& p, const GatedNormArgs& args, Queue& queue) {
  const int64_t bands = CeilDiv(p.rows, GatedNorm::kBandRows);
  const GatedNorm op{
      p,
      {args.x, p.x_pitch, p.dtype},
      {args.gate, p.gate_pitch, p.gate_dtype},
      {args.weight, 0, p.weight_dtype},
      {args.dy, p.width, p.out_dtype},
      {args.out, p.width, kBackward ? p.dtype : p.out_dtype},
      {args.dgate, p.width, p.gate_dtype},
      {args.dweight ? queue.Workspace(bands * p.width) : nullptr, p.width, DType::kFloat32},
      kBackward ? queue.Workspace(p.rows) : nullptr};
  const bool aligned = Access(p.width, {op.x, op.gate, op.weight, op.dy, op.out, op.dgate}).aligned;
  Sweep sweep{};
  sweep.tasks = CeilDiv(p.rows, GatedNorm::kRowsOfABlock);
  Submit(aligned ? GatedNormKernel<true, kBackward> : GatedNormKernel<false, kBackward>, op, sweep,
         sweep.tasks, kBlock, queue);
  if (args.dweight) {
    sweep.outer = bands;
    sweep.n = CeilDiv(p.width, kPack);
    sweep.tasks = CeilDiv(bands * sweep.n, kBlock);
    Submit(aligned ? GatedWeightKernel<true> : GatedWeightKernel<false>, op, sweep, sweep.tasks,
           kBlock, queue);
    Run(kernel::Sum{}, {1, bands, p.width, DType::kFloat32, p.weight_dtype},
        {op.partials.data, args.dweight}, queue);
  }
  return aligned ? "rows" : "rows/unaligned";
}

inline const char* Run(kernel::GatedNorm, const GatedNormProblem& p, const GatedNormArgs& args,
                       Queue& queue) {
  return RunGatedNorm<false>(p, args, queue);
}

inline const char* Run(kernel::GatedNormBackward, const GatedNormProblem& p,
                       const GatedNormArgs& args, Queue& queue) {
  return RunGatedNorm<true>(p, args, queue);
}

}  // namespace jumar::cuda
