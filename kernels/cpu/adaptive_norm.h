// An adaptive norm is a plain one whose parameters change from sample to sample:
//
//   (n w + b) (1 + scale) + shift  =  n (w (1 + scale)) + (b (1 + scale) + shift)
//
// So these drivers fold each sample's parameters into float32, and run the plain norms' rows.
#pragma once

#include "kernels/cpu/norm_backward.h"
#include "kernels/cpu/norm_forward.h"

namespace jumar::cpu {
namespace {

// This reads a sample's parameters, whichever of them are present.
struct SampleParameters {
  MixedPointer weight, bias, scale;
  float weight_offset;

  template <class Args>
  SampleParameters(const NormProblem& p, const Args& args, int64_t sample)
      : weight(PointerTo<Mixed>(args.weight, p.weight_dtype)),
        bias(PointerTo<Mixed>(args.bias, p.bias_dtype)),
        scale(PointerTo<Mixed>(args.scale, p.scale_dtype) +
              (args.scale ? sample * p.scale_pitch : 0)),
        weight_offset(p.weight_offset) {}

  // Returns 1 + scale.
  template <class Piece>
  JUMAR_INLINE auto Factor(int64_t i, Piece piece) const {
    auto factor = Zeros(piece) + 1.0f;
    if (scale.data) factor += Load(scale + i, piece);
    return factor;
  }

  template <class Values, class Piece>
  JUMAR_INLINE void TimesWeight(Values& values, int64_t i, Piece piece) const {
    if (weight.data) values = values * (Load(weight + i, piece) + weight_offset);
  }

  template <class Values, class Piece>
  JUMAR_INLINE void AddBiasTimes(Values& sum, const Values& factor, int64_t i, Piece piece) const {
    if (bias.data) sum = Fma(factor, Load(bias + i, piece), sum);
  }
};

// Leaves out the bias if `folded_bias` is null.
inline void FoldSample(const SampleParameters sample, MixedPointer shift, int64_t width,
                       float* folded_weight, float* folded_bias) {
  ForEachPiece(0, width, [&](int64_t i, auto piece) JUMAR_LAMBDA {
    auto factor = sample.Factor(i, piece);
    if (folded_bias) {
      auto sum = Zeros(piece);
      if (shift.data) sum = Load(shift + i, piece);
      sample.AddBiasTimes(sum, factor, i, piece);
      Store(folded_bias + i, sum, Padded(piece));
    }
    sample.TimesWeight(factor, i, piece);
    Store(folded_weight + i, factor, Padded(piece));
  });
}

// A thread's arrays of one row's length are this far apart, which keeps them out of one another's
// cache sets.
inline int64_t RowRoom(const NormProblem& p) {
  return PartsOf(p.width, kBlock) * kBlock + kBlock / 4;
}

// Calls body(T{}, W{}, whether it is centred), where W is the storage of the folded parameters.
template <class Body>
void WithFoldedTypes(const NormProblem& p, Body body) {
  const auto with_storage = [&](auto type) {
    using W = std::conditional_t<std::is_same_v<decltype(type), Mixed>, Mixed, float>;
    p.centred ? body(type, W{}, std::true_type{}) : body(type, W{}, std::false_type{});
  };
  WithCommonStorage(with_storage, p.dtype, p.out_dtype);
}

template <class W>
Parameters<W> FoldedParameters(const float* weight, const float* bias) {
  return {
      PointerTo<W>(weight, DType::kFloat32), PointerTo<W>(bias, DType::kFloat32), -1, -1, 0, false};
}

inline const char* Run(kernel::AdaptiveNorm, const NormProblem& p, const NormForwardArgs& args,
                       int threads) {
  const Workers workers = WorkersFor(p.rows * p.width * (p.sample_rows == 1 ? 6 : 3), threads);
  const int64_t room = RowRoom(p);
  const Scratch scratch(Smaller(workers.count, p.rows) * 2 * room);
  NormProblem folded = p;
  folded.weight_dtype = folded.bias_dtype = DType::kFloat32;
  WithFoldedTypes(p, [&](auto type, auto parameter_type, auto centred) {
    using T = decltype(type);
    using W = decltype(parameter_type);
    using Norm = ForwardNorm<T, W, decltype(centred)::value, Identity, true>;
    ParallelFor(workers, p.rows, [&](int64_t begin, int64_t end, int worker) {
      float *const weight = scratch.data + 2 * worker * room, *const bias = weight + room;
      const Norm norm{folded, args, FoldedParameters<W>(weight, bias)};
      const Writer<T> y(args.y, p.out_dtype, p.rows, p.width, workers);
      const MixedPointer shifts = PointerTo<Mixed>(args.shift, p.shift_dtype);
      for (int64_t sample = begin / p.sample_rows; begin < end; ++sample) {
        const int64_t stop = Smaller((sample + 1) * p.sample_rows, end);
        FoldSample({p, args, sample}, shifts + (args.shift ? sample * p.shift_pitch : 0), p.width,
                   weight, bias);
        norm.RunRows(y, begin, stop, nullptr);
        begin = stop;
      }
    });
  });
  return "rows";
}

// The gradient of a scale or a shift. If a sample's rows are in several parts, each part leaves a
// float32 sum, as [part][sample][width].
class SampleGradient {
 public:
  SampleGradient(void* total, DType dtype, int64_t parts, int64_t elements)
      : total_(total),
        dtype_(dtype),
        parts_(parts),
        elements_(elements),
        partials_(total && parts > 1 ? parts * elements : 0) {}

