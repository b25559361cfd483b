#include "vector_cost.h"

namespace jumar::sim {
namespace {

// UB has 16 groups of 3 banks. Consecutive blocks go round the groups, and each 64 KiB has its own
// bank in every group. In a cycle, a group serves one read and one write, but not in the same bank.
constexpr int kGroups = 16;
constexpr int64_t kBankBytes = 64 << 10;

// Cuts the count form into the repeats that the hardware makes of it.
VectorLayout InRepeats(VectorLayout layout) {
  if (!layout.is_counted) return layout;
  const int64_t count = layout.lanes;
  const int64_t widest = std::max(layout.destination.bytes, layout.sources[0].bytes) / count;
  layout.lanes = std::min(count, kRepeatBytes / widest);
  for (Footprint* operand : {&layout.destination, &layout.sources[0], &layout.sources[1]}) {
    operand->repeats = (count + layout.lanes - 1) / layout.lanes;
    operand->bytes = operand->repeat_step = operand->bytes * layout.lanes / count;
  }
  return layout;
}

// Counts the reads, or the writes, of one repeat. An operand that reads one block eight times reads
// it once. Two operands that are the same tensor count twice: no source says that they would not.
class Accesses {
 public:
  void Add(const Footprint& footprint, int64_t repeat) {
    const int64_t start = footprint.Repeat(repeat).start;
    const int64_t blocks = footprint.block_stride == 0 ? 1 : BlocksOf(footprint.bytes);
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t address = start + block * footprint.block_stride * kBlockBytes;
      const int group = address / kBlockBytes % kGroups;
      cycles_ = std::max(cycles_, ++in_group_[group]);
      banks_ |= uint64_t{1} << (address / kBankBytes % 4 * kGroups + group);
    }
  }

  int32_t Cycles() const { return cycles_; }
  bool SharesABankWith(const Accesses& other) const { return (banks_ & other.banks_) != 0; }

 private:
  int32_t in_group_[kGroups] = {};
  int32_t cycles_ = 0;
  uint64_t banks_ = 0;
};

}  // namespace

RepeatCosts::Cost RepeatCosts::Of(const VectorInstruction& in, const VectorLayout& given) {
  const VectorLayout layout = InRepeats(given);
  const Footprint& to = layout.destination;
  const Definition& definition = DefinitionOf(in.opcode);
  const bool is_16_bit = SizeOf(ComputedType(in)) == 2;
  const int32_t rate =
      is_16_bit ? definition.cycles.repeat_16_bit : definition.cycles.repeat_32_bit;
  std::array<int32_t, 14> key{static_cast<int32_t>(to.repeats),
                              static_cast<int32_t>(in.opcode) << 8 | rate};
  for (int k = 0; k <= SourcesOf(in); ++k) {
    const Footprint& operand = k == 0 ? to : layout.sources[k - 1];
    key[2 + 4 * k] = static_cast<int32_t>(operand.start);
    key[3 + 4 * k] = static_cast<int32_t>(operand.bytes);
    key[4 + 4 * k] = static_cast<int32_t>(operand.block_stride);
    key[5 + 4 * k] = static_cast<int32_t>(operand.repeat_step);
  }
  const auto [entry, is_new] = known_.try_emplace(key);
  if (!is_new) return entry->second;

  int32_t cycles = 0;
  Accesses trailing_writes;  // They happen while the next repeat is read.
  for (int64_t repeat = 0; repeat < to.repeats; ++repeat) {
    Accesses reads, writes;
    for (int k = 0; k < SourcesOf(in); ++k) reads.Add(layout.sources[k], repeat);
    if (definition.destination == Destination::kReadAndWritten) reads.Add(to, repeat);
    writes.Add(to, repeat);
    cycles += std::max(
        {rate, reads.Cycles(), writes.Cycles(), 1 + reads.SharesABankWith(trailing_writes)});
    trailing_writes = writes;
  }
  const auto unhindered = static_cast<int32_t>(rate * to.repeats);
  return entry->second = {unhindered, cycles - unhindered};
}

}  // namespace jumar::sim
