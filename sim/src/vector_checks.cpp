// Checks that a vector instruction meets a 910B's rules, and then executes it.
#include <cstring>
#include <unordered_map>

#include "architectures.h"
#include "vector_layout.h"

namespace jumar::sim {
namespace {

// Names the way from one type to another, for a pair that has no Cast of its own.
std::string CastCure(Type from, Type to) {
  for (const Type between : {Type::kFloat, Type::kHalf, Type::kInt32}) {
    if (from != to && FindConversion(from, between) && FindConversion(between, to)) {
      return Text("cast to ", between, ", and then to ", to);
    }
  }
  if (from == to) return "copy it with DataCopy";
  if (FindConversion(from, Type::kFloat) && FindConversion(Type::kHalf, to)) {
    return Text("cast to float, then to half, and then to ", to);
  }
  if (FindConversion(from, Type::kHalf) && FindConversion(Type::kFloat, to)) {
    return Text("cast to half, then to float, and then to ", to);
  }
  return "use ReinterpretCast to make an unsigned type signed";
}

void CheckCast(const VectorInstruction& in, Core& core, const Origin& origin) {
  const Type to = in.destination.tensor.type, from = in.sources[0].tensor.type;
  const Conversion* conversion = FindConversion(from, to);
  if (!conversion) {
    Fail(Check::kIllegalDtype, origin, Text("from ", from, " to ", to, " does not exist"),
         CastCure(from, to));
  }
  if (from == Type::kInt32 && to == Type::kHalf && !core.dequantisation_scale) {
    Fail(Check::kUninitialised, origin, "from int32_t to half uses a scale that was never set",
         "call SetDeqScale first");
  }
  if (Has(conversion->round_modes, in.round)) return;
  const bool is_exact = conversion->round_modes == SetOf({RoundMode::CAST_NONE});
  Fail(Check::kIllegalRoundMode, origin,
       Text("from ", from, " to ", to, " would emit no instruction in this mode"),
       is_exact ? "use CAST_NONE" : "use CAST_RINT, or another rounding mode");
}

void CheckTypes(const VectorInstruction& in, Core& core, const Origin& origin) {
  const Definition& entry = DefinitionOf(in.opcode);
  const Type type = ComputedType(in), source = in.sources[0].tensor.type;
  if (!Has(entry.types, type)) {
    Fail(Check::kIllegalDtype, origin, Text("does not exist for ", type),
         Has(entry.types, Type::kFloat) ? "Cast to a type that it has, such as float"
                                        : "use ReinterpretCast to give it 16-bit integers");
  }
  if (in.opcode == Opcode::kCast) return CheckCast(in, core, origin);
  if (entry.sources > 0 && source != type && !(source == Type::kHalf && type == Type::kFloat)) {
    Fail(Check::kIllegalDtype, origin, Text("does not exist from ", source, " to ", type),
         "give it tensors of one type");
  }
  if (entry.pattern == Pattern::kCompare && type == Type::kInt32 &&
      in.comparison != Comparison::EQ) {
    Fail(Check::kIllegalDtype, origin, "can only test int32_t for equality", "Cast to float first");
  }
}

void CheckRepeats(const VectorInstruction& in, const Core& core, const Origin& origin) {
  const Definition& entry = DefinitionOf(in.opcode);
  // The device does nothing for 0, but that is also what 256 becomes in its 8-bit field.
  RequireInRange(Check::kIllegalRepeat, origin, "repeat count", in.extent.repeats,
                 !core.AsCompiled(), entry.pattern == Pattern::kReduceAll ? INT32_MAX : 255,
                 "split the instruction, or use the count form");
}

void CheckStrides(const VectorInstruction& in, const Coverage& coverage, const Core& core,
                  const Origin& origin) {
  const Definition& entry = DefinitionOf(in.opcode);
  const int64_t most_block = entry.sources == 2 ? UINT8_MAX : UINT16_MAX;
  const bool has_one_block = LaneSpan(coverage.lanes) * 8 <= LanesOfRepeat(in);
  // A stride that is never applied does no harm.
  const auto check = [&](const Operand& operand, int64_t least_block) {
    if (!core.AsCompiled() || !has_one_block) {
      RequireInRange(Check::kIllegalStride, origin, "block stride", operand.block_stride,
                     least_block, most_block,
                     "give it in 32-byte blocks; only a source's may be 0");
    }
    if (!core.AsCompiled() || coverage.repeats > 1) {
      RequireInRange(Check::kIllegalStride, origin, "repeat stride", operand.repeat_stride, 0,
                     entry.max_repeat_stride,
                     "give it in 32-byte blocks, and loop over rows too far apart");
    }
  };
  check(in.destination, 1);
  for (int k = 0; k < SourcesOf(in); ++k) check(in.sources[k], 0);
}

// Calls visit(destination, source) with the addresses of each element that a Gather moves.
template <class Visit>
void ForEachGathered(const VectorInstruction& in, const VectorLayout& layout, const Core& core,
                     Visit visit) {
  const int64_t size = SizeOf(in.destination.tensor.type);
  const int64_t base = layout.sources[0].start + *static_cast<const uint32_t*>(in.scalar);
  for (int64_t repeat = 0; repeat < layout.destination.repeats; ++repeat) {
    const auto* offsets =
        reinterpret_cast<const uint32_t*>(core.ub.At(layout.sources[1].Repeat(repeat).start));
    const int64_t to = layout.destination.Repeat(repeat).start;
    for (int64_t i = 0; i < layout.lanes; ++i) {
      if (layout.IsActive(i)) visit(to + i * size, base + offsets[i]);
    }
  }
}

// The documents forbid a Gather in place, but the vendor's kernels spread an element over its
// neighbours with one. That works in any order, if each element that it reads stays as it is.
bool GathersSafelyInPlace(const VectorInstruction& in, const VectorLayout& layout, const Core& core,
                          Ranges& unchanged) {
  const int64_t size = SizeOf(in.destination.tensor.type);
  Ranges changed;
  ForEachGathered(in, layout, core, [&](int64_t to, int64_t from) {
    (to == from ? unchanged : changed).Add(to, to + size);
  });
  bool is_safe = true;
  ForEachGathered(in, layout, core,
                  [&](int64_t, int64_t from) { is_safe &= !changed.Meets(from, from + size); });
  return is_safe;
}

// Two calls of InitOutput fill the same bytes with one value, while the first still stores them.
bool HoldsItsValueAlready(const VectorInstruction& in, const Footprint& to, const Core& core) {
  const int64_t size = SizeOf(in.destination.tensor.type);
  bool holds = true;
  to.ForEachRun([&](int64_t address, int64_t bytes) {
    for (int64_t at = address; holds && at < address + bytes; at += size) {
      holds = std::memcmp(core.ub.At(at), in.scalar, size) == 0;
    }
  });
  return holds;
}

// A Gather counts as reading all of its source from the lowest offset to the highest.
Footprint GatheredFrom(const VectorInstruction& in, const VectorLayout& layout, Core& core,
                       Ranges& unchanged, const Origin& origin) {
  const Local& source = in.sources[0].tensor;
  const int64_t size = SizeOf(source.type), base = *static_cast<const uint32_t*>(in.scalar);
  uint32_t least = UINT32_MAX, most = 0, all_bits = static_cast<uint32_t>(base);
  layout.sources[1].ForEachRun([&](int64_t address, int64_t bytes) {
    const auto* first = reinterpret_cast<const uint32_t*>(core.ub.At(address));
    for (const uint32_t* offset = first; offset != first + bytes / sizeof *offset; ++offset) {
      least = std::min(least, *offset);
      most = std::max(most, *offset);
      all_bits |= *offset;
    }
  });
  if (all_bits % size != 0) {
    Fail(Check::kMisalignment, origin, "has an offset within an element",
         "give the base and the offsets in bytes, as multiples of the element's size");
  }
  const Footprint gathered{source.address + base + least, most - least + size};
  core.ub.CheckAddress(source, gathered, UnifiedBuffer::kRead, size, origin);
  const Footprint& to = layout.destination;
  if (gathered.start < to.End() && to.start < gathered.End() &&
      !(core.AsCompiled() && GathersSafelyInPlace(in, layout, core, unchanged))) {
    core.faults.Report(Check::kOverlap, origin, "has a destination that overlaps its source",
                       "use separate tensors");
  }
  return gathered;
}

// Within a repeat, a source and the destination are the same or apart; and no repeat reads what an
// earlier one wrote, except that a few instructions may accumulate into their second source.
void CheckOverlap(const VectorInstruction& in, const Footprint& to, const Footprint& from,
                  int source, Core& core, const Origin& origin) {
  const Definition& entry = DefinitionOf(in.opcode);
  if (from.start >= to.End() || to.start >= from.End()) return;
  if (to == from && (to.repeats == 1 || to.repeat_step >= to.Span())) return;
  const Type type = in.destination.tensor.type;
  const bool accumulates = entry.destination == Destination::kMayAccumulate && source == 1 &&
                           type != Type::kInt16 && (to.repeat_step == 0 || from.repeat_step == 0);
  // A narrowing instruction reads a repeat before it writes less of it.
  const bool shrinks =
      to.start == from.start && to.bytes < from.bytes && entry.pattern != Pattern::kBrcb;
  // The documents do not allow it, but the vendor's kernels fold a tensor towards its start. That
  // is safe, because no block is then written before it has been read.
  const bool may_fold = core.AsCompiled() && entry.pattern == Pattern::kElementwise &&
                        to.bytes == from.bytes && to.block_stride > 0 &&
                        to.block_stride <= from.block_stride;
  std::unordered_map<int64_t, int64_t> written_in;
  const auto for_each_block = [](const Footprint& footprint, auto visit) {
    footprint.ForEachRun([&](int64_t address, int64_t bytes) {
      for (int64_t b = address / kBlockBytes; b < BlocksOf(address + bytes); ++b) visit(b);
    });
  };
  for (int64_t repeat = 0; repeat < to.repeats; ++repeat) {
    for_each_block(to.Repeat(repeat), [&](int64_t block) { written_in.emplace(block, repeat); });
    const bool folds = may_fold && to.Repeat(repeat).start <= from.Repeat(repeat).start;
    const bool in_place = shrinks || folds || to.Repeat(repeat) == from.Repeat(repeat);
    for_each_block(from.Repeat(repeat), [&](int64_t block) {
      const auto writer = written_in.find(block);
      if (writer == written_in.end() || (writer->second == repeat ? in_place : accumulates)) return;
      core.faults.Report(
          Check::kOverlap, origin,
          writer->second == repeat ? "has a destination that partly overlaps a source"
                                   : "reads what one of its earlier repeats wrote",
          "use the same or separate tensors; an accumulator must be the second source");
    });
  }
}

// Checks and executes the instruction on the elements that `coverage` gives.
void Run(const VectorInstruction& in, const Coverage& coverage, Core& core, const Origin& origin) {
  if (coverage.is_counted ? coverage.count == 0 : coverage.lanes == 0 || coverage.repeats == 0)
    return;
  if (!coverage.is_counted) CheckStrides(in, coverage, core, origin);
  const Definition& entry = DefinitionOf(in.opcode);
  VectorLayout layout = LayOut(in, coverage);
  // A 950 also writes a result for each block that the mask leaves out.
  if (entry.pattern == Pattern::kBlockReduce && core.options.architecture == Architecture::k950) {
    const Coverage whole{false, 0, FirstLanes(LanesOfRepeat(in)), coverage.repeats};
    layout.destination = LayOut(in, whole).destination;
  }
  const Footprint& to = layout.destination;
  const bool has_int4 = in.opcode == Opcode::kCast && (in.destination.tensor.type == Type::kInt4 ||
                                                       in.sources[0].tensor.type == Type::kInt4);
  if (has_int4 && layout.lanes % 2 != 0) {
    Fail(Check::kIllegalCount, origin, "covers an odd number of int4b_t",
         "cast whole bytes of them");
  }

  core.ub.CheckAddress(in.destination.tensor, to, UnifiedBuffer::kWrite, DestinationAlignment(in),
                       origin);
  UnifiedBuffer::Use write{&in.destination.tensor, to};
  UnifiedBuffer::Use reads[3];
  size_t read_count = 0;
  const bool gathers = entry.pattern == Pattern::kGather;
  for (int k = 0; k < SourcesOf(in); ++k) {
    reads[read_count++] = {&in.sources[k].tensor, layout.sources[k]};
  }
  if (gathers) reads[0].footprint = {layout.sources[0].start, SizeOf(in.sources[0].tensor.type)};
  if (in.choices) reads[read_count++] = {in.choices, layout.choices};
  for (size_t k = 0; k < read_count; ++k) {
    core.ub.CheckAddress(*reads[k].tensor, reads[k].footprint, UnifiedBuffer::kRead, kBlockBytes,
                         origin);
  }
  if (core.Dry()) return core.recorder.Vector(in, layout, origin);

  Ranges unchanged;
  if (gathers) reads[0].footprint = GatheredFrom(in, layout, core, unchanged, origin);
  if (core.AsCompiled() && in.opcode == Opcode::kDuplicate && HoldsItsValueAlready(in, to, core)) {
    to.ForEachRun([&](int64_t address, int64_t bytes) { unchanged.Add(address, address + bytes); });
  }
  if (unchanged.begin() != unchanged.end()) write.unchanged = &unchanged;
  // The documents do not allow it, but the vendor's kernels widen from the end of the destination.
  const bool widens_in_place = core.AsCompiled() && in.opcode == Opcode::kCast &&
                               coverage.is_counted && to.start <= layout.sources[0].start &&
                               to.End() <= layout.sources[0].End();
  // A reduction of everything has read its source by the time that it writes.
  const bool may_overlap = widens_in_place || entry.pattern == Pattern::kReduceAll;
  for (int k = gathers; k < SourcesOf(in) && !may_overlap; ++k) {
    CheckOverlap(in, to, layout.sources[k], k, core, origin);
  }
  if (entry.destination == Destination::kReadAndWritten) {
    reads[read_count++] = write;
    CheckOverlap(in, to, to, -1, core, origin);
  }

  core.Issue(Pipe::kVector, origin, {reads, read_count}, {&write, 1});
  core.recorder.Vector(in, layout, origin);
  Compute({in, layout, core.ub, core.options.ulp_seed, core.dequantisation_scale.value_or(1),
           core.options.architecture});
}

void RequireCount(int64_t count, const Origin& origin) {
  RequireInRange(Check::kIllegalCount, origin, "count", count, 0, INT32_MAX, "correct the count");
}

// Returns whether the operands follow on from each other, as they do in the count form.
bool IsDense(const VectorInstruction& in) {
  const auto is_dense = [&](const Operand& operand) {
    const int64_t bytes = BytesOf(operand.tensor.type, LanesOfRepeat(in));
    return operand.block_stride == 1 && operand.repeat_stride * kBlockBytes == bytes;
  };
  const Pattern pattern = DefinitionOf(in.opcode).pattern;
  return (pattern == Pattern::kReduceAll ||
          (pattern == Pattern::kElementwise && is_dense(in.destination))) &&
         std::all_of(in.sources, in.sources + SourcesOf(in), is_dense);
}

// In the counter mode the hardware works out the repeats, and masks the last of them.
void RunCounted(VectorInstruction in, int64_t count, Core& core, const Origin& origin) {
  RequireCount(count, origin);
  if (IsDense(in)) return Run(in, {true, count, 0, 1}, core, origin);
  const int64_t lanes = LanesOfRepeat(in), repeats = count / lanes;
  const Coverage whole{false, 0, FirstLanes(lanes), repeats};
  Run(in, whole, core, origin);
  const VectorLayout layout = LayOut(in, whole);
  in.destination.tensor.address += repeats * layout.destination.repeat_step;
  for (int k = 0; k < SourcesOf(in); ++k) {
    in.sources[k].tensor.address += repeats * layout.sources[k].repeat_step;
  }
  Local choices = in.choices ? *in.choices : Local();
  choices.address += repeats * layout.choices.repeat_step;
  if (in.choices) in.choices = &choices;
  // The two parts are one instruction on a device, so the second needs no barrier.
  if (repeats > 0) core.ordering.Barrier(Pipe::kVector);
  Run(in, {false, 0, FirstLanes(count % lanes), 1}, core, origin);
}

// Copy alone keeps its repeats in the counter mode, and the count is then that of each repeat.
void RunCountedCopy(VectorInstruction in, int64_t count, Core& core, const Origin& origin) {
  RequireCount(count, origin);
  CheckRepeats(in, core, origin);
  CheckStrides(in, {false, 0, FirstLanes(count), in.extent.repeats}, core, origin);
  Operand &to = in.destination, &from = in.sources[0];
  const int64_t to_step = to.repeat_stride * kBlockBytes;
  const int64_t from_step = from.repeat_stride * kBlockBytes;
  for (Operand* operand : {&to, &from}) {
    operand->repeat_stride = operand->block_stride * (kRepeatBytes / kBlockBytes);
  }
  for (int64_t repeat = 0; repeat < in.extent.repeats; ++repeat) {
    if (repeat > 0) core.ordering.Barrier(Pipe::kVector);
    RunCounted(in, count, core, origin);
    to.tensor.address += to_step;
    from.tensor.address += from_step;
  }
}

// Compare ignores the mask, and covers whole repeats.
void RunComparison(const VectorInstruction& in, Core& core, const Origin& origin) {
  const int64_t lanes = LanesOfRepeat(in);
  int64_t repeats = in.extent.repeats;
  if (in.extent.kind == Extent::kCount) {
    RequireCount(in.extent.value, origin);
    repeats = in.extent.value / lanes;
    if (const int64_t rest = in.extent.value % lanes) {
      core.faults.Report(Check::kMisalignment, origin,
                         Text("has count ", in.extent.value, ", and would skip the last ", rest),
                         Text("round the count up to a multiple of ", lanes));
    }
  } else {
    CheckRepeats(in, core, origin);
  }
  Run(in, {false, 0, FirstLanes(lanes), repeats}, core, origin);
}

}  // namespace

void Execute(const VectorInstruction& in, Site site) {
  Core& core = Core::Current();
  const Definition& entry = DefinitionOf(in.opcode);
  const Origin origin = core.At(entry.name, site);
  core.ub.RequireLive(in.destination.tensor, origin);
  for (int k = 0; k < SourcesOf(in); ++k) core.ub.RequireLive(in.sources[k].tensor, origin);
  CheckArchitecture(in, core, origin);
  CheckTypes(in, core, origin);
  if (entry.pattern == Pattern::kCompare) return RunComparison(in, core, origin);

  const Extent& extent = in.extent;
  Modes& modes = core.modes;
  if (extent.kind == Extent::kCount) {
    RequireCount(extent.value, origin);
    modes.is_counter_mode = false;
    modes.mask = ~LaneSet{0};
    return Run(in, {true, extent.value, 0, 1}, core, origin);
  }
  const int64_t lanes = LanesOfRepeat(in);
  if (entry.pattern == Pattern::kBrcb) {
    modes.mask = ~LaneSet{0};
    CheckRepeats(in, core, origin);
    return Run(in, {false, 0, FirstLanes(lanes), extent.repeats}, core, origin);
  }
  if (extent.kind == Extent::kBits) SetMask(extent.high, extent.value);
  if (extent.kind == Extent::kLanes) {
    if (modes.is_counter_mode) {
      Fail(Check::kIllegalMask, origin,
           "is given a number of lanes, and the core is in the counter mode",
           "call SetMaskNorm first");
    }
    // A device does nothing for 0, and takes a larger number for a whole repeat.
    RequireInRange(Check::kIllegalMask, origin, "mask", extent.value, !core.AsCompiled(),
                   core.AsCompiled() ? INT32_MAX : lanes,
                   "a repeat has 64 32-bit or 128 16-bit lanes; use more repeats for more");
    modes.mask = FirstLanes(extent.value);
  }
  if (modes.is_counter_mode) {
    const auto run = in.opcode == Opcode::kCopy ? RunCountedCopy : RunCounted;
    return run(in, static_cast<int64_t>(modes.mask), core, origin);
  }
  CheckRepeats(in, core, origin);
  Run(in, {false, 0, modes.mask & FirstLanes(lanes), extent.repeats}, core, origin);
}

void SetCounterMode(bool is_on) { Core::Current().modes.is_counter_mode = is_on; }
void SetMask(uint64_t high, uint64_t low) {
  Core::Current().modes.mask = LaneSet{high} << 64 | low;
}
void SetDequantisationScale(float scale) { Core::Current().dequantisation_scale = scale; }

void SetMaskLanes(int64_t lanes, Site site) {
  Core& core = Core::Current();
  RequireInRange(Check::kIllegalMask, core.At("SetVectorMask", site), "mask", lanes, 0,
                 core.AsCompiled() ? INT32_MAX : 128,
                 "give at most 128 lanes, or use MaskMode::COUNTER");
  core.modes.mask = FirstLanes(lanes);
}

}  // namespace jumar::sim
