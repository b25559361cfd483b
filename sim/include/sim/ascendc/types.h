// Defines Ascend C's qualifiers, scalar types and enumerations.
#pragma once

#include <cstdint>
#include <type_traits>

#include "sim/instructions.h"

#define __aicore__
#define __global__
#define __gm__
#define GM_ADDR __gm__ uint8_t*

// This is the last parameter of every call. It records the caller's file and line.
#define JUMAR_SIM_SITE ::jumar::sim::Site site = ::jumar::sim::Site::Here()

// A kernel that manages UB itself says with this that a LocalTensor's values are no longer needed.
#define JUMAR_SIM_DISCARD(tensor) ::jumar::sim::Discard((tensor).handle)

// The scalar unit has no 16-bit arithmetic, and cannot convert bfloat16, so neither can these.
struct half {
  half() = default;
  half(float value) : bits(jumar::sim::FloatToHalfBits(value)) {}
  explicit operator float() const { return jumar::sim::HalfBitsToFloat(bits); }

  uint16_t bits;
};

struct bfloat16_t {
  uint16_t bits;
};

enum pipe_t { PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_ALL };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5 };

namespace AscendC {

using RoundMode = jumar::sim::RoundMode;
using TPosition = jumar::sim::Position;
using QuePosition = TPosition;
using TEventID = int8_t;

// The first hexadecimal digit is the source pipe, and the second is the destination.
enum class HardEvent : uint8_t {
  S_V = 0x01,
  S_MTE2 = 0x02,
  S_MTE3 = 0x03,
  V_S = 0x10,
  V_MTE2 = 0x12,
  V_MTE3 = 0x13,
  MTE2_S = 0x20,
  MTE2_V = 0x21,
  MTE2_MTE3 = 0x23,
  MTE3_S = 0x30,
  MTE3_V = 0x31,
  MTE3_MTE2 = 0x32,
};

enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };

inline void InitSocState() { jumar::sim::InitState(); }

inline int64_t GetBlockIdx() { return jumar::sim::BlockIndex(); }
inline int64_t GetBlockNum() { return jumar::sim::BlockCount(); }

}  // namespace AscendC

namespace jumar::sim {

// This is the type of a parameter struct's field. The simulated compiler's first pass gives it the
// vendor's width, and so finds the braces that would narrow a value.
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
  } else {
    static_assert(std::is_integral_v<T>, "a tensor holds float, half, bfloat16_t or integers");
    constexpr int kLog2Size = (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
    return static_cast<Type>(static_cast<int>(Type::kInt8) + 2 * kLog2Size + std::is_unsigned_v<T>);
  }
}

}  // namespace jumar::sim
