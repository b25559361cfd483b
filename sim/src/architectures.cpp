#include "architectures.h"

namespace jumar::sim {
namespace {

bool Has310PCast(Type from, Type to) {
  if (from == Type::kFloat) return to == Type::kHalf || to == Type::kInt32;
  if (from == Type::kInt32) return to == Type::kHalf || to == Type::kFloat;
  if (from == Type::kHalf) return true;
  return to == Type::kHalf && from != Type::kInt4;
}

void Check310PCast(const VectorInstruction& in, const Origin& origin) {
  const Type to = in.destination.tensor.type, from = in.sources[0].tensor.type;
  if (!Has310PCast(from, to)) {
    Fail(Check::kUnsupported, origin,
         Text("from ", from, " to ", to, " does not exist on the 310P"),
         "go by way of half or int32_t");
  }
  const bool is_plain = in.round == RoundMode::CAST_NONE;
  const bool has_mode = to == Type::kInt16  ? in.round == RoundMode::CAST_RINT
                        : to == Type::kInt4 ? is_plain
                        : from == Type::kFloat && to == Type::kHalf
                            ? is_plain || in.round == RoundMode::CAST_ODD
                            : is_plain || !Has(kFloats, to);
  if (has_mode) return;
  Fail(Check::kIllegalRoundMode, origin,
       Text("from ", from, " to ", to, " has no such mode on the 310P"),
       to == Type::kInt16 ? "use CAST_RINT" : "use CAST_NONE, which rounds to the nearest");
}

void Check310P(const VectorInstruction& in, const Core& core, const Origin& origin) {
  const bool has_source = SourcesOf(in) > 0;
  if (in.destination.tensor.type == Type::kBFloat16 ||
      (has_source && in.sources[0].tensor.type == Type::kBFloat16)) {
    if (in.opcode != Opcode::kDuplicate) {
      Fail(Check::kUnsupported, origin, "takes bfloat16_t, which the 310P lacks", "use half");
    }
  }
  switch (in.opcode) {
    case Opcode::kCopy:
      return RefuseOn310P(core, origin, "use DataCopy, or Adds with an integer 0");
    case Opcode::kShiftLeft:
    case Opcode::kShiftRight: return RefuseOn310P(core, origin, "multiply, or use Gather");
    case Opcode::kCast: return Check310PCast(in, origin);
    case Opcode::kWholeReduceMax:
    case Opcode::kWholeReduceMin:
      if (in.order == ReduceOrder::ORDER_ONLY_VALUE || in.order == ReduceOrder::ORDER_ONLY_INDEX) {
        Fail(Check::kUnsupported, origin, "always stores a value and an index on the 310P",
             "ask for both, or reduce by blocks twice");
      }
      return;
    default: return;
  }
}

// The count form of Gather turns its count into repeats, whose number has 8 bits, except on a 950.
void CheckGatherCount(const VectorInstruction& in, const Origin& origin) {
  if (in.opcode != Opcode::kGather || in.extent.kind != Extent::kCount) return;
  const int64_t lanes = kRepeatBytes / SizeOf(in.destination.tensor.type);
  RequireInRange(Check::kIllegalCount, origin, "count", in.extent.value, 0,
                 (UINT8_MAX + 1) * lanes - 1,
                 "split the Gather, because a device would skip 256 of its repeats");
}

void Check950(const VectorInstruction& in, const Core& core, const Origin& origin) {
  const Extent& extent = in.extent;
  const bool is_counted = extent.kind == Extent::kCount;
  if (is_counted ? extent.value != 0 : extent.repeats != 0 || core.modes.is_counter_mode) return;
  core.faults.Report(Check::kIllegalCount, origin,
                     "covers no elements, and the 950 does not promise to do nothing then",
                     "skip the call");
}

}  // namespace

void RefuseOn310P(const Core& core, const Origin& origin, const char* cure) {
  if (core.options.architecture != Architecture::k310P) return;
  Fail(Check::kUnsupported, origin, "does not exist on the 310P", cure);
}

void CheckArchitecture(const VectorInstruction& in, const Core& core, const Origin& origin) {
  if (core.options.architecture == Architecture::k310P) Check310P(in, core, origin);
  if (core.options.architecture == Architecture::k950) return Check950(in, core, origin);
  CheckGatherCount(in, origin);
}

Architecture ArchitectureNamed(const std::string& npu_arch) {
  if (npu_arch == "dav-2002") return Architecture::k310P;
  return npu_arch == "dav-3510" ? Architecture::k950 : Architecture::k910B;
}

}  // namespace jumar::sim
