// A VectorStep is one instruction of the vector pipe whose operands lie anywhere in UB.
//
// It is told each read and write. Reads see UB as it was before the step, and Finish checks the
// accesses and then makes the writes.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "core.h"

namespace jumar::sim {

class VectorStep {
 public:
  VectorStep(const char* name, Site site) : core(Core::Current()), origin(core.At(name, site)) {}

  void RequireType(const Local&, unsigned types) const;
  void RequireRepeats(int64_t repeats, int64_t most = 255) const;

  // These take an offset from the tensor's start, which must itself be aligned.
  const uint8_t* Read(const Local&, int64_t offset, int64_t bytes, int64_t alignment = kBlockBytes);
  // The bytes start as garbage.
  uint8_t* Write(const Local&, int64_t offset, int64_t bytes, int64_t alignment = kBlockBytes);

  // It is a fault if any write so far lies over any read.
  void RequireApart() const;

  // Without cycles, the step is untimed.
  void Finish(std::optional<int64_t> cycles);

  Core& core;
  const Origin origin;

 private:
  UnifiedBuffer::Use Checked(const Local&, int64_t offset, int64_t bytes, UnifiedBuffer::Kind,
                             int64_t alignment);

  std::vector<UnifiedBuffer::Use> reads_, writes_;
  std::deque<std::vector<uint8_t>> written_;
};

}  // namespace jumar::sim
