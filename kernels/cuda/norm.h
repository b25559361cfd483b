// The norms' passes share this code, which loads the parameters and the statistics.
#pragma once

#include "kernels/cuda/gelu.h"

namespace jumar::cuda {

// With an inner axis, a piece has one parameter and eight lines. Without, it is the reverse.
struct NormArrays {
  Array weight, bias;
  Array means, rstds;
  float weight_offset;
  Activation activation;
  bool centred;

  template <bool kInner, bool kAligned>
  static JUMAR_DEVICE Pack Parameter(const Array& array, const Piece<kAligned>& piece,
                                     int64_t position) {
    if constexpr (kInner) {
      return Splat(Load(array, OneElement(position, piece.Has(0)))[0]);
    } else {
      return Load(array, piece.In(0));
    }
  }

  template <bool kInner, bool kAligned>
  JUMAR_DEVICE Pack Weight(const Piece<kAligned>& piece, int64_t position) const {
    if (!weight.data) return Splat(1.0f);
    Pack values = Parameter<kInner>(weight, piece, position);
    JUMAR_EACH(k, kPack) values[k] += weight_offset;
    return values;
  }

  template <bool kInner, bool kAligned>
  JUMAR_DEVICE Pack Bias(const Piece<kAligned>& piece, int64_t position) const {
    // Adding -0 changes nothing, not even the sign of a zero.
    return bias.data ? Parameter<kInner>(bias, piece, position) : Splat(-0.0f);
  }

  template <bool kInner, bool kAligned>
  static JUMAR_DEVICE Pack Statistic(const Array& array, const Piece<kAligned>& piece,
                                     int64_t row) {
    const Array floats{array.data, array.pitch, DType::kFloat32};
    if constexpr (kInner) {
      return Load(floats, piece.In(row));
    } else {
      return Splat(Load(floats, OneElement(row, piece.Has(0)))[0]);
    }
  }
};

// A pass that is not adaptive has this in the place of a Modulation.
struct Unmodulated {
  template <bool kAligned>
  JUMAR_DEVICE void Apply(const Piece<kAligned>&, Pack&) const {}
};

inline NormArrays ArraysOf(const NormProblem& p, const void* weight, const void* bias,
                           const float* stats) {
  return {{weight, 0, p.weight_dtype},
          {bias, 0, p.bias_dtype},
          {stats, p.inner, DType::kFloat32},
          {stats ? stats + p.rows * p.inner : nullptr, p.inner, DType::kFloat32},
          p.weight_offset,
          p.activation,
          p.centred};
}

inline Access AccessOf(const Shape& shape, const NormArrays& norm, const Array& a, const Array& b,
                       const Array& c, const Array& d) {
  return Access(shape.RunLength(), {a, b, c, d, IfRows(shape, norm.weight),
                                    IfRows(shape, norm.bias), IfColumns(shape, norm.means)});
}

}  // namespace jumar::cuda