  void* Data() const { return parts_ > 1 ? partials_.data : total_; }
  DType Type() const { return parts_ > 1 ? DType::kFloat32 : dtype_; }

  void AddUp(int threads) const {
    if (!partials_.data) return;
    Run(kernel::Sum{}, {1, parts_, elements_, DType::kFloat32, dtype_}, {Data(), total_}, threads);
  }

 private:
  void* total_;
  DType dtype_;
  int64_t parts_;
  int64_t elements_;
  Scratch partials_;
};

// These are the places for the gradients of a sample's parameters. Any may be null.
struct UnfoldedGradients {
  const Writer<Mixed>* dscale;
  const Writer<Mixed>* dshift;
  float* dweight;
  float* dbias;

  // Takes the gradients of the folded parameters, and leaves zeros in their place.
  void Take(const SampleParameters sample, int64_t row, int64_t width, float* of_weight,
            float* of_bias) const {
    ForEachPiece(0, width, [&](int64_t i, auto piece) JUMAR_LAMBDA {
      auto products = Load(of_weight + i, Padded(piece));
      const auto sums = Load(of_bias + i, Padded(piece));
      Store(of_weight + i, Zeros(piece), Padded(piece));
      Store(of_bias + i, Zeros(piece), Padded(piece));
      if (dweight) {
        const auto factor = sample.Factor(i, piece);
        Store(dweight + i, Fma(products, factor, Load(dweight + i, piece)), piece);
        Store(dbias + i, Fma(sums, factor, Load(dbias + i, piece)), piece);
      }
      if (dshift) dshift->WritePiece(row, i, sums, piece);
      if (!dscale) return;
      sample.TimesWeight(products, i, piece);
      sample.AddBiasTimes(products, sums, i, piece);
      dscale->WritePiece(row, i, products, piece);
    });
  }
};

// A piece is a sample's rows, or a part of them. A band has one piece, or several short ones.
inline const char* Run(kernel::AdaptiveNormBackward, const NormProblem& p,
                       const NormBackwardArgs& args, int threads) {
  const int64_t samples = p.rows / p.sample_rows, width = p.width, room = RowRoom(p);
  const int64_t parts = PartsOf(p.sample_rows, BandRows(p));
  const int64_t part_rows = PartsOf(p.sample_rows, parts), pieces = samples * parts;
  const int64_t band_pieces = Larger(1, BandRows(p) / p.sample_rows);
  const int64_t bands = PartsOf(pieces, band_pieces);
  const Workers workers = WorkersFor(p.rows * width * (p.sample_rows == 1 ? 10 : 5), threads);
  const SampleGradient dscale(args.dscale, p.scale_dtype, parts, samples * width);
  const SampleGradient dshift(args.dshift, p.shift_dtype, parts, samples * width);
  const bool sums_bands = args.dweight || args.dbias;
  const Scratch scratch(Smaller(workers.count, bands) * 3 * room);
  const Scratch dweights(sums_bands * bands * width), dbiases(sums_bands * bands * width);
  WithFoldedTypes(p, [&](auto type, auto parameter_type, auto centred) {
    using T = decltype(type);
    using W = decltype(parameter_type);
    using Norm = BackwardNorm<T, W, decltype(centred)::value, Identity, true>;
    ParallelFor(workers, bands, [&](int64_t begin, int64_t end, int worker) {
      float* const weight = scratch.data + 3 * worker * room;
      float *const of_weight = weight + room, *const of_bias = of_weight + room;
      __builtin_memset(of_weight, 0, 2 * room * sizeof(float));
      const Norm norm{p, args, FoldedParameters<W>(weight, nullptr)};
      const Writer<T> dx(args.dx, p.dtype, p.rows, width, workers);
      const Writer<Mixed> dscales(dscale.Data(), dscale.Type(), pieces, width, workers);
      const Writer<Mixed> dshifts(dshift.Data(), dshift.Type(), pieces, width, workers);
      for (int64_t band = begin; band < end; ++band) {
        const UnfoldedGradients gradients{
            args.dscale ? &dscales : nullptr, args.dshift ? &dshifts : nullptr,
            norm.Zeroed(dweights.data, band), norm.Zeroed(dbiases.data, band)};
        for (int64_t k = band * band_pieces; k < Smaller((band + 1) * band_pieces, pieces); ++k) {
          const int64_t sample = k / parts, part = k % parts, first = sample * p.sample_rows;
          const SampleParameters parameters(p, args, sample);
          FoldSample(parameters, {}, width, weight, nullptr);
          norm.RunRows(dx, first + part * part_rows,
                       first + Smaller((part + 1) * part_rows, p.sample_rows), of_weight, of_bias,
                       nullptr);
          gradients.Take(parameters, part * samples + sample, width, of_weight, of_bias);
        }
      }
    });
  });
  dscale.AddUp(threads);
  dshift.AddUp(threads);
  AddUpBands(p, args, dweights.data, dbiases.data, bands, threads);
  return "rows";
}

}  // namespace
}  // namespace jumar::cpu
