// Checks and executes DataCopy and DataCopyPad.
#include <cstring>

#include "architectures.h"

namespace jumar::sim {
namespace {

using Use = UnifiedBuffer::Use;
constexpr auto kRead = UnifiedBuffer::kRead, kWrite = UnifiedBuffer::kWrite;

// A device silently rounds the count down to whole blocks.
int64_t WholeBlockBytes(Type type, int64_t elements, const Origin& origin) {
  RequireInRange(Check::kIllegalCount, origin, "count", elements, 0, UINT32_MAX,
                 "correct the count");
  const int64_t bytes = BytesOf(type, elements);
  if (bytes % kBlockBytes != 0) {
    Core::Current().faults.Report(
        Check::kMisalignment, origin,
        Text("copies ", bytes, " bytes, and would drop the last ", bytes % kBlockBytes),
        "copy a multiple of 32 bytes, or use DataCopyPad");
  }
  return bytes - bytes % kBlockBytes;
}

// Returns the bursts, without the gaps of a single one if those may be anything.
Bursts CheckFields(Bursts bursts, int64_t field_limit, const Origin& origin) {
  RequireInRange(Check::kIllegalRepeat, origin, "blockCount", bursts.count, 0, 4095,
                 "split the copy");
  RequireInRange(Check::kIllegalCount, origin, "blockLen", bursts.length, 0,
                 std::min<int64_t>(field_limit, 2097151),
                 "split the copy, or use DataCopyPad with DataCopyExtParams");
  if (bursts.count <= 1 && Core::Current().AsCompiled()) return {bursts.count, bursts.length, 0, 0};
  for (const int64_t gap : {bursts.source_gap, bursts.destination_gap}) {
    RequireInRange(Check::kIllegalStride, origin, "stride", gap, 0, field_limit,
                   "copy one row at a time, or use DataCopyPad with DataCopyExtParams");
  }
  return bursts;
}

Bursts CheckPaddedBursts(const Bursts& bursts, int64_t field_limit, Type type,
                         const Origin& origin) {
  RefuseOn310P(Core::Current(), origin, "copy whole blocks with DataCopy, and the rest by itself");
  const Bursts checked = CheckFields(bursts, field_limit, origin);
  if (bursts.length % SizeOf(type) != 0) {
    Fail(Check::kMisalignment, origin, Text("has blockLen ", bursts.length, " for ", type),
         "give the length in bytes, as a multiple of the element size");
  }
  return checked;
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
  core.ub.CheckAddress(to, write.footprint, kWrite, kBlockBytes, origin);
  CheckElementAlignment(from, bursts.source_gap, origin);
  if (!core.Dry()) core.LetOthersRunIfPolling(from, 0, origin);
  core.Issue(Pipe::kLoad, origin, {}, {&write, 1});
  core.recorder.Copy(Pipe::kLoad, from, bursts, origin);
  if (core.Dry()) return;
  const int64_t right = padded - left - bursts.length;
  const void* value = padding.defined ? padding.value : core.pad_value ? &*core.pad_value : nullptr;
  for (int64_t burst = 0; burst < bursts.count; ++burst) {
    const int64_t address = write.footprint.Repeat(burst).start;
    uint8_t* row = core.ub.At(address);
    core.memory.Read(from, burst * (bursts.length + bursts.source_gap), bursts.length, row + left,
                     {Pipe::kLoad}, core.ordering);
    // With no padding asked for, the rest of the block repeats the row's first element.
    const bool asked = padding.left != 0 || padding.right != 0;
    if (asked && !value) {
      core.ub.Spoil(address, left);
      core.ub.Spoil(address + padded - right, right);
    } else {
      Fill(row, left, value, size);
      Fill(row + padded - right, right, asked ? value : row, size);
    }
  }
}

void Store(const Global& to, const Local& from, const Bursts& bursts, const Origin& origin) {
  if (bursts.count == 0 || bursts.length == 0) return;
  Core& core = Core::Current();
  const int64_t step = (BlocksOf(bursts.length) + bursts.source_gap) * kBlockBytes;
  const Use read{&from, {from.address, bursts.length, 1, bursts.count, step}};
  core.ub.CheckAddress(from, read.footprint, kRead, kBlockBytes, origin);
  CheckElementAlignment(to, bursts.destination_gap, origin);
  core.Issue(Pipe::kStore, origin, {&read, 1}, {});
  core.recorder.Copy(Pipe::kStore, to, bursts, origin);
  const Route route{Pipe::kStore, false, core.modes.atomic, core.modes.atomic_type};
  if (route.atomic != Atomic::kNone) core.recorder.NoteUntimed("atomic stores");
  if (core.Dry()) return;
  const auto row = [&](int64_t burst) { return core.ub.At(from.address + burst * step); };
  if (bursts.count == 1 || bursts.destination_gap != 0) {
    for (int64_t burst = 0; burst < bursts.count; ++burst) {
      core.memory.Write(to, burst * (bursts.length + bursts.destination_gap), bursts.length,
                        row(burst), route, core.ordering);
    }
    return;
  }
  // Bursts without gaps are written as one, which keeps the record of a tall tile small.
  std::vector<uint8_t> joined(bursts.count * bursts.length);
  for (int64_t burst = 0; burst < bursts.count; ++burst) {
    std::memcpy(&joined[burst * bursts.length], row(burst), bursts.length);
  }
  core.memory.Write(to, 0, joined.size(), joined.data(), route, core.ordering);
}

// Within UB it is the vector pipe that copies. The length is in bytes, and the gaps in blocks.
void Move(const Local& to, const Local& from, const Bursts& bursts, const Origin& origin) {
  if (bursts.count == 0 || bursts.length == 0) return;
  Core& core = Core::Current();
  const auto footprint = [&](const Local& tensor, int64_t gap) {
    return Footprint{tensor.address, bursts.length, 1, bursts.count,
                     bursts.length + gap * kBlockBytes};
  };
  const Use read{&from, footprint(from, bursts.source_gap)};
  const Use write{&to, footprint(to, bursts.destination_gap)};
  core.ub.CheckAddress(from, read.footprint, kRead, kBlockBytes, origin);
  core.ub.CheckAddress(to, write.footprint, kWrite, kBlockBytes, origin);
  core.Issue(Pipe::kVector, origin, {&read, 1}, {&write, 1});
  Ranges written;
  for (int64_t burst = 0; burst < bursts.count && !core.Dry(); ++burst) {
    const int64_t target = write.footprint.Repeat(burst).start;
    const int64_t source = read.footprint.Repeat(burst).start;
    if (target != source) written.Add(target, target + bursts.length);
    if (written.Meets(source, source + bursts.length)) {
      core.faults.Report(Check::kOverlap, origin, "has a destination that overlaps its source",
                         "copy to a separate tensor");
    }
    std::memmove(core.ub.At(target), core.ub.At(source), bursts.length);
  }
  // It is timed as a Copy of as many bytes without gaps.
  const int64_t bytes = bursts.count * bursts.length, elements = bytes / SizeOf(to.type);
  core.recorder.Vector(
      {Opcode::kCopy, Extent::Count(elements), {to}, {{from}}},
      {true, elements, FirstLanes(128), {to.address, bytes}, {{from.address, bytes}}}, origin);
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

void CopyWithin(const Local& to, const Local& from, int64_t elements, Site site) {
  const Origin origin = Core::Current().At("DataCopy", site);
  Move(to, from, {1, WholeBlockBytes(to.type, elements, origin), 0, 0}, origin);
}

void CopyBlocksIn(const Local& to, const Global& from, const Bursts& blocks, Site site) {
  const Origin origin = Core::Current().At("DataCopy", site);
  const auto [count, length, source_gap, destination_gap] = CheckFields(blocks, UINT16_MAX, origin);
  Load(to, from, {count, length * kBlockBytes, source_gap * kBlockBytes, destination_gap}, {},
       origin);
}

void CopyBlocksOut(const Global& to, const Local& from, const Bursts& blocks, Site site) {
  const Origin origin = Core::Current().At("DataCopy", site);
  const auto [count, length, source_gap, destination_gap] = CheckFields(blocks, UINT16_MAX, origin);
  Store(to, from, {count, length * kBlockBytes, source_gap, destination_gap * kBlockBytes}, origin);
}

void CopyBlocksWithin(const Local& to, const Local& from, const Bursts& blocks, Site site) {
  const Origin origin = Core::Current().At("DataCopy", site);
  const auto [count, length, source_gap, destination_gap] = CheckFields(blocks, UINT16_MAX, origin);
  Move(to, from, {count, length * kBlockBytes, source_gap, destination_gap}, origin);
}

void CopyPadIn(const Local& to, const Global& from, const Bursts& bursts, int64_t field_limit,
               const Padding& padding, Site site) {
  const Origin origin = Core::Current().At("DataCopyPad", site);
  const Bursts checked = CheckPaddedBursts(bursts, field_limit, to.type, origin);
  for (const int64_t side : {padding.left, padding.right}) {
    RequireInRange(Check::kIllegalCount, origin, "padding", side, 0, kBlockBytes / SizeOf(to.type),
                   "give each side in elements, and at most 32 bytes of them");
  }
  Load(to, from, checked, padding, origin);
}

void CopyPadOut(const Global& to, const Local& from, const Bursts& bursts, int64_t field_limit,
                Site site) {
  const Origin origin = Core::Current().At("DataCopyPad", site);
  Store(to, from, CheckPaddedBursts(bursts, field_limit, to.type, origin), origin);
}

void SetPadValue(const void* value, Type type) {
  std::memcpy(&Core::Current().pad_value.emplace(), value, SizeOf(type));
}

void SetAtomicType(Type type, Site site) {
  Core& core = Core::Current();
  if (!Has(kNumbers | SetOf({Type::kBFloat16, Type::kInt8}), type)) {
    Fail(Check::kIllegalDtype, core.At("an atomic store", site), Text("does not exist for ", type),
         "use a floating-point type, or a signed integer of up to 32 bits");
  }
  core.modes.atomic_type = type;
}

void SetAtomic(Atomic atomic, Type type, Site site) {
  Core& core = Core::Current();
  SetAtomicType(type, site);
  core.modes.atomic = atomic;
  core.modes.atomic_origin = core.At("SetAtomic", site);
}

}  // namespace jumar::sim
