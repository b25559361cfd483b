#include "vector_step.h"

#include <cstring>

namespace jumar::sim {

void VectorStep::RequireType(const Local& tensor, unsigned types) const {
  core.ub.RequireLive(tensor, origin);
  if (Has(types, tensor.type)) return;
  Fail(Check::kIllegalDtype, origin, Text("does not exist for ", tensor.type),
       "Cast or ReinterpretCast to a type that it has");
}

void VectorStep::RequireRepeats(int64_t repeats, int64_t most) const {
  RequireInRange(Check::kIllegalRepeat, origin, "repeat count", repeats, !core.AsCompiled(), most,
                 "split the instruction");
}

UnifiedBuffer::Use VectorStep::Checked(const Local& tensor, int64_t offset, int64_t bytes,
                                       UnifiedBuffer::Kind kind, int64_t alignment) {
  RequireInRange(Check::kIllegalCount, origin, "a length of", bytes, 0, INT32_MAX,
                 "correct the count");
  const Footprint footprint{tensor.address + offset, bytes};
  core.ub.CheckAddress(tensor, {tensor.address, 0}, UnifiedBuffer::kRead, alignment, origin);
  core.ub.CheckAddress(tensor, footprint, kind, 1, origin);
  return {&tensor, footprint};
}

const uint8_t* VectorStep::Read(const Local& tensor, int64_t offset, int64_t bytes,
                                int64_t alignment) {
  reads_.push_back(Checked(tensor, offset, bytes, UnifiedBuffer::kRead, alignment));
  return core.ub.At(tensor.address + offset);
}

uint8_t* VectorStep::Write(const Local& tensor, int64_t offset, int64_t bytes, int64_t alignment) {
  writes_.push_back(Checked(tensor, offset, bytes, UnifiedBuffer::kWrite, alignment));
  return written_.emplace_back(bytes, kGarbage).data();
}

void VectorStep::RequireApart() const {
  Ranges written;
  for (const auto& write : writes_) written.Add(write.footprint.start, write.footprint.End());
  for (const auto& read : reads_) {
    if (read.footprint.bytes == 0 || !written.Meets(read.footprint.start, read.footprint.End()))
      continue;
    return core.faults.Report(Check::kOverlap, origin, "has a destination that overlaps a source",
                              "use separate tensors");
  }
}

void VectorStep::Finish(std::optional<int64_t> cycles) {
  core.Issue(Pipe::kVector, origin, {reads_.data(), reads_.size()},
             {writes_.data(), writes_.size()});
  for (size_t k = 0; k < writes_.size(); ++k) {
    std::copy(written_[k].begin(), written_[k].end(), core.ub.At(writes_[k].footprint.start));
  }
  if (!cycles) core.recorder.NoteUntimed(origin.name);
  core.recorder.Vector(cycles.value_or(0), origin);
}

}  // namespace jumar::sim
