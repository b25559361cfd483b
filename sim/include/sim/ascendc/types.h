// Defines Ascend C's qualifiers, scalar types and enumerations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "sim/vector_calls.h"

#define __aicore__
#define __host_aicore__
#define __force_inline__ inline
#define __gm__
#define __ubuf__
#define __local_mem__
#define __tiling_data_ptr__
#define GM_ADDR __gm__ uint8_t*
// jumar.sim.launch defines these as themselves, to find the kernels in the preprocessed source.
#ifndef __global__
#define __global__
#define __vector__
#define __mix__(cube_cores, vector_cores)
#endif
#define __schedmode__(mode)

// This is the last parameter of every call. It records the caller's file and line.
#define JUMAR_SIM_SITE ::jumar::sim::Site site = ::jumar::sim::Site::Here()

// A source that is compiled with this as 1 runs in the strict mode, and is refused what CANN's
// compiler is only reported to refuse.
#ifndef JUMAR_SIM_STRICT
#define JUMAR_SIM_STRICT 0
#endif

namespace jumar::sim {

// Rounds to a 16-bit float with this many bits of fraction. It uses only arithmetic, so that a
// kernel can have constants of those types.
constexpr uint16_t NearestBits(double value, int fraction_bits) {
  const int one = 1 << fraction_bits, infinity = 0x8000 - one;
  if (value != value) return static_cast<uint16_t>(infinity | one / 2);
  const int sign = __builtin_copysign(1.0, value) < 0 ? 0x8000 : 0;
  double size = sign ? -value : value;
  int exponent = infinity / one / 2;
  for (; size >= 2 && exponent * one < infinity; size /= 2) ++exponent;
  for (; size < 1 && exponent > 1; size *= 2) --exponent;
  if (exponent * one >= infinity) return static_cast<uint16_t>(sign | infinity);
  const int below = static_cast<int>(size * one);
  const double rest = size * one - below;
  const int units = below + (rest > 0.5 || (rest == 0.5 && below % 2 == 1));
  return static_cast<uint16_t>(sign | ((exponent - 1) * one + units));
}

}  // namespace jumar::sim

// The scalar unit has no 16-bit arithmetic, and cannot convert bfloat16. CANN's compiler accepts
// both in a branch that it removes, so only the strict mode refuses them.
struct half {
  half() = default;
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  constexpr half(Number value) : bits(jumar::sim::NearestBits(value, 10)) {}
#if JUMAR_SIM_STRICT
  explicit
#endif
  operator float() const {
    return jumar::sim::HalfBitsToFloat(bits);
  }

  uint16_t bits;
};

struct bfloat16_t {
  bfloat16_t() = default;
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  constexpr bfloat16_t(Number value) : bits(jumar::sim::NearestBits(value, 7)) {}
#if !JUMAR_SIM_STRICT
  operator float() const { return Widened(); }
#endif

  float Widened() const {
    const uint32_t word = uint32_t{bits} << 16;
    float value;
    __builtin_memcpy(&value, &word, sizeof value);
    return value;
  }

  uint16_t bits;
};

using float16_t = half;
using float32_t = float;

// The pipes after PIPE_ALL are the cube core's, and a vector core skips what is issued to them.
enum pipe_t { PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_M, PIPE_MTE1, PIPE_FIX };
enum event_t {
  EVENT_ID0,
  EVENT_ID1,
  EVENT_ID2,
  EVENT_ID3,
  EVENT_ID4,
  EVENT_ID5,
  EVENT_ID6,
  EVENT_ID7
};

namespace AscendC {

// A tensor of these holds two in each byte.
struct int4b_t {
  uint8_t pair;
};

using RoundMode = jumar::sim::RoundMode;
using TEventID = int8_t;

enum class TPosition : uint8_t {
  GM,
  A1,
  A2,
  B1,
  B2,
  C1,
  C2,
  CO1,
  CO2,
  VECIN,
  VECOUT,
  VECCALC,
  LCM = VECCALC,
  TSCM,
  MAX
};
using QuePosition = TPosition;
enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX };

// The first hexadecimal digit is the source pipe, and the second is the destination.
enum class HardEvent : uint8_t {
  S_V = 0x01,
  S_MTE2 = 0x02,
  S_MTE3 = 0x03,
  V_S = 0x10,
  V_V = 0x11,
  V_MTE2 = 0x12,
  V_MTE3 = 0x13,
  MTE2_S = 0x20,
  MTE2_V = 0x21,
  MTE2_MTE3 = 0x23,
  MTE3_S = 0x30,
  MTE3_V = 0x31,
  MTE3_MTE2 = 0x32,
  // The rest are the cube core's, and a vector core skips them.
  MTE2_MTE1 = 0x40,
  MTE1_MTE2,
  MTE1_M,
  M_MTE1,
  MTE2_M,
  M_MTE2,
  MTE3_MTE1,
  MTE1_MTE3,
  M_FIX,
  FIX_M,
  MTE1_FIX,
  FIX_MTE1,
  MTE2_FIX,
  FIX_MTE2,
  FIX_MTE3,
  FIX_S,
  M_S,
  M_V,
  V_M,
  MTE1_V,
  V_MTE1,
  MAX,
};

enum class CacheMode {
  CACHE_MODE_DISABLE,
  CACHE_MODE_NORMAL,
  CACHE_MODE_LAST,
  CACHE_MODE_PERSISTENT = 4
};
enum class CacheRwMode { READ = 1, WRITE, RW };
enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC };

}  // namespace AscendC

namespace jumar::sim {

// This is the type of a parameter struct's field. In the strict mode, the simulated compiler's
// first pass gives it the vendor's width, and so finds the braces that would narrow a value.
#ifdef JUMAR_SIM_VENDOR_WIDTHS
template <class Vendors>
using Field = Vendors;
#else
template <class Vendors>
using Field = int64_t;
#endif

using Field8 = Field<uint8_t>;
using Field16 = Field<uint16_t>;
using Field32 = Field<uint32_t>;

constexpr Event EventOf(AscendC::HardEvent event) {
  const auto code = static_cast<uint8_t>(event);
  return {static_cast<Pipe>(code >> 4), static_cast<Pipe>(code & 15)};
}

template <class T>
constexpr Type TypeOf() {
  if constexpr (std::is_same_v<T, float>) {
    return Type::kFloat;
  } else if constexpr (std::is_same_v<T, half>) {
    return Type::kHalf;
  } else if constexpr (std::is_same_v<T, bfloat16_t>) {
    return Type::kBFloat16;
  } else if constexpr (std::is_same_v<T, AscendC::int4b_t>) {
    return Type::kInt4;
  } else {
    // A double can only be copied, as a 64-bit integer can.
    static_assert(std::is_arithmetic_v<T>, "a tensor holds float, half, bfloat16_t or integers");
    constexpr int kLog2Size = (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
    return static_cast<Type>(static_cast<int>(Type::kInt8) + 2 * kLog2Size + std::is_unsigned_v<T>);
  }
}

template <class T>
constexpr int64_t BytesOf(int64_t elements) {
  return TypeOf<T>() == Type::kInt4 ? elements / 2 : elements * static_cast<int64_t>(sizeof(T));
}

template <class T>
double NumberOf(T value) {
  if constexpr (std::is_same_v<T, bfloat16_t>) {
    return value.Widened();
  } else if constexpr (std::is_same_v<T, half>) {
    return static_cast<float>(value);
  } else {
    return static_cast<double>(value);
  }
}

}  // namespace jumar::sim
