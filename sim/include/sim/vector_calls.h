// Declares the vector unit's instructions, and the registers that steer them.
#pragma once

#include "sim/instructions.h"

namespace jumar::sim {

enum class Opcode : uint8_t {
#define JUMAR_SIM_INSTRUCTION(Name, ...) k##Name,
#include "sim/vector_instructions.h"
};

// Strides are in blocks, except for a reduction's destination.
struct Operand {
  Local tensor;
  int64_t block_stride = 1;
  int64_t repeat_stride = 8;
};

// This says which elements an instruction covers. All kinds but the last also set the core's mask.
struct Extent {
  enum Kind : uint8_t {
    kCount,   // It covers the first `value` elements.
    kLanes,   // It covers the first `value` lanes of each repeat.
    kBits,    // It covers the lanes that have a bit in `value` or `high`.
    kPreset,  // It covers what the core's mask says.
  };

  Kind kind;
  int64_t value = 0;
  int64_t repeats = 1;
  uint64_t high = 0;

  static Extent Count(int64_t count) { return {kCount, count}; }
};

enum class Comparison : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SelectMode : uint8_t {
  VSEL_CMPMASK_SPR,
  VSEL_TENSOR_SCALAR_MODE,
  VSEL_TENSOR_TENSOR_MODE
};
enum class ReduceOrder : uint8_t {
  ORDER_VALUE_INDEX,
  ORDER_INDEX_VALUE,
  ORDER_ONLY_VALUE,
  ORDER_ONLY_INDEX,
};

struct VectorInstruction {
  Opcode opcode;
  Extent extent;
  Operand destination;
  Operand sources[2] = {};
  const void* scalar = nullptr;
  // Each remaining field serves a few instructions.
  RoundMode round = RoundMode::CAST_NONE;
  ReduceOrder order = ReduceOrder::ORDER_ONLY_VALUE;
  Comparison comparison = Comparison::EQ;
  SelectMode select_mode = SelectMode::VSEL_TENSOR_TENSOR_MODE;
  const Local* choices = nullptr;  // Select takes a bit for each element from these.
};

void Execute(const VectorInstruction&, Site);
// Executes ReduceSum, ReduceMax or ReduceMin, which CANN builds from several instructions.
void ReduceAll(const VectorInstruction&, const Local& work, Site);
// Returns the bits of the result of the last ReduceSum of a count.
int64_t LastSum(Site);

// In the counter mode, the low word of the mask is a count of elements.
void SetCounterMode(bool);
void SetMask(uint64_t high, uint64_t low);
void SetMaskLanes(int64_t lanes, Site);
void SetDequantisationScale(float);

// The remaining instructions move their elements in ways that strides cannot describe.
struct Selection {
  const Local* pattern;  // Without it, `fixed_pattern` is one of the seven that are built in.
  int64_t fixed_pattern;
  int64_t pattern_repeat_stride;
  bool is_counted;
  int64_t count;
  int64_t repeats;
};

// Returns how many elements it kept.
int64_t GatherMask(const Local& to, const Operand& from, const Selection&, Site);
void GatherBlocks(const Operand& to, const Local& from, const Local& offsets, int64_t repeats,
                  Site);
void Transpose(const Local& to, const Local& from, Site);

struct BlockList {
  Local blocks[16];
  int64_t repeat_stride;
  bool high_half;
};

void TransposeBlocks(const BlockList& to, const BlockList& from, int64_t repeats, Site);

// A sorted list is made of records of 8 bytes, with a score in the first half and an index in the
// second. Sort32 sorts groups of 32, and the high-level Sort any number as one group.
void SortGroups(const char* name, const Local& to, const Local& scores, const Local& indices,
                int64_t groups, int64_t group_size, Site);
void SplitRecords(const Local& scores, const Local& indices, const Local& from, int64_t records,
                  Site);

struct Merge {
  Local lists[4];
  int64_t lengths[4];
  bool stops_when_one_ends;
  int64_t valid_bits;
  int64_t repeats;
};

void MergeLists(const Local& to, const Merge&, Site);
// Returns how many records the last merge took from one of its lists.
uint16_t MergedFrom(int list);

}  // namespace jumar::sim
