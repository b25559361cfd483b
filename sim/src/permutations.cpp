// Executes GatherMask, Gatherb and the transposes. Their rates are those of the vendor's table of
// theoretical throughput, and their bank conflicts are not modelled.
#include <cstring>

#include "vector_step.h"

namespace jumar::sim {
namespace {

// Returns whether one of GatherMask's built-in patterns keeps an element.
bool Keeps(int64_t pattern, int64_t index) {
  if (pattern <= 2) return index % 2 == pattern - 1;
  return pattern == 7 || index % 4 == pattern - 3;
}

}  // namespace

int64_t GatherMask(const Local& to, const Operand& from, const Selection& selection, Site site) {
  VectorStep step("GatherMask", site);
  step.RequireType(to, kWords);
  step.RequireRepeats(selection.repeats, UINT16_MAX);
  if (!selection.pattern) {
    RequireInRange(Check::kIllegalMask, step.origin, "pattern", selection.fixed_pattern, 1, 7,
                   "use one of the seven patterns, or a tensor of bits");
  }
  const int64_t size = SizeOf(to.type);
  const int64_t count = selection.is_counted ? selection.count : kRepeatBytes / size;
  const Footprint source{0, count * size, from.block_stride, selection.repeats,
                         from.repeat_stride * kBlockBytes};
  std::vector<uint8_t> kept;
  for (int64_t repeat = 0; repeat < selection.repeats; ++repeat) {
    const uint8_t* bits = nullptr;
    if (selection.pattern) {
      const int64_t offset = repeat * selection.pattern_repeat_stride * kBlockBytes;
      bits = step.Read(*selection.pattern, offset, (count + 7) / 8);
    }
    for (int64_t i = 0; i < count; ++i) {
      if (bits ? (bits[i / 8] >> i % 8 & 1) == 0 : !Keeps(selection.fixed_pattern, i)) continue;
      const uint8_t* element = step.Read(from.tensor, source.AddressOf(repeat, i * size), size);
      kept.insert(kept.end(), element, element + size);
    }
  }
  std::copy(kept.begin(), kept.end(), step.Write(to, 0, kept.size()));
  step.Finish(2 * selection.repeats * ((count * size + kRepeatBytes - 1) / kRepeatBytes));
  // CANN leaves the core in the normal mode, with the count as its mask.
  step.core.modes.is_counter_mode = false;
  step.core.modes.mask = static_cast<uint64_t>(selection.count);
  return kept.size() / size;
}

void GatherBlocks(const Operand& to, const Local& from, const Local& offsets, int64_t repeats,
                  Site site) {
  VectorStep step("Gatherb", site);
  step.RequireType(from, kWords);
  step.RequireRepeats(repeats);
  const auto* offset =
      reinterpret_cast<const uint32_t*>(step.Read(offsets, 0, repeats * kBlockBytes));
  for (int64_t block = 0; block < 8 * repeats && !step.core.Dry(); ++block) {
    if (offset[block] % kBlockBytes != 0) {
      Fail(Check::kMisalignment, step.origin, "has an offset within a block",
           "give the offsets in bytes, as multiples of 32");
    }
    const int64_t place =
        block / 8 * to.repeat_stride + block % 8 * std::max<int64_t>(to.block_stride, 1);
    std::memcpy(step.Write(to.tensor, place * kBlockBytes, kBlockBytes),
                step.Read(from, offset[block], kBlockBytes), kBlockBytes);
  }
  step.RequireApart();
  step.Finish(3 * repeats);
}

void Transpose(const Local& to, const Local& from, Site site) {
  constexpr int64_t kSide = 16, kSize = 2;
  VectorStep step("Transpose", site);
  step.RequireType(to, kShorts | SetOf({Type::kHalf}));
  const uint8_t* source = step.Read(from, 0, kSide * kBlockBytes);
  uint8_t* result = step.Write(to, 0, kSide * kBlockBytes);
  for (int64_t k = 0; k < kSide * kSide; ++k) {
    std::memcpy(result + k * kSize, source + (k % kSide * kSide + k / kSide) * kSize, kSize);
  }
  step.Finish(2);
}

// The elements at one place in the 16 source blocks become 16 consecutive elements. Those are half
// a block of 8-bit elements, a block of 16-bit ones, or two blocks of 32-bit ones.
void TransposeBlocks(const BlockList& to, const BlockList& from, int64_t repeats, Site site) {
  constexpr int64_t kBlocks = 16;
  VectorStep step("TransDataTo5HD", site);
  step.RequireType(to.blocks[0], kNumbers | kUnsigned | SetOf({Type::kInt8, Type::kUint8}));
  step.RequireRepeats(repeats);
  const int64_t size = SizeOf(to.blocks[0].type), bytes = size == 1 ? kBlockBytes / 2 : kBlockBytes;
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    // The documents say that a single repeat is moved by one stride.
    const auto offset = [&](const BlockList& list) {
      return (repeats == 1 ? 1 : repeat) * list.repeat_stride * kBlockBytes +
             (list.high_half ? kBlockBytes - bytes : 0);
    };
    const uint8_t* sources[kBlocks];
    for (int64_t k = 0; k < kBlocks; ++k)
      sources[k] = step.Read(from.blocks[k], offset(from), bytes);
    for (int64_t k = 0; k < kBlocks; ++k) {
      uint8_t* result = step.Write(to.blocks[k], offset(to), bytes);
      for (int64_t i = 0; i < bytes / size; ++i) {
        const int64_t element = k * (bytes / size) + i;
        std::memcpy(result + i * size, sources[element % kBlocks] + element / kBlocks * size, size);
      }
    }
  }
  step.Finish(2 * repeats);
}

}  // namespace jumar::sim
