// What the vector instructions compute: IEEE 754, with the device in its inf/NaN mode.
#include <limits>
#include <type_traits>

#include "numbers.h"
#include "vector_unit.h"

namespace jumar::sim {
namespace {

// Halves are computed in float and rounded once; integers wrap.
template <class T>
using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, float>;

template <class T>
T Narrow(Wide<T> value) {
  if constexpr (std::is_same_v<T, Half>) {
    return Half::Nearest(value);
  } else {
    return static_cast<T>(value);
  }
}

// Unlike fmax and fmin, these keep a NaN.
constexpr auto kMax = [](auto a, auto b) { return (a > b) | (a != a) ? a : b; };
constexpr auto kMin = [](auto a, auto b) { return (a < b) | (a != a) ? a : b; };
constexpr auto kAdd = [](auto a, auto b) { return a + b; };

class Unit {
 public:
  Unit(const VectorInstruction& in, const VectorLayout& layout, UnifiedBuffer& ub,
       std::optional<uint32_t> ulp_seed)
      : in_(in), layout_(layout), ub_(ub), ulp_seed_(ulp_seed) {}

  template <class T>
  void Arithmetic() {
    using W = Wide<T>;
    const W s = in_.scalar ? static_cast<W>(*static_cast<const T*>(in_.scalar)) : W{};
    switch (in_.opcode) {
      case Opcode::kAdd: return Map<T>([](W a, W b, W) { return a + b; });
      case Opcode::kSub: return Map<T>([](W a, W b, W) { return a - b; });
      case Opcode::kMul: return Map<T>([](W a, W b, W) { return a * b; });
      case Opcode::kMax: return Map<T>([](W a, W b, W) { return kMax(a, b); });
      case Opcode::kMin: return Map<T>([](W a, W b, W) { return kMin(a, b); });
      case Opcode::kAdds: return Map<T>([s](W a, W, W) { return a + s; });
      case Opcode::kMuls: return Map<T>([s](W a, W, W) { return a * s; });
      case Opcode::kMaxs: return Map<T>([s](W a, W, W) { return kMax(a, s); });
      case Opcode::kMins: return Map<T>([s](W a, W, W) { return kMin(a, s); });
      default:
        if constexpr (!std::is_integral_v<T>) FloatingPoint<T>(s);
    }
  }

  void Cast() {
    const Type to = in_.destination.tensor.type, from = in_.sources[0].tensor.type;
    const RoundMode mode = in_.round;
    if (from == Type::kHalf) return Widen<Half>();
    if (from == Type::kBFloat16) return Widen<BFloat16>();
    if (to == Type::kHalf) return RoundTo<Half>(mode);
    if (to == Type::kBFloat16) return RoundTo<BFloat16>(mode);
    if (from == Type::kInt32) {
      return Convert<float, int32_t>([mode](int32_t value) {
        // In units of the spacing of floats near `value`, the rounding is to an integer.
        const int shift = value == 0 ? 0 : std::max(0, std::ilogb(double(value)) - 23);
        return static_cast<float>(
            std::ldexp(RoundToInteger(std::ldexp(value, -shift), mode), shift));
      });
    }
    if (to == Type::kFloat) {
      return Convert<float, float>(
          [mode](float value) { return static_cast<float>(RoundToInteger(value, mode)); });
    }
    Convert<int32_t, float>([mode](float value) {
      const double rounded = std::isnan(value) ? 0 : RoundToInteger(value, mode);
      return static_cast<int32_t>(std::clamp<double>(rounded, INT32_MIN, INT32_MAX));
    });
  }

  template <class Word>
  void Duplicate() {
    Word value;
    std::memcpy(&value, in_.scalar, sizeof value);
    layout_.destination.ForEachRun([&](int64_t address, int64_t bytes) {
      std::fill_n(reinterpret_cast<Word*>(ub_.At(address)), bytes / sizeof(Word), value);
    });
  }

  template <class Word>
  void Copy() {
    Convert<Word, Word>([](Word value) { return value; });
  }

  template <class Word>
  void Brcb() {
    const Footprint& to = layout_.destination;
    const Word* from = reinterpret_cast<const Word*>(ub_.At(layout_.sources[0].start));
    for (int64_t repeat = 0; repeat < to.repeats; ++repeat) {
      for (int64_t block = 0; block < 8; ++block) {
        uint8_t* at = ub_.At(to.Repeat(repeat).start + block * to.block_stride * kBlockBytes);
        std::fill_n(reinterpret_cast<Word*>(at), kBlockBytes / sizeof(Word), *from++);
      }
    }
  }

