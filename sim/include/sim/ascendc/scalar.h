// Declares the scalar unit's arithmetic.
#pragma once

#include <math.h>
#include <stdlib.h>

#include <climits>

#include "sim/ascendc/types.h"

#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

namespace jumar::sim::builtins {

// CANN's compiler has these built in, beside sqrt and abs. They take two types, so that a kernel's
// own template of one, or the standard library's, is the better match.
template <class A, class B,
          class = std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>>>
constexpr std::common_type_t<A, B> min(const A& a, const B& b) {
  using Common = std::common_type_t<A, B>;
  return static_cast<Common>(b) < static_cast<Common>(a) ? b : a;
}

template <class A, class B,
          class = std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>>>
constexpr std::common_type_t<A, B> max(const A& a, const B& b) {
  using Common = std::common_type_t<A, B>;
  return static_cast<Common>(a) < static_cast<Common>(b) ? b : a;
}

}  // namespace jumar::sim::builtins

using namespace jumar::sim::builtins;

namespace AscendC {

constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t ConstCeil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }

template <class T>
float ToFloat(const T& value) {
  return static_cast<float>(jumar::sim::NumberOf(value));
}

inline bfloat16_t ToBfloat16(const float& value) { return value; }

// CANN 9 gives these two conversions the name Cast.
inline float Cast(const bfloat16_t& value) { return ToFloat(value); }
inline bfloat16_t Cast(const float& value) { return value; }

template <class From, class To, RoundMode kMode>
To ScalarCast(From value) {
  static_assert(std::is_same_v<To, int32_t>, "the simulator's ScalarCast gives only int32_t");
  const double rounded = kMode == RoundMode::CAST_FLOOR   ? __builtin_floor(value)
                         : kMode == RoundMode::CAST_CEIL  ? __builtin_ceil(value)
                         : kMode == RoundMode::CAST_ROUND ? __builtin_round(value)
                                                          : __builtin_nearbyint(value);
  return rounded >= INT32_MAX   ? INT32_MAX
         : rounded <= INT32_MIN ? INT32_MIN
         : value != value       ? 0
                                : static_cast<To>(rounded);
}

template <int kBit>
int64_t GetBitCount(uint64_t value) {
  return __builtin_popcountll(kBit ? value : ~value);
}

template <int kBit>
int64_t GetSFFValue(uint64_t value) {
  return __builtin_ffsll(static_cast<int64_t>(kBit ? value : ~value)) - 1;
}

inline int64_t CountLeadingZero(uint64_t value) { return value ? __builtin_clzll(value) : 64; }

// These are their names before CANN 9.
template <int kBit>
constexpr auto ScalarGetCountOfValue = GetBitCount<kBit>;
template <int kBit>
constexpr auto ScalarGetSFFValue = GetSFFValue<kBit>;
constexpr auto ScalarCountLeadingZero = CountLeadingZero;

}  // namespace AscendC
