// Computes Cast, for each pair of types that a 910B has.
#include <limits>

#include "repeats.h"

namespace jumar::sim {
namespace {

template <class T>
constexpr bool kIs16BitFloat = std::is_class_v<T>;

// Rounds to an integer, and saturates.
int64_t Saturated(float value, RoundMode mode, int64_t least, int64_t most) {
  const double rounded = std::isnan(value) ? 0 : RoundToInteger(value, mode);
  if (rounded >= static_cast<double>(most)) return most;
  return rounded <= static_cast<double>(least) ? least : static_cast<int64_t>(rounded);
}

float FloatOf(int64_t value, RoundMode mode) {
  const uint64_t size = value < 0 ? 0 - static_cast<uint64_t>(value) : value;
  const int shift = size >> 24 ? 40 - __builtin_clzll(size) : 0;
  // Only the half and whether anything lies below it matter, so a double holds them exactly.
  const uint64_t rest = size - (size >> shift << shift), half = (uint64_t{1} << shift) / 2;
  const double fraction = rest == 0 ? 0 : rest < half ? 0.25 : rest == half ? 0.5 : 0.75;
  const double units =
      std::copysign(static_cast<double>(size >> shift) + fraction, value < 0 ? -1.0 : 1.0);
  return static_cast<float>(std::ldexp(RoundToInteger(units, mode), shift));
}

template <class To, class From>
To Converted(From value, RoundMode mode) {
  using Limits = std::numeric_limits<To>;
  if constexpr (kIs16BitFloat<To>) {
    return Round<To>(static_cast<float>(value), mode);
  } else if constexpr (std::is_integral_v<To> && std::is_integral_v<From>) {
    return static_cast<To>(std::clamp<int64_t>(value, Limits::min(), Limits::max()));
  } else if constexpr (std::is_integral_v<To>) {
    return static_cast<To>(
        Saturated(static_cast<float>(value), mode, Limits::min(), Limits::max()));
  } else if constexpr (std::is_integral_v<From>) {
    return FloatOf(value, mode);
  } else if constexpr (kIs16BitFloat<From>) {
    return static_cast<float>(value);
  } else {
    return static_cast<float>(RoundToInteger(value, mode));
  }
}

template <class To, class From>
void ConvertAll(const Execution& run) {
  const RoundMode mode = run.in.round;
  // Kernels mostly round to the nearest, and that loop vectorises.
  if constexpr (kIs16BitFloat<To>) {
    if (mode == RoundMode::CAST_RINT || mode == RoundMode::CAST_NONE) {
      return Transform<To, From>(run, [](From value) { return To::Nearest(value); });
    }
  }
  Transform<To, From>(run, [mode](From value) { return Converted<To>(value, mode); });
}

void Dequantise(const Execution& run) {
  Transform<Half, int32_t>(run, [scale = run.dequantisation_scale](int32_t value) {
    return Half::Nearest(static_cast<float>(value) * scale);
  });
}

// The element with the even index is the low half of its byte.
void PackInt4(const Execution& run) {
  ForEachRepeat<uint8_t, Half>(run, [&](uint8_t* to, const Half* from, const Half*) {
    const auto nibble = [&](int64_t i) {
      return Saturated(static_cast<float>(from[i]), run.in.round, -8, 7) & 15;
    };
    for (int64_t i = 0; i < run.layout.lanes; i += 2) to[i / 2] = nibble(i) | nibble(i + 1) << 4;
  });
}

void UnpackInt4(const Execution& run) {
  ForEachRepeat<Half, uint8_t>(run, [&](Half* to, const uint8_t* from, const uint8_t*) {
    for (int64_t i = 0; i < run.layout.lanes; ++i) {
      to[i] = Half::Nearest(((from[i / 2] >> i % 2 * 4 & 15) ^ 8) - 8);
    }
  });
}

template <Type kFrom, Type kTo>
constexpr Conversion Between(unsigned round_modes) {
  return {kFrom, kTo, round_modes, ConvertAll<Element<kTo>, Element<kFrom>>};
}

constexpr unsigned kExact = SetOf({RoundMode::CAST_NONE});
constexpr unsigned kRounding =
    SetOf({RoundMode::CAST_RINT, RoundMode::CAST_FLOOR, RoundMode::CAST_CEIL, RoundMode::CAST_ROUND,
           RoundMode::CAST_TRUNC});
constexpr unsigned kAnyMode = ~0u;
constexpr Conversion kConversions[] = {
    Between<Type::kHalf, Type::kFloat>(kExact),
    Between<Type::kBFloat16, Type::kFloat>(kExact),
    Between<Type::kFloat, Type::kHalf>(kExact | kRounding | SetOf({RoundMode::CAST_ODD})),
    Between<Type::kFloat, Type::kBFloat16>(kRounding),
    Between<Type::kFloat, Type::kFloat>(kRounding),
    Between<Type::kFloat, Type::kInt16>(kRounding),
    Between<Type::kFloat, Type::kInt32>(kRounding),
    Between<Type::kFloat, Type::kInt64>(kRounding),
    Between<Type::kHalf, Type::kInt8>(kExact | kRounding),
    Between<Type::kHalf, Type::kUint8>(kExact | kRounding),
    Between<Type::kHalf, Type::kInt16>(kRounding),
    Between<Type::kHalf, Type::kInt32>(kRounding),
    Between<Type::kBFloat16, Type::kInt32>(kRounding),
    Between<Type::kInt8, Type::kHalf>(kExact),
    Between<Type::kUint8, Type::kHalf>(kExact),
    Between<Type::kInt16, Type::kHalf>(kExact | kRounding),
    Between<Type::kInt16, Type::kFloat>(kExact),
    Between<Type::kInt32, Type::kFloat>(kExact | kRounding),
    Between<Type::kInt32, Type::kInt16>(kExact),
    Between<Type::kInt32, Type::kInt64>(kExact),
    Between<Type::kInt64, Type::kInt32>(kExact),
    Between<Type::kInt64, Type::kFloat>(kRounding),
    {Type::kInt32, Type::kHalf, kAnyMode, Dequantise},
    {Type::kHalf, Type::kInt4, kExact | kRounding, PackInt4},
    {Type::kInt4, Type::kHalf, kExact, UnpackInt4},
};

}  // namespace

const Conversion* FindConversion(Type from, Type to) {
  for (const Conversion& conversion : kConversions) {
    if (conversion.from == from && conversion.to == to) return &conversion;
  }
  return nullptr;
}

uint16_t FloatToHalfBits(float value) { return Half::Nearest(value).bits; }
float HalfBitsToFloat(uint16_t bits) { return static_cast<float>(Half{bits}); }

}  // namespace jumar::sim
