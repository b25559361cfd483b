// Checks that a vector instruction meets a 910B's rules, and then executes it.
#include <unordered_map>

#include "core.h"
#include "vector_unit.h"

namespace jumar::sim {
namespace {

void CheckCast(Type to, Type from, RoundMode mode, const Origin& origin) {
  const Conversion* conversion = FindConversion(from, to);
  if (!conversion) {
    Fail(Check::kIllegalDtype, origin, Text("from ", from, " to ", to, " is not available"),
         "cast through float");
  }
  if (Has(conversion->round_modes, mode)) return;
  const bool is_exact = conversion->round_modes == SetOf({RoundMode::CAST_NONE});
  Fail(Check::kIllegalRoundMode, origin,
       Text("from ", from, " to ", to, " would emit no instruction in this mode"),
       is_exact ? "use CAST_NONE" : "use CAST_RINT, or another rounding mode");
}

void CheckRepeats(const VectorInstruction& in, const Definition& entry, int64_t element,
                  const Origin& origin) {
  RequireInRange(Check::kIllegalMask, origin, "mask", in.extent.mask, 1, kRepeatBytes / element,
                 "a repeat has 64 32-bit or 128 16-bit lanes; use more repeats for more");
  // The device does nothing for 0, but that is also what 256 becomes in its 8-bit field.
  RequireInRange(Check::kIllegalRepeat, origin, "repeat count", in.extent.repeats, 1, 255,
                 "split the instruction, or use the count form");
  const int64_t most_block = entry.sources == 2 ? UINT8_MAX : UINT16_MAX;
  const auto check = [&](const Operand& operand, int64_t least_block) {
    RequireInRange(Check::kIllegalStride, origin, "block stride", operand.block_stride, least_block,
                   most_block, "give it in 32-byte blocks; only a source's may be 0");
    RequireInRange(Check::kIllegalStride, origin, "repeat stride", operand.repeat_stride, 0,
                   entry.max_repeat_stride,
                   "give it in 32-byte blocks, and loop over rows too far apart");
  };
  check(in.destination, 1);
  for (int k = 0; k < entry.sources; ++k) check(in.sources[k], 0);
}

VectorLayout LayOut(const VectorInstruction& in, const Definition& entry) {
  const Extent& extent = in.extent;
  VectorLayout layout{extent.counted ? extent.count : extent.mask, {}, {}};
  const auto footprint = [&](const Operand& operand) {
    return Footprint{operand.tensor.address, layout.lanes * SizeOf(operand.tensor.type),
                     operand.block_stride, extent.repeats, operand.repeat_stride * kBlockBytes};
  };
  layout.destination = footprint(in.destination);
  for (int k = 0; k < entry.sources; ++k) layout.sources[k] = footprint(in.sources[k]);
  const int64_t size = SizeOf(in.destination.tensor.type);
  if (entry.pattern == Pattern::kBrcb) {
    layout.sources[0].bytes = layout.sources[0].repeat_step = 8 * size;
  } else if (entry.pattern == Pattern::kReduceAll) {
    layout.destination.bytes = size;
  } else if (entry.pattern != Pattern::kElementwise && entry.pattern != Pattern::kGather) {
    const bool whole = entry.pattern == Pattern::kWholeReduce;
    layout.destination.bytes = (whole ? 1 : BlocksOf(layout.sources[0].bytes)) * size;
    layout.destination.repeat_step = in.destination.repeat_stride * (whole ? size : 8 * size);
  }
  return layout;
}

// A Gather counts as reading all of its source from the lowest offset to the highest.
Footprint GatheredFrom(const VectorInstruction& in, const VectorLayout& layout, Core& core,
                       const Origin& origin) {
  const Local &source = in.sources[0].tensor, &offsets = in.sources[1].tensor;
  const int64_t size = SizeOf(source.type), base = *static_cast<const uint32_t*>(in.scalar);
  const auto* first = reinterpret_cast<const uint32_t*>(core.ub.At(offsets.address));
  const auto* end = first + layout.lanes;
  if (base % size || std::any_of(first, end, [=](uint32_t offset) { return offset % size; })) {
    Fail(Check::kMisalignment, origin, "has an offset within an element",
         "give the base and the offsets in bytes, as multiples of the element's size");
  }
  const auto [least, most] = std::minmax_element(first, end);
  const Footprint gathered{source.address + base + *least, *most - *least + size};
  core.ub.CheckAddress(source, gathered, size, origin);
  const Footprint& to = layout.destination;
  if (gathered.start < to.End() && to.start < gathered.End()) {
    Fail(Check::kOverlap, origin, "has a destination that overlaps its source",
         "use separate tensors");
  }
  return gathered;
}

// Within a repeat, a source and the destination are the same or apart; and no repeat reads what an
// earlier one wrote, except that a few instructions may accumulate into their second source.
void CheckOverlap(const VectorInstruction& in, const Definition& entry, const Footprint& to,
                  const Footprint& from, int source, const Origin& origin) {
  if (from.start >= to.End() || to.start >= from.End()) return;
  if (to == from && (to.repeats == 1 || to.repeat_step >= to.Span())) return;
  const Type type = in.destination.tensor.type;
  const bool accumulates = entry.destination == Destination::kMayAccumulate && source == 1 &&
                           type != Type::kInt16 && (to.repeat_step == 0 || from.repeat_step == 0);
  // A narrowing instruction reads a repeat before it writes less of it.
  const bool shrinks =
      to.start == from.start && to.bytes < from.bytes && entry.pattern != Pattern::kBrcb;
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

void Execute(const VectorInstruction& in, Site site) {
  Core& core = Core::Current();
  const Definition& entry = DefinitionOf(in.opcode);
  const Origin origin = core.At(entry.name, site);
  const Local& destination = in.destination.tensor;
  core.ub.RequireLive(destination, origin);
  for (int k = 0; k < entry.sources; ++k) core.ub.RequireLive(in.sources[k].tensor, origin);

  if (!Has(entry.types, destination.type)) {
    Fail(Check::kIllegalDtype, origin, Text("does not exist for ", destination.type),
         "Cast to float first");
  }
  int64_t element = SizeOf(destination.type);
  if (in.opcode == Opcode::kCast) {
    CheckCast(destination.type, in.sources[0].tensor.type, in.round, origin);
    element = std::max(element, SizeOf(in.sources[0].tensor.type));
  }
  if (!in.extent.counted) {
    CheckRepeats(in, entry, element, origin);
  } else if (in.extent.count == 0) {
    return;
  } else {
    RequireInRange(Check::kIllegalCount, origin, "count", in.extent.count, 0, INT32_MAX,
                   "correct the count");
  }

  const VectorLayout layout = LayOut(in, entry);
  const bool one_result =
      entry.pattern == Pattern::kWholeReduce || entry.pattern == Pattern::kReduceAll;
  const int64_t alignment = one_result                               ? element
                            : entry.pattern == Pattern::kBlockReduce ? 8 * element
                                                                     : kBlockBytes;
  core.ub.CheckAddress(destination, layout.destination, alignment, origin);
  const UnifiedBuffer::Use write{&destination, layout.destination};
  UnifiedBuffer::Use reads[3];
  int read_count = 0;
  for (int k = 0; k < entry.sources; ++k) {
    reads[read_count++] = {&in.sources[k].tensor, layout.sources[k]};
    const bool is_gathered = entry.pattern == Pattern::kGather && k == 0;
    const Footprint first_element{layout.sources[k].start, element};
    core.ub.CheckAddress(in.sources[k].tensor, is_gathered ? first_element : layout.sources[k],
                         kBlockBytes, origin);
  }
  if (core.Dry()) return core.recorder.Vector(in, layout, origin);
  if (entry.pattern == Pattern::kGather)
    reads[0] = {&in.sources[0].tensor, GatheredFrom(in, layout, core, origin)};
  // The documents do not allow it, but the vendor's kernels widen from the end of the destination.
  const bool widens_in_place = core.mode == Mode::kAsCompiled && in.opcode == Opcode::kCast &&
                               in.extent.counted &&
                               layout.destination.start <= layout.sources[0].start &&
                               layout.destination.End() <= layout.sources[0].End();
  for (int k = entry.pattern == Pattern::kGather; k < entry.sources && !widens_in_place; ++k) {
    CheckOverlap(in, entry, layout.destination, layout.sources[k], k, origin);
  }
  if (entry.destination == Destination::kReadAndWritten) {
    reads[read_count++] = write;
    CheckOverlap(in, entry, layout.destination, layout.destination, -1, origin);
  }

  core.Issue(Pipe::kVector, origin, reads, read_count, &write);
  core.recorder.Vector(in, layout, origin);
  Compute({in, layout, core.ub, core.ulp_seed});
}

}  // namespace jumar::sim
