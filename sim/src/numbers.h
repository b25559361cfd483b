// Implements the 16-bit floating-point formats, and the errors of the device's approximate
// instructions.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "sim/instructions.h"

namespace jumar::sim {

template <class To, class From>
To BitCast(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// Chooses without a branch, so that loops of conversions vectorise.
inline uint32_t Choose(bool condition, uint32_t yes, uint32_t no) {
  const uint32_t mask = 0u - condition;
  return (yes & mask) | (no & ~mask);
}

struct Half {
  uint16_t bits;

  static Half Nearest(float value) {
    const uint32_t all = BitCast<uint32_t>(value);
    const int32_t size = all & 0x7fffffff;
    const uint32_t normal = (size - (112u << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    // Floats near 0.5 are as far apart as subnormal halves.
    const uint32_t subnormal = BitCast<uint32_t>(BitCast<float>(size) + 0.5f) & 0x7ff;
    uint32_t result = Choose(size < 113 << 23, subnormal, normal);
    result = Choose(size >= 0x477ff000, 0x7c00, result);
    result = Choose(size > 0x7f800000, 0x7e00, result);
    return {static_cast<uint16_t>(result | (all >> 16 & 0x8000))};
  }

  explicit operator float() const {
    const int32_t size = bits & 0x7fff;
    const uint32_t normal = (size << 13) + (112u << 23);
    uint32_t result = Choose(size < 0x400, BitCast<uint32_t>(size * 0x1p-24f), normal);
    result |= Choose(size >= 0x7c00, 0x7f800000, 0);
    return BitCast<float>(result | (bits & 0x8000u) << 16);
  }
};

struct BFloat16 {
  uint16_t bits;

  static BFloat16 Nearest(float value) {
    const uint32_t all = BitCast<uint32_t>(value);
    const uint32_t rounded = (all + 0x7fff + (all >> 16 & 1)) >> 16;
    const bool nan = static_cast<int32_t>(all & 0x7fffffff) > 0x7f800000;
    return {static_cast<uint16_t>(Choose(nan, 0x7fc0, rounded))};
  }

  explicit operator float() const { return BitCast<float>(uint32_t{bits} << 16); }
};

// Rounds in any mode, by choosing between the two neighbours.
template <class Narrow>
Narrow Round(float value, RoundMode mode) {
  const Narrow nearest = Narrow::Nearest(value);
  const float back = static_cast<float>(nearest);
  if (back == value || std::isnan(value)) return nearest;
  const Narrow inner{static_cast<uint16_t>(nearest.bits - (std::fabs(back) > std::fabs(value)))};
  const Narrow outer{static_cast<uint16_t>(inner.bits + 1)};
  switch (mode) {
    case RoundMode::CAST_TRUNC: return inner;
    case RoundMode::CAST_FLOOR: return value < 0 ? outer : inner;
    case RoundMode::CAST_CEIL: return value < 0 ? inner : outer;
    case RoundMode::CAST_ODD: return inner.bits & 1 ? inner : outer;
    case RoundMode::CAST_ROUND:
      return value - static_cast<float>(inner) == static_cast<float>(outer) - value ? outer
                                                                                    : nearest;
    default: return nearest;
  }
}

inline double RoundToInteger(double value, RoundMode mode) {
  if (mode == RoundMode::CAST_FLOOR) return std::floor(value);
  if (mode == RoundMode::CAST_CEIL) return std::ceil(value);
  if (mode == RoundMode::CAST_TRUNC) return std::trunc(value);
  return mode == RoundMode::CAST_ROUND ? std::round(value) : std::nearbyint(value);
}

// Adds the error of Rsqrt and Reciprocal. The documents promise less than 1e-3, and their examples
// are off by up to 2e-3, which is what keeping nine significant bits gives.
inline float Coarsen(float exact) {
  return std::isnan(exact) ? exact : BitCast<float>(BitCast<uint32_t>(exact) & 0xffff8000);
}

// Moves a float or a Half to one of its two neighbours. The direction depends only on the seed and
// the value, because a device's errors repeat too. No zero, infinity or NaN is changed or made.
template <class T>
T Perturb(T value, uint32_t seed) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>;
  const Bits bits = BitCast<Bits>(value);
  // This is the finaliser of SplitMix64.
  uint64_t hash = (uint64_t{seed} << 32 | bits) + 0x9e3779b97f4a7c15;
  hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9;
  hash = (hash ^ hash >> 27) * 0x94d049bb133111eb;
  const T neighbour = BitCast<T>(static_cast<Bits>(hash >> 63 ? bits + 1 : bits - 1));
  const auto is_ordinary = [](T number) {
    return std::isfinite(static_cast<float>(number)) && static_cast<float>(number) != 0;
  };
  return is_ordinary(value) && is_ordinary(neighbour) ? neighbour : value;
}

}  // namespace jumar::sim
