// Gives the C++ type of each Type, and reads and writes single elements of any of them.
#pragma once

#include <tuple>

#include "fault.h"
#include "numbers.h"

namespace jumar::sim {

// These are in the order of Type. kInt4 has none, because it only passes through Cast.
using Elements = std::tuple<float, Half, BFloat16, int8_t, uint8_t, int16_t, uint16_t, int32_t,
                            uint32_t, int64_t, uint64_t>;
template <Type kType>
using Element = std::tuple_element_t<static_cast<size_t>(kType), Elements>;

constexpr bool IsFloating(Type type) { return type <= Type::kBFloat16; }

// Unlike fmax and fmin, these keep a NaN.
constexpr auto kLarger = [](auto a, auto b) { return ((a > b) | (a != a)) ? a : b; };
constexpr auto kSmaller = [](auto a, auto b) { return ((a < b) | (a != a)) ? a : b; };

// Calls visit with a zero of the type's element.
template <size_t kIndex = 0, class Visit>
void WithElementOf(Type type, Visit visit) {
  if (static_cast<size_t>(type) == kIndex) return visit(std::tuple_element_t<kIndex, Elements>{});
  if constexpr (kIndex + 1 < std::tuple_size_v<Elements>) WithElementOf<kIndex + 1>(type, visit);
}

inline double LoadElement(Type type, const uint8_t* at) {
  double value = 0;
  WithElementOf(type, [&](auto element) {
    std::memcpy(&element, at, sizeof element);
    using Exact = std::conditional_t<std::is_class_v<decltype(element)>, float, double>;
    value = static_cast<Exact>(element);
  });
  return value;
}

// Rounds to the nearest value. An integer wraps around, and NaN gives 0.
inline void StoreElement(Type type, uint8_t* at, double value) {
  WithElementOf(type, [&](auto element) {
    using T = decltype(element);
    if constexpr (std::is_class_v<T>) {
      element = T::Nearest(static_cast<float>(value));
    } else if constexpr (std::is_integral_v<T>) {
      element = std::fabs(value) < 0x1p63 ? static_cast<T>(std::llrint(value)) : T{0};
    } else {
      element = static_cast<T>(value);
    }
    std::memcpy(at, &element, sizeof element);
  });
}

}  // namespace jumar::sim
