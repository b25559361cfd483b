// What the forward and backward norms share: parameters, activations and a row's two sums.
#pragma once

#include <type_traits>

#include "kernels/cpu/gelu.h"
#include "kernels/cpu/row.h"
#include "kernels/cpu/writer.h"

namespace jumar::cpu {
namespace {

// A row is summed in float32 within a block and in float64 across blocks, in order. Every
// strategy does just that, which is why they all give the same bits.
constexpr int64_t kBlock = 1024;

struct Sums {
  float first;
  float second;
};

// Adds up sums_of(block) for each block of a row.
template <class SumsOf>
JUMAR_INLINE Sums AddBlocks(int64_t blocks, SumsOf sums_of) {
  double first = 0, second = 0;
  for (int64_t block = 0;; ++block) {
    const Sums sums = sums_of(block);
    if (blocks == 1) return sums;
    first += sums.first;
    second += sums.second;
    if (block + 1 == blocks) return {static_cast<float>(first), static_cast<float>(second)};
  }
}

// Adds up sum_block(begin, end) over one row, on this thread.
template <class SumBlock>
JUMAR_INLINE Sums SumRow(int64_t width, SumBlock sum_block) {
  return AddBlocks(PartsOf(width, kBlock), [&](int64_t block) JUMAR_LAMBDA {
    return sum_block(block * kBlock, Smaller((block + 1) * kBlock, width));
  });
}

inline Sums AddBlocks(const Sums* partials, int64_t blocks) {
  return AddBlocks(blocks, [&](int64_t block) { return partials[block]; });
}

// Short rows go in groups that fit the first-level cache: all their sums, then all their results.
// That hides the latency of the steps in between.
constexpr int64_t kMaxGroup = 16;

inline int64_t GroupFor(int64_t width) { return Larger(1, Smaller(kMaxGroup, 2 * kBlock / width)); }

// A weight or bias. An absent one is a single pack of constants that a zero mask keeps reading.
template <class W>
struct Parameter {
  using Element = W;

  const W* data;
  int64_t mask;

  template <class Piece>
  JUMAR_INLINE auto At(int64_t i, Piece piece) const {
    return Load(data + (i & mask), piece);
  }
};

// Presents a parameter as W, which is its own type or float.
template <class W>
class ParameterStorage {
 public:
  ParameterStorage(const void* data, DType dtype, int64_t width, float if_absent)
      : widened_(data && kIsFloat && dtype != DType::kFloat32 ? width : 0),
        view{static_cast<const W*>(data), data ? -1 : 0} {
    if (!data) {
      JUMAR_EACH(k, kUnroll) StoreNative(constants_ + k * kLanes, Splat(if_absent));
      view.data = constants_;
    } else if constexpr (kIsFloat) {
      if (!widened_.data) return;
      WithStorage(dtype, [&](auto type) {
        Convert(static_cast<const decltype(type)*>(data), widened_.data, width);
      });
      view.data = widened_.data;
    }
  }

 private:
  static constexpr bool kIsFloat = std::is_same_v<W, float>;
  W constants_[kPackElements];
  Scratch widened_;

 public:
  Parameter<W> view;
};

// Calls body(T{}, weight, bias, Act{}) with the storage type, parameters and activation of `p`.
template <class Body>
const char* WithNormTypes(const NormProblem& p, const void* weight, const void* bias, Body body) {
  return WithStorage(p.dtype, [&](auto type) {
    using T = decltype(type);
    constexpr bool kSixteenBit = sizeof(T) == 2;
    const auto with_parameters = [&](auto parameter_type) {
      using W = decltype(parameter_type);
      const ParameterStorage<W> w(weight, p.weight_dtype, p.width, 1.0f);
      const ParameterStorage<W> b(bias, p.bias_dtype, p.width, 0.0f);
      if (p.activation == Activation::kNone) return body(type, w.view, b.view, Identity{});
      if (p.activation == Activation::kGeluTanh) {
        return body(type, w.view, b.view, TanhGelu<kSixteenBit>{});
      }
      return body(type, w.view, b.view, ErfGelu<kSixteenBit>{});
    };
    const bool uniform =
        (!weight || p.weight_dtype == p.dtype) && (!bias || p.bias_dtype == p.dtype);
    return uniform ? with_parameters(type) : with_parameters(float{});
  });
}

}  // namespace
}  // namespace jumar::cpu
