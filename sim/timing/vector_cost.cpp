// Rates are those of the vendor's table of theoretical throughput (asc-devkit, docs/zh/api). Where
// its micro-benchmarks (mskpp, resource910b.cpp) are slower by more than a bank conflict explains,
// they are used instead: Div and the multiply-adds. Start-up times are those of pto-isa's cost
// model (cce_costmodel_vector_compute.hpp), except Add's, which the bank-conflict sample measures.
#include "vector_cost.h"

namespace jumar::sim {
namespace {

// UB has 16 groups of 3 banks. Consecutive blocks go round the groups, and each 64 KiB has its own
// bank in every group. In a cycle, a group serves one read and one write, but not in the same bank.
constexpr int kGroups = 16;
constexpr int64_t kBankBytes = 64 << 10;

int32_t CyclesPerRepeat(Opcode opcode, bool sixteen_bit) {
  switch (opcode) {
    case Opcode::kExp:
    case Opcode::kLn:
    case Opcode::kSqrt: return sixteen_bit ? 4 : 2;
    case Opcode::kDiv: return 4;
    case Opcode::kMulAddDst:
    case Opcode::kFusedMulAdd: return 6;
    case Opcode::kBlockReduceSum:
    case Opcode::kBlockReduceMax: return sixteen_bit ? 7 : 1;
    case Opcode::kWholeReduceSum:
    case Opcode::kWholeReduceMax:
    case Opcode::kReduceSum:
    case Opcode::kReduceMax: return 7;
    default: return 1;
  }
}

// The reads, or the writes, of one repeat. An operand that reads one block eight times reads it
// once. Two operands that are the same tensor count twice: no source says that they would not.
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

double StartupCycles(Opcode opcode, const Hardware& hardware) {
  switch (opcode) {
    case Opcode::kBrcb: return 18;
    case Opcode::kAdd:
    case Opcode::kSub:
    case Opcode::kMul:
    case Opcode::kMax:
    case Opcode::kMin: return 22;
    case Opcode::kMaxs:
    case Opcode::kMins: return 23;
    case Opcode::kDuplicate:
    case Opcode::kRsqrt:
    case Opcode::kReciprocal: return 24;
    case Opcode::kAbs: return 29;
    case Opcode::kAdds:
    case Opcode::kDiv:
    case Opcode::kExp: return 31;
    case Opcode::kCast: return 32;
    case Opcode::kLn: return 33;
    case Opcode::kSqrt: return 39;
    case Opcode::kReduceSum: return 46;
    case Opcode::kBlockReduceSum:
    case Opcode::kBlockReduceMax: return hardware.block_reduce_cycles;
    case Opcode::kWholeReduceSum:
    case Opcode::kWholeReduceMax:
    case Opcode::kReduceMax: return hardware.whole_reduce_cycles;
    default: return 26;  // that of Muls
  }
}

RepeatCosts::Cost RepeatCosts::Of(const VectorInstruction& in, const VectorLayout& given) {
  const VectorLayout layout = InRepeats(in, given);
  const Footprint& to = layout.destination;
  const int32_t rate = CyclesPerRepeat(in.opcode, SizeOf(in.destination.tensor.type) == 2);
  std::array<int32_t, 14> key{static_cast<int32_t>(to.repeats),
                              static_cast<int32_t>(in.opcode) << 8 | rate};
  for (int k = 0; k <= layout.source_count; ++k) {
    const Footprint& operand = k == 0 ? to : layout.sources[k - 1];
    key[2 + 4 * k] = static_cast<int32_t>(operand.start);
    key[3 + 4 * k] = static_cast<int32_t>(operand.bytes);
    key[4 + 4 * k] = static_cast<int32_t>(operand.block_stride);
    key[5 + 4 * k] = static_cast<int32_t>(operand.repeat_step);
  }
  const auto [entry, is_new] = known_.try_emplace(key);
  if (!is_new) return entry->second;

  int32_t cycles = 0;
  Accesses trailing_writes;  // they happen while the next repeat is read
  for (int64_t repeat = 0; repeat < to.repeats; ++repeat) {
    Accesses reads, writes;
    for (int k = 0; k < layout.source_count; ++k) reads.Add(layout.sources[k], repeat);
    if (layout.reads_destination) reads.Add(to, repeat);
    writes.Add(to, repeat);
    cycles += std::max(
        {rate, reads.Cycles(), writes.Cycles(), 1 + reads.SharesABankWith(trailing_writes)});
    trailing_writes = writes;
  }
  const auto unhindered = static_cast<int32_t>(rate * to.repeats);
  return entry->second = {unhindered, cycles - unhindered};
}

}  // namespace jumar::sim
