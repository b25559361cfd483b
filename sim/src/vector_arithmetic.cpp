// Computes the vector instructions by IEEE 754, as a device does in its inf/NaN mode.
#include <limits>
#include <vector>

#include "repeats.h"

namespace jumar::sim {
namespace {

// Elements are moved as unsigned integers of their size, which keeps every bit.
template <class T>
using BitsOf = std::tuple_element_t<sizeof(T) / 2, std::tuple<uint8_t, uint16_t, uint32_t>>;

constexpr auto kPlus = [](auto a, auto b) { return a + b; };
constexpr auto kMinus = [](auto a, auto b) { return a - b; };
constexpr auto kTimes = [](auto a, auto b) { return a * b; };
constexpr auto kDivide = [](auto a, auto b) { return a / b; };
constexpr auto kRectify = [](auto a) { return kLarger(a, decltype(a){0}); };

// A signed number keeps its sign bit, and loses the bits below that.
template <class T>
int64_t ShiftedLeft(int64_t value, uint64_t bits) {
  const auto shifted = static_cast<int64_t>(bits > 32 ? 0 : static_cast<uint64_t>(value) << bits);
  constexpr int64_t kMagnitude = std::numeric_limits<T>::max();
  return (shifted & kMagnitude) | (value & ~kMagnitude);
}

template <class Number>
bool Holds(Comparison comparison, Number a, Number b) {
  switch (comparison) {
    case Comparison::LT: return a < b;
    case Comparison::GT: return a > b;
    case Comparison::EQ: return a == b;
    case Comparison::LE: return a <= b;
    case Comparison::GE: return a >= b;
    case Comparison::NE: break;
  }
  return a != b;
}

void ComputeCast(const Execution& run) {
  FindConversion(run.in.sources[0].tensor.type, run.in.destination.tensor.type)->compute(run);
}

// Computes one instruction, in the type T.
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
    if constexpr (std::is_same_v<T, float> &&
                  (kOpcode == Opcode::kAxpy || kOpcode == Opcode::kMulAddDst)) {
      if (run_.in.sources[0].tensor.type == Type::kHalf) return MapFrom<Half>(function);
    }
    if constexpr (kMayFlush) {
      if (run_.architecture == Architecture::k950) {
        return MapFrom<T>(
            [=](auto... operands) { return Flushed(function(Flushed(operands)...)); });
      }
    }
    MapFrom<T>(function);
  }

  // A 950 takes a subnormal operand or result of these instructions to be zero.
  static constexpr bool kMayFlush = kOpcode == Opcode::kExp || kOpcode == Opcode::kLn ||
                                    kOpcode == Opcode::kSqrt || kOpcode == Opcode::kRsqrt ||
                                    kOpcode == Opcode::kDiv || kOpcode == Opcode::kReciprocal;

  static float Flushed(float value) {
    constexpr float kLeastNormal = std::is_same_v<T, float> ? 0x1p-126f : 0x1p-14f;
    return std::fabs(value) < kLeastNormal ? std::copysign(0.0f, value) : value;
  }

