// Turns the entries of sim/vector_instructions.h into the table that checks, arithmetic and timing
// all read.
#pragma once

#include <initializer_list>
#include <optional>

#include "footprint.h"
#include "sim/timing.h"
#include "unified_buffer.h"

namespace jumar::sim {

template <class Enum>
constexpr unsigned SetOf(std::initializer_list<Enum> members) {
  unsigned set = 0;
  for (const Enum member : members) set |= 1u << static_cast<int>(member);
  return set;
}

template <class Enum>
constexpr bool Has(unsigned set, Enum member) {
  return set >> static_cast<int>(member) & 1;
}

constexpr unsigned kFloats = SetOf({Type::kFloat, Type::kHalf});
constexpr unsigned kNumbers = kFloats | SetOf({Type::kInt16, Type::kInt32});
constexpr unsigned kUnsigned = SetOf({Type::kUint16, Type::kUint32});
constexpr unsigned kIntegers = kUnsigned | SetOf({Type::kInt16, Type::kInt32});
constexpr unsigned kShorts = SetOf({Type::kInt16, Type::kUint16});
constexpr unsigned kRectified = kFloats | SetOf({Type::kInt16});
constexpr unsigned kFloatsAndInt32 = kFloats | SetOf({Type::kInt32});
constexpr unsigned kWords = kNumbers | kUnsigned | SetOf({Type::kBFloat16});
constexpr unsigned kAllTypes = ~0u;

// This says which elements of the source make which elements of the destination.
enum class Pattern {
  kElementwise,
  kBrcb,
  kGather,
  kCompare,
  kWholeReduce,
  kBlockReduce,
  kPairReduce,
  kReduceAll
};

struct Signature {
  Pattern pattern;
  int sources;
  bool has_scalar;
  int64_t max_repeat_stride;
};

constexpr Signature kBinarySignature{Pattern::kElementwise, 2, false, UINT8_MAX};
constexpr Signature kWithScalarSignature{Pattern::kElementwise, 1, true, UINT8_MAX};
constexpr Signature kUnarySignature{Pattern::kElementwise, 1, false, UINT8_MAX};
constexpr Signature kBitwiseSignature = kBinarySignature;
constexpr Signature kWideningBinarySignature = kBinarySignature;
constexpr Signature kWideningWithScalarSignature = kWithScalarSignature;
constexpr Signature kSelectSignature = kBinarySignature;
constexpr Signature kCompareSignature{Pattern::kCompare, 2, false, UINT8_MAX};
constexpr Signature kCompareWithScalarSignature{Pattern::kCompare, 1, true, UINT8_MAX};
constexpr Signature kPairReduceSignature{Pattern::kPairReduce, 1, false, UINT16_MAX};
constexpr Signature kCastSignature = kUnarySignature;
constexpr Signature kCopySignature{Pattern::kElementwise, 1, false, 4095};
constexpr Signature kDuplicateSignature{Pattern::kElementwise, 0, true, UINT8_MAX};
constexpr Signature kBrcbSignature{Pattern::kBrcb, 1, false, UINT16_MAX};
constexpr Signature kGatherSignature{Pattern::kGather, 2, true, UINT16_MAX};
constexpr Signature kBlockReduceSignature{Pattern::kBlockReduce, 1, false, UINT16_MAX};
constexpr Signature kWholeSumSignature{Pattern::kWholeReduce, 1, false, UINT16_MAX};
constexpr Signature kWholeExtremeSignature = kWholeSumSignature;
constexpr Signature kTotalSumSignature{Pattern::kReduceAll, 1, false, UINT16_MAX};
constexpr Signature kTotalExtremeSignature = kTotalSumSignature;

// With kMayAccumulate, each repeat's second source may be what the repeat before it wrote.
enum class Destination { kWritten, kReadAndWritten, kMayAccumulate };

// Every constructor needs all three figures, so an entry without its cost does not compile.
struct Cycles {
  constexpr Cycles(int32_t repeat_32_bit, int32_t repeat_16_bit, int32_t startup)
      : repeat_32_bit(repeat_32_bit), repeat_16_bit(repeat_16_bit), startup(startup) {}
  constexpr Cycles(int32_t repeat_32_bit, int32_t repeat_16_bit, double Hardware::* figure)
      : repeat_32_bit(repeat_32_bit), repeat_16_bit(repeat_16_bit), startup_figure(figure) {}

  // The start-up runs from the issue to the first repeat, and from the last repeat to the end of a
  // barrier. The compiler puts a barrier between vector instructions, so each of them pays it.
  double Startup(const Hardware& chip) const {
    return startup_figure ? chip.*startup_figure : startup;
  }

  int32_t repeat_32_bit, repeat_16_bit, startup = 0;
  double Hardware::* startup_figure = nullptr;
};

constexpr int32_t Assumed(int32_t cycles) { return cycles; }

struct Definition : Signature {
  const char* name;
  unsigned types;
  Destination destination;
  Cycles cycles;
};

inline constexpr Definition kDefinitions[] = {
#define JUMAR_SIM_INSTRUCTION(Name, signature, types, destination, cycles, ...) \
  {k##signature##Signature, #Name, types, Destination::destination, cycles},
#include "sim/vector_instructions.h"
};

constexpr const Definition& DefinitionOf(Opcode opcode) {
  return kDefinitions[static_cast<int>(opcode)];
}

// Returns the type that the instruction's entry lists.
inline Type ComputedType(const VectorInstruction& in) {
  const bool compares = DefinitionOf(in.opcode).pattern == Pattern::kCompare;
  return (compares ? in.sources[0] : in.destination).tensor.type;
}

// A Select may take a number in place of its second source.
inline int SourcesOf(const VectorInstruction& in) {
  return in.opcode == Opcode::kSelect && in.scalar ? 1 : DefinitionOf(in.opcode).sources;
}

struct VectorLayout {
  bool is_counted;  // The count form is one long repeat.
  int64_t lanes;    // A repeat has no active element beyond this many.
  LaneSet active;
  Footprint destination;
  Footprint sources[2];
  Footprint choices = {};

  bool IsActive(int64_t lane) const { return is_counted || (active >> lane & 1); }
};

// This is an instruction that has passed every check, with all that computing it needs.
struct Execution {
  const VectorInstruction& in;
  const VectorLayout& layout;
  UnifiedBuffer& ub;
  std::optional<uint32_t> ulp_seed;
  float dequantisation_scale;
  Architecture architecture;
};

void Compute(const Execution&);

struct Conversion {
  Type from, to;
  unsigned round_modes;
  void (*compute)(const Execution&);
};

// Returns null if Cast does not exist for these types.
const Conversion* FindConversion(Type from, Type to);

}  // namespace jumar::sim
