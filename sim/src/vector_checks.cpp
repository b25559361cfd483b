// The rules that a vector instruction must meet on a 910B.
#include <initializer_list>
#include <unordered_map>

#include "core.h"
#include "vector_unit.h"

namespace jumar::sim {
namespace {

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
constexpr unsigned kWords = kNumbers | SetOf({Type::kBFloat16, Type::kUint16, Type::kUint32});

enum class Form { kElementwise, kBrcb, kWholeReduce, kBlockReduce, kReduceAll };

struct Rule {
  const char* name;
  unsigned types;
  int sources;
  Form form = Form::kElementwise;
  bool reads_destination = false;
};

// In the order of Opcode.
constexpr Rule kRules[] = {
    {"Add", kNumbers, 2},
    {"Sub", kNumbers, 2},
    {"Mul", kNumbers, 2},
    {"Div", kFloats, 2},
    {"Max", kNumbers, 2},
    {"Min", kNumbers, 2},
    {"MulAddDst", kFloats, 2, Form::kElementwise, true},
    {"FusedMulAdd", kFloats, 2, Form::kElementwise, true},
    {"Adds", kNumbers, 1},
    {"Muls", kNumbers, 1},
    {"Maxs", kNumbers, 1},
    {"Mins", kNumbers, 1},
    {"Axpy", kFloats, 1, Form::kElementwise, true},
    {"Abs", kFloats, 1},
    {"Relu", kFloats, 1},
    {"Exp", kFloats, 1},
    {"Ln", kFloats, 1},
    {"Sqrt", kFloats, 1},
    {"Rsqrt", kFloats, 1},
    {"Reciprocal", kFloats, 1},
    {"Copy", kWords, 1},
    {"Duplicate", kWords, 0},
    {"Cast", ~0u, 1},
    {"Brcb", kWords, 1, Form::kBrcb},
    {"WholeReduceSum", kFloats, 1, Form::kWholeReduce},
    {"WholeReduceMax", kFloats, 1, Form::kWholeReduce},
    {"BlockReduceSum", kFloats, 1, Form::kBlockReduce},
    {"BlockReduceMax", kFloats, 1, Form::kBlockReduce},
    {"ReduceSum", kFloats, 1, Form::kReduceAll},
    {"ReduceMax", kFloats, 1, Form::kReduceAll},
};
static_assert(std::size(kRules) == static_cast<size_t>(Opcode::kReduceMax) + 1);

bool IsReduction(const Rule& rule) {
  return rule.form == Form::kWholeReduce || rule.form == Form::kBlockReduce;
}

void CheckCast(Type to, Type from, RoundMode mode, const Origin& origin) {
  constexpr unsigned kExact = SetOf({RoundMode::CAST_NONE});
  constexpr unsigned kRounding =
      SetOf({RoundMode::CAST_RINT, RoundMode::CAST_FLOOR, RoundMode::CAST_CEIL,
             RoundMode::CAST_ROUND, RoundMode::CAST_TRUNC});
  constexpr struct {
    Type from, to;
    unsigned modes;
  } kCasts[] = {
      {Type::kHalf, Type::kFloat, kExact},
      {Type::kBFloat16, Type::kFloat, kExact},
      {Type::kFloat, Type::kHalf, kExact | kRounding | SetOf({RoundMode::CAST_ODD})},
      {Type::kFloat, Type::kBFloat16, kRounding},
      {Type::kFloat, Type::kFloat, kRounding},
      {Type::kFloat, Type::kInt32, kRounding},
      {Type::kInt32, Type::kFloat, kExact | kRounding},
  };
  for (const auto& cast : kCasts) {
    if (cast.from != from || cast.to != to) continue;
    if (Has(cast.modes, mode)) return;
    Fail(Check::kIllegalRoundMode, origin,
         Text("from ", from, " to ", to, " would emit no instruction in this mode"),
         cast.modes == kExact ? "use CAST_NONE" : "use CAST_RINT, or another rounding mode");
  }
  Fail(Check::kIllegalDtype, origin, Text("from ", from, " to ", to, " is not available"),
       "cast through float");
}

void CheckRepeats(const VectorInstruction& in, const Rule& rule, int64_t element,
                  const Origin& origin) {
  RequireInRange(Check::kIllegalMask, origin, "mask", in.extent.mask, 1, kRepeatBytes / element,
                 "a repeat has 64 32-bit or 128 16-bit lanes; use more repeats for more");
  // The device does nothing for 0, but that is also what 256 becomes in its 8-bit field.
  RequireInRange(Check::kIllegalRepeat, origin, "repeat count", in.extent.repeats, 1, 255,
                 "split the instruction, or use the count form");
  const int64_t most_block = rule.sources == 2 ? UINT8_MAX : UINT16_MAX;
  const int64_t most_repeat = in.opcode == Opcode::kCopy        ? 4095
                              : rule.form == Form::kElementwise ? UINT8_MAX
                                                                : UINT16_MAX;
  const auto check = [&](const Operand& operand, int64_t least_block) {
    RequireInRange(Check::kIllegalStride, origin, "block stride", operand.block_stride, least_block,
                   most_block, "give it in 32-byte blocks; only a source's may be 0");
    RequireInRange(Check::kIllegalStride, origin, "repeat stride", operand.repeat_stride, 0,
                   most_repeat, "give it in 32-byte blocks, and loop over rows too far apart");
  };
  check(in.destination, 1);
  for (int k = 0; k < rule.sources; ++k) check(in.sources[k], 0);
}

VectorLayout LayOut(const VectorInstruction& in, const Rule& rule) {
  const Extent& extent = in.extent;
  VectorLayout layout{
      extent.counted ? extent.count : extent.mask, rule.sources, {}, {}, rule.reads_destination};
  const auto footprint = [&](const Operand& operand) {
    return Footprint{operand.tensor.address, layout.lanes * SizeOf(operand.tensor.type),
                     operand.block_stride, extent.repeats, operand.repeat_stride * kBlockBytes};
  };
  layout.destination = footprint(in.destination);
  for (int k = 0; k < rule.sources; ++k) layout.sources[k] = footprint(in.sources[k]);
  const int64_t size = SizeOf(in.destination.tensor.type);
  if (rule.form == Form::kBrcb) {
    layout.sources[0].bytes = layout.sources[0].repeat_step = 8 * size;
  } else if (rule.form == Form::kReduceAll) {
    layout.destination.bytes = size;
  } else if (IsReduction(rule)) {
    const bool whole = rule.form == Form::kWholeReduce;
    layout.destination.bytes = (whole ? 1 : BlocksOf(layout.sources[0].bytes)) * size;
    layout.destination.repeat_step = in.destination.repeat_stride * (whole ? size : 8 * size);
  }
  return layout;
}

// Within a repeat, a source and the destination are the same or apart; and no repeat reads what an
// earlier one wrote, except that a few instructions may accumulate into their second source.
void CheckOverlap(const VectorInstruction& in, const Rule& rule, const Footprint& to,
                  const Footprint& from, int source, const Origin& origin) {
  if (from.start >= to.End() || to.start >= from.End()) return;
  if (to == from && (to.repeats == 1 || to.repeat_step >= to.Span())) return;
  const Type type = in.destination.tensor.type;
  const bool accumulates = in.opcode <= Opcode::kMin && in.opcode != Opcode::kDiv && source == 1 &&
                           type != Type::kInt16 && (to.repeat_step == 0 || from.repeat_step == 0);
  // A narrowing instruction reads a repeat before it writes less of it.
  const bool shrinks = to.start == from.start && to.bytes < from.bytes && rule.form != Form::kBrcb;
  std::unordered_map<int64_t, int64_t> written_in;
  const auto for_each_block = [](const Footprint& footprint, auto visit) {
    footprint.ForEachRun([&](int64_t address, int64_t bytes) {
      for (int64_t b = address / kBlockBytes; b < BlocksOf(address + bytes); ++b) visit(b);
    });
  };
  for (int64_t repeat = 0; repeat < to.repeats; ++repeat) {
    for_each_block(to.Repeat(repeat), [&](int64_t block) { written_in.emplace(block, repeat); });
    const bool in_place = shrinks || to.Repeat(repeat) == from.Repeat(repeat);
    for_each_block(from.Repeat(repeat), [&](int64_t block) {
      const auto writer = written_in.find(block);
      if (writer == written_in.end() || (writer->second == repeat ? in_place : accumulates)) return;
      Fail(Check::kOverlap, origin,
           writer->second == repeat ? "has a destination that partly overlaps a source"
                                    : "reads what one of its earlier repeats wrote",
           "use the same or separate tensors; an accumulator must be the second source");
    });
  }
}

}  // namespace

VectorLayout InRepeats(const VectorInstruction& in, VectorLayout layout) {
  if (!in.extent.counted) return layout;
  const int64_t count = layout.lanes;
  const int64_t widest = std::max(layout.destination.bytes, layout.sources[0].bytes) / count;
  layout.lanes = std::min(count, kRepeatBytes / widest);
  for (Footprint* operand : {&layout.destination, &layout.sources[0], &layout.sources[1]}) {
    operand->repeats = (count + layout.lanes - 1) / layout.lanes;
    operand->bytes = operand->repeat_step = operand->bytes / count * layout.lanes;
  }
  return layout;
}

void Execute(const VectorInstruction& in, Site site) {
  Core& core = Core::Current();
  const Rule& rule = kRules[static_cast<int>(in.opcode)];
  const Origin origin = core.At(rule.name, site);
  const Local& destination = in.destination.tensor;
  core.ub.RequireLive(destination, origin);
  for (int k = 0; k < rule.sources; ++k) core.ub.RequireLive(in.sources[k].tensor, origin);

  if (!Has(rule.types, destination.type)) {
    Fail(Check::kIllegalDtype, origin, Text("does not exist for ", destination.type),
         "Cast to float first");
  }
  int64_t element = SizeOf(destination.type);
  if (in.opcode == Opcode::kCast) {
    CheckCast(destination.type, in.sources[0].tensor.type, in.round, origin);
    element = std::max(element, SizeOf(in.sources[0].tensor.type));
  }
  if (!in.extent.counted) {
    CheckRepeats(in, rule, element, origin);
  } else if (in.extent.count == 0) {
    return;
  } else {
    RequireInRange(Check::kIllegalCount, origin, "count", in.extent.count, 0, INT32_MAX,
                   "correct the count");
  }

  const VectorLayout layout = LayOut(in, rule);
  const bool one_result = rule.form == Form::kWholeReduce || rule.form == Form::kReduceAll;
  const int64_t alignment = one_result                        ? element
                            : rule.form == Form::kBlockReduce ? 8 * element
                                                              : kBlockBytes;
  core.ub.CheckAddress(destination, layout.destination, alignment, origin);
  const UnifiedBuffer::Use write{&destination, layout.destination};
  UnifiedBuffer::Use reads[3];
  int read_count = 0;
  for (int k = 0; k < rule.sources; ++k) {
    reads[read_count++] = {&in.sources[k].tensor, layout.sources[k]};
    core.ub.CheckAddress(in.sources[k].tensor, layout.sources[k], kBlockBytes, origin);
  }
  if (core.Dry()) return core.recorder.Vector(in, layout, origin);
  // The documents do not allow it, but the vendor's kernels widen from the end of the destination.
  const bool trails = core.mode == Mode::kAsCompiled && in.opcode == Opcode::kCast &&
                      in.extent.counted && layout.destination.start <= layout.sources[0].start &&
                      layout.destination.End() <= layout.sources[0].End();
  for (int k = 0; k < rule.sources && !trails; ++k) {
    CheckOverlap(in, rule, layout.destination, layout.sources[k], k, origin);
  }
  if (rule.reads_destination) {
    reads[read_count++] = write;
    CheckOverlap(in, rule, layout.destination, layout.destination, -1, origin);
  }

  core.ordering.Issue(Pipe::kVector, origin);
  core.ub.Touch(reads, read_count, &write, Pipe::kVector, core.ordering);
  core.recorder.Vector(in, layout, origin);
  Compute(in, layout, core.ub, core.ulp_seed);
}

}  // namespace jumar::sim