 private:
  struct alignas(32) Spare {
    uint8_t bytes[kRepeatBytes];
  };

  // One repeat of an operand as an array: in place if its blocks are adjacent, else in `spare`.
  template <class T>
  T* Gather(const Footprint& footprint, int64_t repeat, Spare& spare) {
    uint8_t* first = ub_.At(footprint.Repeat(repeat).start);
    if (footprint.block_stride == 1) return reinterpret_cast<T*>(first);
    for (int64_t done = 0; done < footprint.bytes; done += kBlockBytes) {
      std::memcpy(spare.bytes + done, first + done * footprint.block_stride, kBlockBytes);
    }
    return reinterpret_cast<T*>(spare.bytes);
  }

  // Calls body(destination, first source, second source) for each repeat.
  template <class To, class From, class Body>
  void ForEachRepeat(Body body) {
    const Footprint& to = layout_.destination;
    Spare spare[3];
    for (int64_t repeat = 0; repeat < to.repeats; ++repeat) {
      const From* a = Gather<From>(layout_.sources[0], repeat, spare[0]);
      const From* b =
          layout_.source_count == 2 ? Gather<From>(layout_.sources[1], repeat, spare[1]) : a;
      body(Gather<To>(to, repeat, spare[2]), a, b);
      if (to.block_stride == 1) continue;
      for (int64_t done = 0; done < to.bytes; done += kBlockBytes) {
        std::memcpy(ub_.At(to.Repeat(repeat).start + done * to.block_stride), spare[2].bytes + done,
                    std::min(kBlockBytes, to.bytes - done));
      }
    }
  }

  // destination = function(first source, second source, destination)
  template <class T, class Function>
  void Map(Function function) {
    using W = Wide<T>;
    const int64_t lanes = layout_.lanes;
    ForEachRepeat<T, T>([=](T* to, const T* a, const T* b) {
      for (int64_t i = 0; i < lanes; ++i) {
        to[i] =
            Narrow<T>(function(static_cast<W>(a[i]), static_cast<W>(b[i]), static_cast<W>(to[i])));
      }
    });
  }

  // This is Map for the instructions whose rounding the documents leave open.
  template <class T, class Function>
  void MapInexactly(Function function) {
    if (!ulp_seed_) return Map<T>(function);
    Map<T>([function, seed = *ulp_seed_](float a, float b, float d) {
      return static_cast<float>(Perturb(Narrow<T>(function(a, b, d)), seed));
    });
  }

  template <class To, class From, class Function>
  void Convert(Function function) {
    const int64_t lanes = layout_.lanes;
    ForEachRepeat<To, From>([=](To* to, const From* from, const From*) {
      for (int64_t i = 0; i < lanes; ++i) to[i] = function(from[i]);
    });
  }

  template <class Narrow>
  void Widen() {
    Convert<float, Narrow>([](Narrow value) { return static_cast<float>(value); });
  }

  template <class Narrow>
  void RoundTo(RoundMode mode) {
    if (mode == RoundMode::CAST_RINT || mode == RoundMode::CAST_NONE) {
      Convert<Narrow, float>([](float value) { return Narrow::Nearest(value); });
    } else {
      Convert<Narrow, float>([mode](float value) { return Round<Narrow>(value, mode); });
    }
  }

  // Pairwise within a repeat, and from one repeat to the next in turn.
  template <class T, class Combine>
  void ReduceAll(Combine combine, float identity) {
    constexpr int64_t kLanes = kRepeatBytes / sizeof(T);
    const T* from = reinterpret_cast<const T*>(ub_.At(layout_.sources[0].start));
    const auto both = [&](T a, T b) {
      return Narrow<T>(combine(static_cast<float>(a), static_cast<float>(b)));
    };
    T total = Narrow<T>(identity);
    for (int64_t first = 0; first < layout_.lanes; first += kLanes) {
      T level[kLanes];
      std::fill(std::copy_n(from + first, std::min(kLanes, layout_.lanes - first), level),
                std::end(level), Narrow<T>(identity));
      for (int64_t count = kLanes / 2; count > 0; count /= 2) {
        for (int64_t i = 0; i < count; ++i) level[i] = both(level[2 * i], level[2 * i + 1]);
      }
      total = both(total, level[0]);
    }
    *reinterpret_cast<T*>(ub_.At(layout_.destination.start)) = total;
  }

