// Holds a core's unified buffer (UB), and records which bytes hold a value and which instructions
// last touched them.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "footprint.h"
#include "ordering.h"
#include "ranges.h"

namespace jumar::sim {

class UnifiedBuffer {
 public:
  // Unless `strict`, garbage and freed tensors may be read.
  UnifiedBuffer(int64_t bytes, Mode mode, FaultLog&);

  // Frees every buffer, for the next core.
  void Reset();

  int64_t Capacity() const { return capacity_; }
  // Adds a buffer, which may lie over older ones.
  int32_t AddBuffer(int64_t begin, int64_t end);
  // Leaves out any buffer from which no tensor was taken, because that is only a gap.
  int64_t UsedBytes() const;

  // Returns all of UB as one buffer, for a kernel that gives its tensors their addresses.
  Local Everything(Type);
  void NoteFixed(const Local& tensor) { fixed_end_ = std::max(fixed_end_, tensor.end); }

  // Hands the buffer out anew: its contents become garbage, and older tensors of it stale.
  Local Lease(int32_t buffer, Type);
  Local Current(int32_t buffer, Type);
  void EndLease(int32_t buffer, const Origin&);
  void RequireLive(const Local&, const Origin&) const;

  enum Kind { kRead, kWrite, kKinds };

  // The tensor must be live and aligned, and the footprint inside it. Unless strict, a read may run
  // on past the tensor, because garbage may be read.
  void CheckAddress(const Local&, const Footprint&, Kind, int64_t alignment, const Origin&) const;

  struct Use {
    const Local* tensor;
    Footprint footprint;
    // A write gives these bytes the values that they have, so a store may still be reading them.
    const Ranges* unchanged = nullptr;
  };

  struct Uses {
    const Use* first = nullptr;
    size_t count = 0;

    const Use* begin() const { return first; }
    const Use* end() const { return first + count; }
  };

  // Checks the latest instruction's reads and writes against earlier ones, and records them.
  void Touch(Uses reads, Uses writes, Pipe, Ordering&);

  // The bytes no longer have values.
  void Spoil(int64_t address, int64_t bytes);
  // A kernel should not count on these bytes' values, although a device keeps them.
  void MarkUndefined(int64_t address, int64_t bytes);

  uint8_t* At(int64_t address) const { return data_.get() + address; }

 private:
  struct Buffer {
    int64_t begin;
    int64_t end;
    uint32_t lease = 0;
    bool used = false;
    std::optional<Origin> freed_by = {};
  };

  void RequireFinished(Kind earlier, const Use&, Pipe, const char* access, Ordering&) const;
  bool KeepsStoredBytes(const Use& write, uint64_t block) const;
  void RequireDefined(const Use&, const Origin&) const;
  void Record(Kind, const Use&, Pipe, Stamp);

  int64_t capacity_;
  bool strict_;
  bool checks_leases_;     // A dry run also times kernels that go on using a freed tensor.
  int64_t fixed_end_ = 0;  // The tensors at fixed addresses reach this far.
  int32_t everything_ = -1;
  FaultLog& faults_;
  std::unique_ptr<uint8_t[]> data_;
  std::vector<Buffer> buffers_;
  // Each block has a bit for each byte that holds a value, and the latest stamps.
  std::vector<uint32_t> defined_;
  std::vector<Stamp> stamps_[kKinds][kPipeCount];
  // Unless strict, each block also has a bit for each byte that any store has read.
  std::vector<uint32_t> stored_;
  // These are the latest stamps anywhere. If they are old enough, a check can skip the blocks.
  Stamp latest_[kKinds][kPipeCount] = {};
};

}  // namespace jumar::sim
