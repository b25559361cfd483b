// Declares Ascend C's type traits, most of which are the standard library's under another name.
#pragma once

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

#include "sim/ascendc/types.h"

namespace AscendC {

template <class A, class B>
struct IsSameType : std::is_same<A, B> {};

template <bool kCondition, class IfTrue, class IfFalse>
struct Conditional : std::conditional<kCondition, IfTrue, IfFalse> {};

template <class T>
using PrimT = T;

template <class T, class... Supported>
constexpr bool SupportType() {
  return (std::is_same_v<T, Supported> || ...);
}

namespace Std {

using std::add_const, std::add_const_t, std::add_cv, std::add_cv_t, std::add_lvalue_reference,
    std::add_lvalue_reference_t, std::add_pointer, std::add_pointer_t, std::add_rvalue_reference,
    std::add_rvalue_reference_t, std::add_volatile, std::add_volatile_t, std::bool_constant,
    std::conditional, std::conditional_t, std::enable_if, std::enable_if_t, std::false_type,
    std::get, std::index_sequence, std::integer_sequence, std::integral_constant, std::is_array,
    std::is_array_v, std::is_base_of, std::is_base_of_v, std::is_const, std::is_const_v,
    std::is_convertible, std::is_convertible_v, std::is_integral, std::is_integral_v,
    std::is_pointer, std::is_pointer_v, std::is_reference, std::is_reference_v, std::is_same,
    std::is_same_v, std::is_void, std::is_void_v, std::make_index_sequence, std::make_tuple,
    std::remove_const, std::remove_const_t, std::remove_cv, std::remove_cv_t, std::remove_pointer,
    std::remove_pointer_t, std::remove_reference, std::remove_reference_t, std::remove_volatile,
    std::remove_volatile_t, std::true_type, std::tuple;

template <class T>
constexpr bool is_floating_point_v =
    std::is_floating_point_v<T> || SupportType<std::remove_cv_t<T>, half, bfloat16_t>();

template <class T>
struct is_floating_point : std::bool_constant<is_floating_point_v<T>> {};

template <class T>
constexpr T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
constexpr T max(T a, T b) {
  return a < b ? b : a;
}

}  // namespace Std
}  // namespace AscendC