  // Combines neighbours pairwise until each group of kGroup lanes is one value.
  template <class T, int kGroup, class Combine>
  void Reduce(Combine combine, float identity) {
    constexpr int kLanes = kRepeatBytes / sizeof(T);
    const int64_t lanes = layout_.lanes, results = layout_.destination.bytes / sizeof(T);
    ForEachRepeat<T, T>([=](T* to, const T* from, const T*) {
      T level[2][kLanes];
      if (lanes < kLanes) {
        std::fill(std::copy_n(from, lanes, level[0]), std::end(level[0]), Narrow<T>(identity));
        from = level[0];
      }
#pragma GCC unroll 8
      for (int count = kLanes / 2, turn = 1; count >= kLanes / kGroup; count /= 2, turn ^= 1) {
        for (int i = 0; i < count; ++i) {
          level[turn][i] = Narrow<T>(
              combine(static_cast<float>(from[2 * i]), static_cast<float>(from[2 * i + 1])));
        }
        from = level[turn];
      }
      for (int i = 0; i < kLanes / kGroup && i < results; ++i) to[i] = from[i];
    });
  }

  // The documents do not say whether the multiply-adds round once or twice. Twice is the worse.
  template <class T>
  void FloatingPoint(float s) {
    constexpr int kRepeat = kRepeatBytes / sizeof(T), kBlock = kBlockBytes / sizeof(T);
    constexpr float kLowest = -std::numeric_limits<float>::infinity();
    using W = float;
    switch (in_.opcode) {
      case Opcode::kDiv: return MapInexactly<T>([](W a, W b, W) { return a / b; });
      case Opcode::kMulAddDst: return Map<T>([](W a, W b, W d) { return a * b + d; });
      case Opcode::kFusedMulAdd: return Map<T>([](W a, W b, W d) { return a * d + b; });
      case Opcode::kAxpy: return Map<T>([s](W a, W, W d) { return a * s + d; });
      case Opcode::kAbs: return Map<T>([](W a, W, W) { return std::fabs(a); });
      case Opcode::kRelu: return Map<T>([](W a, W, W) { return kMax(a, 0.0f); });
      case Opcode::kExp: return MapInexactly<T>([](W a, W, W) { return std::exp(a); });
      case Opcode::kLn: return Map<T>([](W a, W, W) { return std::log(a); });
      case Opcode::kSqrt: return MapInexactly<T>([](W a, W, W) { return std::sqrt(a); });
      case Opcode::kRsqrt: return Map<T>([](W a, W, W) { return Coarsen(1 / std::sqrt(a)); });
      case Opcode::kReciprocal: return Map<T>([](W a, W, W) { return Coarsen(1 / a); });
      case Opcode::kWholeReduceSum: return Reduce<T, kRepeat>(kAdd, 0.0f);
      case Opcode::kWholeReduceMax: return Reduce<T, kRepeat>(kMax, kLowest);
      case Opcode::kBlockReduceSum: return Reduce<T, kBlock>(kAdd, 0.0f);
      case Opcode::kBlockReduceMax: return Reduce<T, kBlock>(kMax, kLowest);
      case Opcode::kReduceSum: return ReduceAll<T>(kAdd, 0.0f);
      case Opcode::kReduceMax: return ReduceAll<T>(kMax, kLowest);
      default: __builtin_unreachable();
    }
  }

  const VectorInstruction& in_;
  const VectorLayout& layout_;
  UnifiedBuffer& ub_;
  const std::optional<uint32_t> ulp_seed_;
};

}  // namespace

void Compute(const VectorInstruction& in, const VectorLayout& layout, UnifiedBuffer& ub,
             std::optional<uint32_t> ulp_seed) {
  Unit unit(in, layout, ub, ulp_seed);
  const Type type = in.destination.tensor.type;
  const bool wide = SizeOf(type) == 4;
  if (in.opcode == Opcode::kCast) return unit.Cast();
  if (in.opcode == Opcode::kBrcb) return wide ? unit.Brcb<uint32_t>() : unit.Brcb<uint16_t>();
  if (in.opcode == Opcode::kCopy) return wide ? unit.Copy<uint32_t>() : unit.Copy<uint16_t>();
  if (in.opcode == Opcode::kDuplicate) {
    return wide ? unit.Duplicate<uint32_t>() : unit.Duplicate<uint16_t>();
  }
  if (type == Type::kFloat) return unit.Arithmetic<float>();
  if (type == Type::kHalf) return unit.Arithmetic<Half>();
  return wide ? unit.Arithmetic<int32_t>() : unit.Arithmetic<int16_t>();
}

uint16_t FloatToHalfBits(float value) { return Half::Nearest(value).bits; }
float HalfBitsToFloat(uint16_t bits) { return static_cast<float>(Half{bits}); }

}  // namespace jumar::sim
