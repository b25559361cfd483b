#include "vector_layout.h"

namespace jumar::sim {
namespace {

// Returns a set with a lane for each group of `size` lanes that has an active one.
LaneSet GroupsOf(LaneSet lanes, int64_t size) {
  if (size == 1) return lanes;
  LaneSet groups = 0;
  for (int64_t group = 0; group * size < 128; ++group) {
    if (lanes >> group * size & FirstLanes(size)) groups |= LaneSet{1} << group;
  }
  return groups;
}

// Returns the bytes that a reduction writes for one repeat, block or pair.
int64_t ResultBytes(const VectorInstruction& in) {
  const int64_t size = SizeOf(in.destination.tensor.type);
  if (in.order == ReduceOrder::ORDER_ONLY_INDEX) return sizeof(uint32_t);
  return in.order == ReduceOrder::ORDER_ONLY_VALUE ? size : 2 * size;
}

}  // namespace

int64_t LanesOfRepeat(const VectorInstruction& in) {
  const int64_t size = SizeOf(ComputedType(in));
  return kRepeatBytes /
         (in.opcode == Opcode::kCast ? std::max(size, SizeOf(in.sources[0].tensor.type)) : size);
}

int64_t DestinationAlignment(const VectorInstruction& in) {
  switch (DefinitionOf(in.opcode).pattern) {
    case Pattern::kWholeReduce:
    case Pattern::kReduceAll: return ResultBytes(in);
    case Pattern::kBlockReduce: return 8 * ResultBytes(in);
    default: return kBlockBytes;
  }
}

VectorLayout LayOut(const VectorInstruction& in, const Coverage& coverage) {
  const int64_t lanes = coverage.is_counted ? coverage.count : LaneSpan(coverage.lanes);
  const bool has_gaps = !coverage.is_counted && coverage.lanes != FirstLanes(lanes);
  VectorLayout layout{coverage.is_counted, lanes, coverage.lanes, {}, {}};
  // The operand has an element for each `group` lanes.
  const auto footprint = [&](const Operand& operand, int64_t group) {
    const Type type = operand.tensor.type;
    Footprint result{operand.tensor.address, BytesOf(type, (lanes + group - 1) / group),
                     operand.block_stride, coverage.repeats, operand.repeat_stride * kBlockBytes};
    if (has_gaps) {
      result.lane_bytes = SizeOf(type);
      result.lanes = GroupsOf(coverage.lanes, type == Type::kInt4 ? 2 : group);
    }
    return result;
  };
  for (int k = 0; k < SourcesOf(in); ++k) layout.sources[k] = footprint(in.sources[k], 1);

  const int64_t size = SizeOf(ComputedType(in)), full = LanesOfRepeat(in);
  const int64_t start = in.destination.tensor.address, stride = in.destination.repeat_stride;
  Footprint& to = layout.destination;
  switch (DefinitionOf(in.opcode).pattern) {
    case Pattern::kElementwise: to = footprint(in.destination, 1); break;
    case Pattern::kBrcb:
      to = footprint(in.destination, 1);
      layout.sources[0].bytes = layout.sources[0].repeat_step = 8 * size;
      break;
    case Pattern::kGather:
      to = footprint(in.destination, 1);
      layout.sources[1].repeat_step = full * sizeof(uint32_t);
      break;
    case Pattern::kCompare: to = {start, lanes / 8, 1, coverage.repeats, full / 8}; break;
    case Pattern::kReduceAll: to = {start, ResultBytes(in)}; break;
    case Pattern::kWholeReduce:
      to = {start, ResultBytes(in), 1, coverage.repeats, stride * ResultBytes(in)};
      break;
    case Pattern::kBlockReduce:
      to = footprint(in.destination, kBlockBytes / size);
      to.repeat_step = stride * 8 * size;
      break;
    case Pattern::kPairReduce:
      to = footprint(in.destination, 2);
      to.repeat_step = stride * kRepeatBytes / 2;
      break;
  }
  if (in.choices) {
    const bool is_reused = in.select_mode == SelectMode::VSEL_CMPMASK_SPR;
    layout.choices = {in.choices->address, ((is_reused ? std::min(lanes, full) : lanes) + 7) / 8, 1,
                      coverage.repeats, is_reused ? 0 : full / 8};
  }
  return layout;
}

}  // namespace jumar::sim
