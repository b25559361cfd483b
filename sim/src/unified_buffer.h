// Holds a core's unified buffer (UB), and records which bytes hold a value and which instructions
// last touched them.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "footprint.h"
#include "ordering.h"

namespace jumar::sim {

class UnifiedBuffer {
 public:
  // Unless `strict`, garbage and freed tensors may be read.
  UnifiedBuffer(int64_t bytes, bool strict);

  // Frees every buffer, for the next core.
  void Reset();

  int32_t Allocate(int64_t bytes, const Origin&);
  // Leaves out any buffer from which no tensor was taken, because that is only a gap.
  int64_t UsedBytes() const;

  // Returns all of UB as one buffer, for a kernel that gives its tensors their addresses.
  Local Everything(Type, const Origin&);
  void NoteFixed(const Local& tensor) { fixed_end_ = std::max(fixed_end_, tensor.end); }
  // In the strict mode, the tensor's bytes no longer have values.
  void Discard(const Local&);

  // Hands the buffer out anew: its contents become garbage, and older tensors of it stale.
  Local Lease(int32_t buffer, Type);
  Local Current(int32_t buffer, Type);
  void EndLease(int32_t buffer, const Origin&);
  void RequireLive(const Local&, const Origin&) const;

  // The tensor must be live and aligned, and the footprint inside it.
  void CheckAddress(const Local&, const Footprint&, int64_t alignment, const Origin&) const;

  struct Use {
    const Local* tensor;
    Footprint footprint;
  };

  // Checks the latest instruction's reads and its write, if any, against earlier ones, and records
  // them.
  void Touch(const Use* reads, int read_count, const Use* write, Pipe, Ordering&);

  void MarkUndefined(int64_t address, int64_t bytes);

  uint8_t* At(int64_t address) { return data_.get() + address; }

 private:
  enum Kind { kRead, kWrite, kKinds };

  struct Buffer {
    int64_t begin;
    int64_t end;
    uint32_t lease = 0;
    bool used = false;
    std::optional<Origin> freed_by = {};
    // These are the latest stamps anywhere in the buffer. In a correct kernel they are old enough
    // that few checks need to look at the blocks.
    Stamp latest[kKinds][kPipeCount] = {};
  };

  void RequireFinished(Kind earlier, const Use&, Pipe, const char* access, Ordering&) const;
  void RequireDefined(const Use&, const Origin&) const;
  void Record(Kind, const Use&, Pipe, Stamp);

  int64_t capacity_;
  bool strict_;
  int64_t fixed_end_ = 0;  // The tensors at fixed addresses reach this far.
  std::unique_ptr<uint8_t[]> data_;
  std::vector<Buffer> buffers_;
  // Each block has a bit for each byte that holds a value, and the latest stamps.
  std::vector<uint32_t> defined_;
  std::vector<Stamp> stamps_[kKinds][kPipeCount];
};

}  // namespace jumar::sim
