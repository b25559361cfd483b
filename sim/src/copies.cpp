// Checks and executes DataCopy and DataCopyPad.
#include <cstring>

#include "core.h"
#include "vector_unit.h"

namespace jumar::sim {
namespace {

using Use = UnifiedBuffer::Use;

// A device would silently round the count down to whole blocks, so that is refused.
int64_t WholeBlockBytes(Type type, int64_t elements, const Origin& origin) {
  RequireInRange(Check::kIllegalCount, origin, "count", elements, 0, UINT32_MAX,
                 "correct the count");
  const int64_t bytes = elements * SizeOf(type);
  if (bytes % kBlockBytes != 0) {
    Fail(Check::kMisalignment, origin,
         Text("copies ", bytes, " bytes, and would drop the last ", bytes % kBlockBytes),
         "copy a multiple of 32 bytes, or use DataCopyPad");
  }
  return bytes;
}

void CheckBursts(const Bursts& bursts, Type type, const Origin& origin) {
  RequireInRange(Check::kIllegalRepeat, origin, "blockCount", bursts.count, 0, 4095,
                 "split the copy");
  RequireInRange(Check::kIllegalCount, origin, "blockLen", bursts.length, 0, 2097151,
                 "split the copy");
  for (const int64_t gap : {bursts.source_gap, bursts.destination_gap}) {
    RequireInRange(Check::kIllegalStride, origin, "stride", gap, 0, UINT32_MAX,
                   "copy one row at a time");
  }
  if (bursts.length % SizeOf(type) != 0) {
    Fail(Check::kMisalignment, origin, Text("has blockLen ", bursts.length, " for ", type),
         "give the length in bytes, as a multiple of the element size");
  }
}

void CheckElementAlignment(const Global& tensor, int64_t gap, const Origin& origin) {
  const auto address = reinterpret_cast<uintptr_t>(tensor.base) + tensor.offset;
  if ((address | gap) % SizeOf(tensor.type) != 0) {
    Fail(Check::kMisalignment, origin, Text("addresses global memory between two ", tensor.type),
         "keep addresses and global strides, which are in bytes, to whole elements");
  }
}

void Fill(uint8_t* to, int64_t bytes, const void* element, int64_t size) {
  for (int64_t at = 0; at < bytes; at += size) std::memcpy(to + at, element, size);
}

void Load(const Local& to, const Global& from, const Bursts& bursts, const Padding& padding,
          const Origin& origin) {
  if (bursts.count == 0 || bursts.length == 0) return;
  Core& core = Core::Current();
  const int64_t size = SizeOf(to.type);
  const int64_t left = padding.left * size;
  const int64_t padded = BlocksOf(left + bursts.length + padding.right * size) * kBlockBytes;
  const Use write{
      &to, {to.address, padded, 1, bursts.count, padded + bursts.destination_gap * kBlockBytes}};
  core.ub.CheckAddress(to, write.footprint, kBlockBytes, origin);
  CheckElementAlignment(from, bursts.source_gap, origin);
  core.Issue(Pipe::kLoad, origin, nullptr, 0, &write);
  core.recorder.Copy(Pipe::kLoad, from, bursts, origin);
  if (core.Dry()) return;
  const int64_t right = padded - left - bursts.length;
  for (int64_t burst = 0; burst < bursts.count; ++burst) {
    const int64_t address = write.footprint.Repeat(burst).start;
    uint8_t* row = core.ub.At(address);
    const int64_t offset = burst * (bursts.length + bursts.source_gap);
    std::memcpy(row + left, core.memory.Read(from, offset, bursts.length, core.ordering),
                bursts.length);
    // With no padding asked for, the rest of the block repeats the row's first element.
    const bool asked = padding.left != 0 || padding.right != 0;
    if (asked && !padding.defined) {
      core.ub.MarkUndefined(address, left);
      core.ub.MarkUndefined(address + padded - right, right);
    } else {
      Fill(row, left, padding.value, size);
      Fill(row + padded - right, right, asked ? padding.value : row, size);
    }
  }
}

void Store(const Global& to, const Local& from, const Bursts& bursts, const Origin& origin) {
  if (bursts.count == 0 || bursts.length == 0) return;
  Core& core = Core::Current();
  const int64_t step = (BlocksOf(bursts.length) + bursts.source_gap) * kBlockBytes;
  const Use read{&from, {from.address, bursts.length, 1, bursts.count, step}};
  core.ub.CheckAddress(from, read.footprint, kBlockBytes, origin);
  CheckElementAlignment(to, bursts.destination_gap, origin);
  core.Issue(Pipe::kStore, origin, &read, 1, nullptr);
  core.recorder.Copy(Pipe::kStore, to, bursts, origin);
  if (core.Dry()) return;
  // Bursts without gaps are recorded as one, which keeps the record of a tall tile small.
  const int64_t joined = bursts.destination_gap == 0 ? bursts.count : 1;
  for (int64_t first = 0; first < bursts.count; first += joined) {
    uint8_t* out = core.memory.Write(to, first * (bursts.length + bursts.destination_gap),
                                     joined * bursts.length, core.ordering);
    for (int64_t k = 0; k < joined; ++k) {
      std::memcpy(out + k * bursts.length, core.ub.At(from.address + (first + k) * step),
                  bursts.length);
    }
  }
}

}  // namespace

void CopyIn(const Local& to, const Global& from, int64_t elements, Site site) {
  const Origin origin = Core::Current().At("DataCopy", site);
  Load(to, from, {1, WholeBlockBytes(to.type, elements, origin), 0, 0}, {}, origin);
}

void CopyOut(const Global& to, const Local& from, int64_t elements, Site site) {
  const Origin origin = Core::Current().At("DataCopy", site);
  Store(to, from, {1, WholeBlockBytes(to.type, elements, origin), 0, 0}, origin);
}

// Within UB it is the vector pipe that copies.
void CopyWithin(const Local& to, const Local& from, int64_t elements, Site site) {
  Core& core = Core::Current();
  const Origin origin = core.At("DataCopy", site);
  const int64_t bytes = WholeBlockBytes(to.type, elements, origin);
  if (bytes == 0) return;
  const Use read{&from, {from.address, bytes}}, write{&to, {to.address, bytes}};
  core.ub.CheckAddress(from, read.footprint, kBlockBytes, origin);
  core.ub.CheckAddress(to, write.footprint, kBlockBytes, origin);
  if (from.address != to.address && std::abs(from.address - to.address) < bytes) {
    Fail(Check::kOverlap, origin, "has a destination that overlaps its source",
         "copy to a separate tensor");
  }
  core.Issue(Pipe::kVector, origin, &read, 1, &write);
  if (!core.Dry()) std::memmove(core.ub.At(to.address), core.ub.At(from.address), bytes);
  core.recorder.Vector({Opcode::kCopy, Extent::Count(elements), {to}, {{from}}},
                       {elements, write.footprint, {read.footprint}}, origin);
}

Bursts BurstsOfBlocks(const Bursts& blocks, bool inbound, Site site) {
  for (const int64_t field : {blocks.length, blocks.source_gap, blocks.destination_gap}) {
    RequireInRange(Check::kIllegalStride, Core::Current().At("DataCopy", site), "length or stride",
                   field, 0, UINT16_MAX, "give it in 32-byte blocks, or use DataCopyExtParams");
  }
  return {blocks.count, blocks.length * kBlockBytes,
          blocks.source_gap * (inbound ? kBlockBytes : 1),
          blocks.destination_gap * (inbound ? 1 : kBlockBytes)};
}

void CopyPadIn(const Local& to, const Global& from, const Bursts& bursts, const Padding& padding,
               Site site) {
  const Origin origin = Core::Current().At("DataCopyPad", site);
  CheckBursts(bursts, to.type, origin);
  for (const int64_t side : {padding.left, padding.right}) {
    RequireInRange(Check::kIllegalCount, origin, "padding", side, 0, kBlockBytes / SizeOf(to.type),
                   "give each side in elements, and at most 32 bytes of them");
  }
  Load(to, from, bursts, padding, origin);
}

void CopyPadOut(const Global& to, const Local& from, const Bursts& bursts, Site site) {
  const Origin origin = Core::Current().At("DataCopyPad", site);
  CheckBursts(bursts, to.type, origin);
  Store(to, from, bursts, origin);
}

}  // namespace jumar::sim
