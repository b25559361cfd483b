// Declares printf, DumpTensor and the assertions.
#pragma once

#include <stdio.h>

#include <string>

#include "sim/ascendc/tensor.h"

namespace jumar::sim {

// Gives every integer conversion in the format the length `ll`.
std::string WithLongIntegers(const char* format);

template <class T>
auto PrintedAs(const T& value) {
  if constexpr (std::is_class_v<T>) {
    return NumberOf(value);
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    return static_cast<long long>(value);
  } else {
    return value;
  }
}

// Ascend C prints half with %f, and an integer of any width with %d, %u or %x.
template <class... Arguments>
std::string Formatted(const char* format = "", const Arguments&... arguments) {
  const std::string wide = WithLongIntegers(format);
  const auto print = [&](char* to, size_t room) {
    return snprintf(to, room, wide.c_str(), PrintedAs(arguments)..., "");
  };
  std::string text(print(nullptr, 0), '\0');
  print(text.data(), text.size() + 1);
  return text;
}

template <class T>
constexpr bool kConfusesPrintf = std::is_same_v<T, half> || std::is_same_v<T, bfloat16_t> ||
                                 (std::is_integral_v<T> && sizeof(T) == 8);

}  // namespace jumar::sim

// The C library's printf takes every other call.
template <class... Arguments,
          class = std::enable_if_t<(jumar::sim::kConfusesPrintf<Arguments> || ...)>>
int printf(const char* format, const Arguments&... arguments) {
  return printf("%s", jumar::sim::Formatted(format, arguments...).c_str());
}

#define ascendc_assert(condition, ...)                                                         \
  ((condition)                                                                                 \
       ? (void)0                                                                               \
       : ::jumar::sim::FailAssertion(#condition, ::jumar::sim::Formatted(__VA_ARGS__).c_str(), \
                                     ::jumar::sim::Site::Here()))

// A device's build leaves these out.
#define ASSERT(...)
#define ASCENDC_ASSERT(...)
#define ASCENDC_DEBUG_ASSERT(...)

namespace AscendC {

using ::printf;

template <class... Arguments>
void PRINTF(const char* format, const Arguments&... arguments) {
  printf("%s", jumar::sim::Formatted(format, arguments...).c_str());
}

template <template <class> class Tensor, class T>
void DumpTensor(const Tensor<T>& tensor, uint32_t label, uint32_t elements,
                const ShapeInfo& shape = {}, JUMAR_SIM_SITE) {
  jumar::sim::Dump(tensor.handle, label, elements,
                   shape.shapeDim ? shape.shape[shape.shapeDim - 1] : 0, site);
}

template <template <class> class Tensor, class T>
void DumpAccChkPoint(const Tensor<T>& tensor, uint32_t label, uint32_t offset, uint32_t elements,
                     JUMAR_SIM_SITE) {
  DumpTensor(tensor[offset], label, elements, {}, site);
}

[[noreturn]] inline void Trap(JUMAR_SIM_SITE) { jumar::sim::FailAssertion(nullptr, "", site); }

}  // namespace AscendC
