// What the norms share: their parameters, and the choice of a build for a problem.
#pragma once

#include "kernels/arguments.h"
#include "kernels/cpu/gelu.h"
#include "kernels/cpu/row.h"
#include "kernels/cpu/sum.h"
#include "kernels/cpu/writer.h"

namespace jumar::cpu {
namespace {

// E[x^2] - E[x]^2 loses nothing while E[x]^2 is at most this share of E[x^2]. That holds for most
// activations, which then need one pass for their moments.
constexpr float kSmallMean = 0.2f;
// Values whose squares overflow are multiplied by this.
constexpr float kOverflowScale = 0x1p-80f;

// An absent weight or bias is a single pack of constants that a zero mask keeps reading.
template <class T>
struct Parameters {
  Pointer<T> weight;
  Pointer<T> bias;
  int64_t weight_mask;
  int64_t bias_mask;
  float weight_offset;
  bool has_offset;

  template <class Piece>
  JUMAR_INLINE auto Weight(int64_t i, Piece piece) const {
    const auto values = Load(weight + (i & weight_mask), piece);
    return __builtin_expect(has_offset, 0) ? values + weight_offset : values;
  }

  template <class Piece>
  JUMAR_INLINE auto Bias(int64_t i, Piece piece) const {
    return Load(bias + (i & bias_mask), piece);
  }
};

template <class T>
class ParameterStorage {
 public:
  ParameterStorage(const NormProblem& p, const void* weight, const void* bias)
      : view{Either(weight, p.weight_dtype, ones_, 1.0f),
             Either(bias, p.bias_dtype, zeros_, 0.0f),
             weight ? -1 : 0,
             bias ? -1 : 0,
             p.weight_offset,
             p.weight_offset != 0} {}

 private:
  static Pointer<T> Either(const void* data, DType dtype, float* constants, float value) {
    if (data) return PointerTo<T>(data, dtype);
    const Pointer<T> pointer = PointerTo<T>(constants, DType::kFloat32);
    Store(pointer, Pack<kUnroll>{} + value, Whole<kUnroll>{});
    return pointer;
  }

  float ones_[kPackElements], zeros_[kPackElements];

 public:
  Parameters<T> view;
};

// Calls body(T{}, whether it is centred, Act{}), each as a type.
template <class Body>
const char* WithNormTypes(const NormProblem& p, Body body) {
  const auto with_storage = [&](auto type) {
    if (!p.centred) return body(type, std::false_type{}, Identity{});
    if (p.activation == Activation::kNone) return body(type, std::true_type{}, Identity{});
    return WithGelu<kIsSixteenBit<decltype(type)>>(
        p.activation, [&](auto gelu) { return body(type, std::true_type{}, gelu); });
  };
  return WithCommonStorage(with_storage, p.dtype, p.residual_dtype, p.sum_dtype, p.out_dtype,
                           p.weight_dtype, p.bias_dtype);
}

// Finishes the parameters' gradients from float32 partial sums, [band][width].
inline void AddUpBands(const NormProblem& p, const NormBackwardArgs& args, const float* dweights,
                       const float* dbiases, int64_t bands, int threads) {
  const auto add_up = [&](const float* partials, DType dtype, void* total) {
    if (!total) return;
    if (bands == 1) return StoreAs(dtype, total, 0, partials, p.width);
    Sum({1, bands, p.width, DType::kFloat32, dtype}, partials, total, threads);
  };
  add_up(dweights, p.weight_dtype, args.dweight);
  add_up(dbiases, p.bias_dtype, args.dbias);
}

}  // namespace
}  // namespace jumar::cpu
