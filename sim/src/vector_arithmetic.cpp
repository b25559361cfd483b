// Computes the vector instructions by IEEE 754, as a device does in its inf/NaN mode.
#include <limits>
#include <tuple>
#include <type_traits>

#include "numbers.h"
#include "vector_unit.h"

namespace jumar::sim {
namespace {

// These are the C++ types of the elements, in the order of Type.
using Elements = std::tuple<float, Half, BFloat16, int8_t, uint8_t, int16_t, uint16_t, int32_t,
                            uint32_t, int64_t, uint64_t>;
template <Type kType>
using Element = std::tuple_element_t<static_cast<size_t>(kType), Elements>;

// Elements are moved as unsigned integers of their size, which keeps every bit.
template <class T>
using BitsOf = std::tuple_element_t<sizeof(T) / 2, std::tuple<uint8_t, uint16_t, uint32_t>>;

constexpr auto kPlus = [](auto a, auto b) { return a + b; };
constexpr auto kMinus = [](auto a, auto b) { return a - b; };
constexpr auto kTimes = [](auto a, auto b) { return a * b; };
constexpr auto kDivide = [](auto a, auto b) { return a / b; };
// Unlike fmax and fmin, these keep a NaN.
constexpr auto kLarger = [](auto a, auto b) { return ((a > b) | (a != a)) ? a : b; };
constexpr auto kSmaller = [](auto a, auto b) { return ((a < b) | (a != a)) ? a : b; };

// Returns one repeat of an operand as an array. If its blocks are apart, they are copied to
// `spare`.
template <class T>
T* Gather(UnifiedBuffer& ub, const Footprint& footprint, int64_t repeat, uint8_t* spare) {
  uint8_t* first = ub.At(footprint.Repeat(repeat).start);
  if (footprint.block_stride == 1) return reinterpret_cast<T*>(first);
  for (int64_t done = 0; done < footprint.bytes; done += kBlockBytes) {
    std::memcpy(spare + done, first + done * footprint.block_stride, kBlockBytes);
  }
  return reinterpret_cast<T*>(spare);
}

// Calls body(destination, first source, second source) for each repeat.
template <class To, class From, int kSources = 1, class Body>
void ForEachRepeat(const Execution& run, Body body) {
  const Footprint& to = run.layout.destination;
  alignas(32) uint8_t spare[3][kRepeatBytes];
  for (int64_t repeat = 0; repeat < to.repeats; ++repeat) {
    const From* a = Gather<From>(run.ub, run.layout.sources[0], repeat, spare[0]);
    const From* b =
        kSources == 2 ? Gather<From>(run.ub, run.layout.sources[1], repeat, spare[1]) : a;
    body(Gather<To>(run.ub, to, repeat, spare[2]), a, b);
    if (to.block_stride == 1) continue;
    for (int64_t done = 0; done < to.bytes; done += kBlockBytes) {
      std::memcpy(run.ub.At(to.Repeat(repeat).start + done * to.block_stride), spare[2] + done,
                  std::min(kBlockBytes, to.bytes - done));
    }
  }
}

template <class To, class From, class Function>
void Transform(const Execution& run, Function function) {
  ForEachRepeat<To, From>(run,
                          [=, lanes = run.layout.lanes](To* to, const From* from, const From*) {
                            for (int64_t i = 0; i < lanes; ++i) to[i] = function(from[i]);
                          });
}

template <class To, class From>
To Converted(From value, RoundMode mode) {
  if constexpr (std::is_class_v<To>) {
    return Round<To>(static_cast<float>(value), mode);
  } else if constexpr (std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    const auto wide = static_cast<float>(value);
    const double rounded = std::isnan(wide) ? 0 : RoundToInteger(wide, mode);
    return static_cast<To>(std::clamp<double>(rounded, Limits::min(), Limits::max()));
  } else if constexpr (std::is_integral_v<From>) {
    // In units of the spacing of floats near `value`, the rounding is to an integer.
    const int shift = value == 0 ? 0 : std::max(0, std::ilogb(double(value)) - 23);
    return static_cast<float>(std::ldexp(RoundToInteger(std::ldexp(value, -shift), mode), shift));
  } else if constexpr (std::is_class_v<From>) {
    return static_cast<float>(value);
  } else {
    return static_cast<float>(RoundToInteger(value, mode));
  }
}

template <class To, class From>
void ConvertAll(const Execution& run) {
  const RoundMode mode = run.in.round;
  // Kernels mostly round to the nearest, and that loop vectorises.
  if constexpr (std::is_class_v<To>) {
    if (mode == RoundMode::CAST_RINT || mode == RoundMode::CAST_NONE) {
      return Transform<To, From>(run, [](From value) { return To::Nearest(value); });
    }
  }
  Transform<To, From>(run, [mode](From value) { return Converted<To>(value, mode); });
}

template <Type kFrom, Type kTo>
constexpr Conversion Between(unsigned round_modes) {
  return {kFrom, kTo, round_modes, ConvertAll<Element<kTo>, Element<kFrom>>};
}

constexpr unsigned kExact = SetOf({RoundMode::CAST_NONE});
constexpr unsigned kRounding =
    SetOf({RoundMode::CAST_RINT, RoundMode::CAST_FLOOR, RoundMode::CAST_CEIL, RoundMode::CAST_ROUND,
           RoundMode::CAST_TRUNC});
constexpr Conversion kConversions[] = {
    Between<Type::kHalf, Type::kFloat>(kExact),
    Between<Type::kBFloat16, Type::kFloat>(kExact),
    Between<Type::kFloat, Type::kHalf>(kExact | kRounding | SetOf({RoundMode::CAST_ODD})),
    Between<Type::kFloat, Type::kBFloat16>(kRounding),
    Between<Type::kFloat, Type::kFloat>(kRounding),
    Between<Type::kFloat, Type::kInt32>(kRounding),
    Between<Type::kInt32, Type::kFloat>(kExact | kRounding),
};

// Computes one instruction, whose destination has elements of type T.
template <Opcode kOpcode, class T>
class Unit {
 public:
  explicit Unit(const Execution& run) : run_(run) {}

