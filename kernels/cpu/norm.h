// The norms share this code, which reads their parameters and picks a build for a problem.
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

// An absent weight or bias is one pack of constants, and a zero mask keeps every read on that pack.
template <class T>
struct Parameters {
  Pointer<T> weight;
  Pointer<T> bias;
  int64_t weight_mask;
  int64_t bias_mask;
  float weight_offset;
  bool has_offset;

  // Returns a copy with constant masks and no offset, so that the compiler drops the rare cases.
  JUMAR_INLINE Parameters Usual() const { return {weight, bias, -1, -1, 0.0f, false}; }
  bool AreUsual(bool centred) const {
    return weight_mask && (bias_mask || !centred) && !has_offset;
  }

  template <class Piece>
  JUMAR_INLINE auto Weight(int64_t i, Piece piece) const {
    auto values = Load(weight + (i & weight_mask), piece);
    if (__builtin_expect(has_offset, 0)) values += weight_offset;
    return values;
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

// Calls body(T{}, W{}, whether it is centred, Act{}), each as a type. W is the parameters' storage.
template <class Body>
const char* WithNormTypes(const NormProblem& p, Body body) {
  const auto unactivated = [&](auto type, auto parameter_type) {
    return p.centred ? body(type, parameter_type, std::true_type{}, Identity{})
                     : body(type, parameter_type, std::false_type{}, Identity{});
  };
  const auto throughout = [&](auto type) {
    if (p.activation == Activation::kNone) return unactivated(type, type);
    return WithGelu<kIsSixteenBit<decltype(type)>>(
        p.activation, [&](auto gelu) { return body(type, type, std::true_type{}, gelu); });
  };
  const auto with_activations = [&](auto type) {
    if (AreAll(p.dtype, p.weight_dtype, p.bias_dtype)) return throughout(type);
    // Mixed precision has separate builds: it is common, and too light to hide Mixed's branches.
    if constexpr (kIsSixteenBit<decltype(type)>) {
      const bool wide_parameters = AreAll(DType::kFloat32, p.weight_dtype, p.bias_dtype);
      if (wide_parameters && p.activation == Activation::kNone) return unactivated(type, float{});
    }
    return throughout(Mixed{});
  };
  return WithCommonStorage(with_activations, p.dtype, p.residual_dtype, p.sum_dtype, p.out_dtype);
}

// Finishes the parameters' gradients from float32 partial sums, [band][width].
inline void AddUpBands(const NormProblem& p, const NormBackwardArgs& args, const float* dweights,
                       const float* dbiases, int64_t bands, int threads) {
  const auto add_up = [&](const float* partials, DType dtype, void* total) {
    if (!total) return;
    if (bands == 1) return StoreAs(dtype, total, 0, partials, p.width);
    Run(kernel::Sum{}, {1, bands, p.width, DType::kFloat32, dtype}, {partials, total}, threads);
  };
  add_up(dweights, p.weight_dtype, args.dweight);
  add_up(dbiases, p.bias_dtype, args.dbias);
}

}  // namespace
}  // namespace jumar::cpu