  template <class From, class Function>
  void MapFrom(Function function) {
    const Wide scalar =
        kDefinition.has_scalar ? Wide(*static_cast<const From*>(run_.in.scalar)) : 0;
    const int64_t lanes = run_.layout.lanes;
    ForEachRepeat<T, From, kDefinition.sources>(run_, [=](T* to, const From* a, const From* b) {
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

  void Convert() { ComputeCast(run_); }

  void CopyBits() {
    Transform<BitsOf<T>, BitsOf<T>>(run_, [](auto bits) { return bits; });
  }

  void GatherBits() {
    const VectorLayout& layout = run_.layout;
    const int64_t base = layout.sources[0].start + *static_cast<const uint32_t*>(run_.in.scalar);
    for (int64_t repeat = 0; repeat < layout.destination.repeats; ++repeat) {
      const auto* offsets =
          reinterpret_cast<const uint32_t*>(run_.ub.At(layout.sources[1].Repeat(repeat).start));
      auto* to = reinterpret_cast<BitsOf<T>*>(run_.ub.At(layout.destination.Repeat(repeat).start));
      for (int64_t i = 0; i < layout.lanes; ++i) {
        if (layout.IsActive(i)) std::memcpy(to + i, run_.ub.At(base + offsets[i]), sizeof(T));
      }
    }
  }

  void CompareLanes() {
    const Wide scalar = kDefinition.has_scalar ? Wide(*static_cast<const T*>(run_.in.scalar)) : 0;
    ForEachRepeat<uint8_t, T, kDefinition.sources>(run_, [&](uint8_t* to, const T* a, const T* b) {
      for (int64_t first = 0; first < run_.layout.lanes; first += 8) {
        unsigned bits = 0;
        for (int64_t i = first; i < first + 8; ++i) {
          const Wide second = kDefinition.has_scalar ? scalar : Wide(b[i]);
          bits |= Holds(run_.in.comparison, Wide(a[i]), second) << i % 8;
        }
        to[first / 8] = static_cast<uint8_t>(bits);
      }
    });
  }

  void SelectLanes() {
    const uint8_t* choices = run_.ub.At(run_.layout.choices.start);
    const bool reuses_choices = run_.in.select_mode == SelectMode::VSEL_CMPMASK_SPR;
    const auto* scalar = static_cast<const T*>(run_.in.scalar);
    int64_t first = 0;
    const auto select = [&](T* to, const T* a, const T* b) {
      for (int64_t i = 0; i < run_.layout.lanes; ++i) {
        const int64_t bit = reuses_choices ? i % kLanes : first + i;
        to[i] = choices[bit / 8] >> bit % 8 & 1 ? a[i] : scalar ? *scalar : b[i];
      }
      first += kLanes;
    };
    scalar ? ForEachRepeat<T, T, 1>(run_, select) : ForEachRepeat<T, T, 2>(run_, select);
  }

  void FillWithIndices() {
    Wide first = Wide(*static_cast<const T*>(run_.in.scalar));
    ForEachRepeat<T, T>(run_, [&](T* to, const T*, const T*) {
      for (int64_t i = 0; i < run_.layout.lanes; ++i) to[i] = Narrow(first + i);
      first += kLanes;
    });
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

  // Returns a whole repeat, in which the lanes that take no part hold `identity`.
  const T* Filled(const T* from, int64_t lanes, float identity, T* spare) const {
    const bool has_gaps = run_.layout.sources[0].HasGaps();
    if (lanes == kLanes && !has_gaps) return from;
    std::fill(std::copy_n(from, lanes, spare), spare + kLanes, Narrow(identity));
    for (int64_t i = 0; has_gaps && i < lanes; ++i) {
      if (!run_.layout.IsActive(i)) spare[i] = Narrow(identity);
    }
    return spare;
  }

  // Combines neighbours pairwise until kResults values are left, and returns those.
  template <int kResults, class Combine>
  static const T* Fold(const T* from, Combine combine, T (&level)[2][kLanes]) {
#pragma GCC unroll 8
    for (int count = kLanes / 2, turn = 1; count >= kResults; count /= 2, turn ^= 1) {
      for (int i = 0; i < count; ++i) {
        level[turn][i] = Narrow(combine(Wide(from[2 * i]), Wide(from[2 * i + 1])));
      }
      from = level[turn];
    }
    return from;
  }

  // Returns the first active lane that holds `extreme`, or -1.
  int64_t LaneOf(T extreme, const T* from, int64_t lanes) const {
    for (int64_t i = 0; i < lanes; ++i) {
      const bool same = Wide(from[i]) == Wide(extreme) || std::isnan(Wide(from[i]));
      if (same && run_.layout.IsActive(i)) return i;
    }
    return -1;
  }

  // An index has the bits of an unsigned integer, whatever the tensor's type.
  void StoreWithIndex(T* to, T value, int64_t index) const {
    const T bits = BitCast<T>(static_cast<BitsOf<T>>(index));
    if (run_.in.order == ReduceOrder::ORDER_ONLY_INDEX) {
      const auto word = static_cast<uint32_t>(index);
      std::memcpy(static_cast<void*>(to), &word, sizeof word);
    } else {
      const bool value_first = run_.in.order == ReduceOrder::ORDER_VALUE_INDEX;
      to[0] = value_first ? value : bits;
      to[1] = value_first ? bits : value;
    }
  }

  // Reduces each repeat, each block or each pair to one value.
  template <class Combine>
  void Reduce(Combine combine, float identity) {
    constexpr int kResults = kDefinition.pattern == Pattern::kWholeReduce   ? 1
                             : kDefinition.pattern == Pattern::kBlockReduce ? 8
                                                                            : kLanes / 2;
    const int64_t lanes = run_.layout.lanes, results = run_.layout.destination.bytes / sizeof(T);
    const bool has_index = run_.in.order != ReduceOrder::ORDER_ONLY_VALUE;
    ForEachRepeat<T, T>(run_, [&](T* to, const T* from, const T*) {
      T level[2][kLanes];
      const T* folded = Fold<kResults>(Filled(from, lanes, identity, level[0]), combine, level);
      if (has_index) return StoreWithIndex(to, *folded, LaneOf(*folded, from, lanes));
      for (int i = 0; i < kResults && i < results; ++i) to[i] = folded[i];
    });
  }

  // Combines the elements of each repeat pairwise. The count form then takes the repeats one after
  // another, and the masked form takes them pairwise too.
  template <class Combine>
  void ReduceAll(Combine combine, float identity) {
    const VectorLayout& layout = run_.layout;
    const Footprint& source = layout.sources[0];
    const int64_t repeats =
        layout.is_counted ? (layout.lanes + kLanes - 1) / kLanes : source.repeats;
    const int64_t step = layout.is_counted ? kRepeatBytes : source.repeat_step;
    const auto repeat_at = [&](int64_t k) {
      return reinterpret_cast<const T*>(run_.ub.At(source.start + k * step));
    };
    const auto lanes_of = [&](int64_t k) {
      return layout.is_counted ? std::min<int64_t>(kLanes, layout.lanes - k * kLanes)
                               : layout.lanes;
    };
    const auto both = [&](T a, T b) { return Narrow(combine(Wide(a), Wide(b))); };

    std::vector<T> parts;
    for (int64_t k = 0; k < repeats; ++k) {
      T level[2][kLanes];
      parts.push_back(
          *Fold<1>(Filled(repeat_at(k), lanes_of(k), identity, level[0]), combine, level));
    }
    for (int64_t k = 1; layout.is_counted && k < repeats; ++k) parts[0] = both(parts[0], parts[k]);
    for (int64_t apart = 1; !layout.is_counted && apart < repeats; apart *= 2) {
      for (int64_t k = 0; k + apart < repeats; k += 2 * apart)
        parts[k] = both(parts[k], parts[k + apart]);
    }

    auto* to = reinterpret_cast<T*>(run_.ub.At(layout.destination.start));
    for (int64_t k = 0; run_.in.order != ReduceOrder::ORDER_ONLY_VALUE && k < repeats; ++k) {
      const int64_t lane = LaneOf(parts[0], repeat_at(k), lanes_of(k));
      if (lane >= 0) return StoreWithIndex(to, parts[0], k * step / sizeof(T) + lane);
    }
    *to = parts[0];
  }

  const Execution& run_;
};

// Finds the instruction's type, from number kIndex on. Only the types that the entry lists are
// compiled, so its arithmetic need not suit any other.
template <Opcode kOpcode, size_t kIndex = 0>
void ComputeForType(const Execution& run) {
  constexpr auto kType = static_cast<Type>(kIndex);
  if constexpr (Has(DefinitionOf(kOpcode).types, kType)) {
    if (ComputedType(run.in) == kType) return Unit<kOpcode, Element<kType>>(run).Run();
  }
  if constexpr (kIndex + 1 < std::tuple_size_v<Elements>) ComputeForType<kOpcode, kIndex + 1>(run);
}

}  // namespace

void Compute(const Execution& run) {
  if (run.in.destination.tensor.type == Type::kInt4) return ComputeCast(run);
  switch (run.in.opcode) {
#define JUMAR_SIM_INSTRUCTION(Name, ...) \
  case Opcode::k##Name: return ComputeForType<Opcode::k##Name>(run);
#include "sim/vector_instructions.h"
  }
}

}  // namespace jumar::sim