  void Run() {
#define JUMAR_SIM_INSTRUCTION(Name, signature, types, destination, cycles, ...) \
  if constexpr (kOpcode == Opcode::k##Name) __VA_ARGS__;
#include "sim/vector_instructions.h"
  }

 private:
  static constexpr Definition kDefinition = DefinitionOf(kOpcode);
  static constexpr int kLanes = kRepeatBytes / sizeof(T);

  // A 16-bit float is computed in float and rounded once. An integer wraps around.
  using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, float>;

  static T Narrow(Wide value) {
    if constexpr (std::is_class_v<T>) {
      return T::Nearest(value);
    } else {
      return static_cast<T>(value);
    }
  }

  template <class Function>
  void Map(Function function) {
    const Wide scalar = kDefinition.has_scalar ? Wide(*static_cast<const T*>(run_.in.scalar)) : 0;
    const int64_t lanes = run_.layout.lanes;
    ForEachRepeat<T, T, kDefinition.sources>(run_, [=](T* to, const T* a, const T* b) {
      for (int64_t i = 0; i < lanes; ++i) {
        [[maybe_unused]] const Wide second = kDefinition.has_scalar ? scalar : Wide(b[i]);
        if constexpr (kDefinition.destination == Destination::kReadAndWritten) {
          to[i] = Narrow(function(Wide(a[i]), second, Wide(to[i])));
        } else if constexpr (kDefinition.sources + kDefinition.has_scalar == 2) {
          to[i] = Narrow(function(Wide(a[i]), second));
        } else {
          to[i] = Narrow(function(Wide(a[i])));
        }
      }
    });
  }

  // This is Map for the instructions whose rounding the documents leave open.
  template <class Function>
  void MapInexactly(Function function) {
    if (!run_.ulp_seed) return Map(function);
    Map([function, seed = *run_.ulp_seed](auto... operands) {
      return static_cast<float>(Perturb(Narrow(function(operands...)), seed));
    });
  }

  void Convert() {
    FindConversion(run_.in.sources[0].tensor.type, run_.in.destination.tensor.type)->compute(run_);
  }

  void CopyBits() {
    Transform<BitsOf<T>, BitsOf<T>>(run_, [](auto bits) { return bits; });
  }

  void GatherBits() {
    const VectorLayout& layout = run_.layout;
    const int64_t base = layout.sources[0].start + *static_cast<const uint32_t*>(run_.in.scalar);
    const auto* offsets = reinterpret_cast<const uint32_t*>(run_.ub.At(layout.sources[1].start));
    auto* to = reinterpret_cast<BitsOf<T>*>(run_.ub.At(layout.destination.start));
    for (int64_t i = 0; i < layout.lanes; ++i)
      std::memcpy(to + i, run_.ub.At(base + offsets[i]), sizeof(T));
  }

  void FillWithScalar() {
    const auto bits = BitCast<BitsOf<T>>(*static_cast<const T*>(run_.in.scalar));
    run_.layout.destination.ForEachRun([&](int64_t address, int64_t bytes) {
      std::fill_n(reinterpret_cast<BitsOf<T>*>(run_.ub.At(address)), bytes / sizeof(T), bits);
    });
  }

  // Fills each block of the destination with the source's next element.
  void FillBlocks() {
    const Footprint& to = run_.layout.destination;
    const auto* from = reinterpret_cast<BitsOf<T>*>(run_.ub.At(run_.layout.sources[0].start));
    for (int64_t repeat = 0; repeat < to.repeats; ++repeat) {
      for (int64_t block = 0; block < 8; ++block) {
        uint8_t* at = run_.ub.At(to.Repeat(repeat).start + block * to.block_stride * kBlockBytes);
        std::fill_n(reinterpret_cast<BitsOf<T>*>(at), kBlockBytes / sizeof(T), *from++);
      }
    }
  }

  // Combines neighbours pairwise, until each repeat or each block is one value.
  template <class Combine>
  void Reduce(Combine combine, float identity) {
    constexpr int kResults = kDefinition.pattern == Pattern::kWholeReduce ? 1 : 8;
    const int64_t lanes = run_.layout.lanes, results = run_.layout.destination.bytes / sizeof(T);
    ForEachRepeat<T, T>(run_, [=](T* to, const T* from, const T*) {
      T level[2][kLanes];
      if (lanes < kLanes) {
        std::fill(std::copy_n(from, lanes, level[0]), std::end(level[0]), Narrow(identity));
        from = level[0];
      }
#pragma GCC unroll 8
      for (int count = kLanes / 2, turn = 1; count >= kResults; count /= 2, turn ^= 1) {
        for (int i = 0; i < count; ++i) {
          level[turn][i] = Narrow(combine(Wide(from[2 * i]), Wide(from[2 * i + 1])));
        }
        from = level[turn];
      }
      for (int i = 0; i < kResults && i < results; ++i) to[i] = from[i];
    });
  }

  // Combines the elements of a repeat pairwise, and then the repeats one after another.
  template <class Combine>
  void ReduceAll(Combine combine, float identity) {
    const T* from = reinterpret_cast<const T*>(run_.ub.At(run_.layout.sources[0].start));
    const auto both = [&](T a, T b) { return Narrow(combine(Wide(a), Wide(b))); };
    T total = Narrow(identity);
    for (int64_t first = 0; first < run_.layout.lanes; first += kLanes) {
      const int64_t lanes = std::min<int64_t>(kLanes, run_.layout.lanes - first);
      T level[kLanes];
      std::fill(std::copy_n(from + first, lanes, level), std::end(level), Narrow(identity));
      for (int64_t count = kLanes / 2; count > 0; count /= 2) {
        for (int64_t i = 0; i < count; ++i) level[i] = both(level[2 * i], level[2 * i + 1]);
      }
      total = both(total, level[0]);
    }
    *reinterpret_cast<T*>(run_.ub.At(run_.layout.destination.start)) = total;
  }

  const Execution& run_;
};

// Finds the destination's type, from number kIndex on. Only the types that the entry lists are
// compiled, so its arithmetic need not suit any other.
template <Opcode kOpcode, size_t kIndex = 0>
void ComputeForType(const Execution& run) {
  constexpr auto kType = static_cast<Type>(kIndex);
  if constexpr (Has(DefinitionOf(kOpcode).types, kType)) {
    if (run.in.destination.tensor.type == kType) return Unit<kOpcode, Element<kType>>(run).Run();
  }
  if constexpr (kIndex + 1 < std::tuple_size_v<Elements>) ComputeForType<kOpcode, kIndex + 1>(run);
}

}  // namespace

void Compute(const Execution& run) {
  switch (run.in.opcode) {
#define JUMAR_SIM_INSTRUCTION(Name, ...) \
  case Opcode::k##Name: return ComputeForType<Opcode::k##Name>(run);
#include "sim/vector_instructions.h"
  }
}

const Conversion* FindConversion(Type from, Type to) {
  for (const Conversion& conversion : kConversions) {
    if (conversion.from == from && conversion.to == to) return &conversion;
  }
  return nullptr;
}

uint16_t FloatToHalfBits(float value) { return Half::Nearest(value).bits; }
float HalfBitsToFloat(uint16_t bits) { return static_cast<float>(Half{bits}); }

}  // namespace jumar::sim
