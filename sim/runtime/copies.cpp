// Copies and fills memory. An asynchronous copy into pinned memory arrives only when the host has
// waited for it, so a program that does not wait reads stale data, as it might on a device.
#include <cstring>
#include <list>
#include <memory>
#include <mutex>

#include "acl/acl.h"
#include "error.h"
#include "streams.h"

namespace jumar::sim {
namespace {

struct PendingCopy {
  uint8_t* to;
  std::vector<uint8_t> bytes;
  Moment moment;
};

std::mutex& mutex = *new std::mutex;
auto& pending = *new std::list<PendingCopy>;

template <class Predicate>
void Deliver(Predicate is_due) {
  const std::lock_guard lock(mutex);
  pending.remove_if([&](const PendingCopy& copy) {
    return is_due(copy) && std::memcpy(copy.to, copy.bytes.data(), copy.bytes.size());
  });
}

Work Copy(void* to, size_t room, const void* from, size_t bytes, aclrtMemcpyKind kind) {
  const bool to_device = AllocationAt(to).bytes > 0, from_device = AllocationAt(from).bytes > 0;
  if (bytes > room)
    throw Error(kInvalidParameter, "a copy of ", bytes, " bytes has room for ", room);
  if (bytes > 0 && kind < ACL_MEMCPY_DEFAULT && kind != 2 * from_device + to_device) {
    throw Error(kInvalidParameter, "a copy from ", from_device ? "the device" : "the host", " to ",
                to_device ? "the device" : "the host", " is given another aclrtMemcpyKind");
  }
  return [=](Accessor accessor) {
    if (bytes == 0) return;
    accessor.device = Accessor::kAnyDevice;
    const auto* source = static_cast<const uint8_t*>(from);
    if (from_device) {
      source = accessor.Read(from, bytes);
    } else {
      Deliver([&](const PendingCopy& copy) {
        return accessor.after.Covers(copy.moment) && copy.to < source + bytes &&
               source < copy.to + copy.bytes.size();
      });
    }
    if (accessor.moment.task > 0 && !to_device && IsPinned(to)) {
      const std::lock_guard lock(mutex);
      pending.push_back({static_cast<uint8_t*>(to), {source, source + bytes}, accessor.moment});
    } else {
      std::memmove(to_device ? accessor.Write(to, bytes) : to, source, bytes);
    }
  };
}

Work Fill(void* to, size_t room, int32_t value, size_t bytes) {
  if (bytes > room)
    throw Error(kInvalidParameter, "a fill of ", bytes, " bytes has room for ", room);
  return [=](const Accessor& accessor) {
    if (bytes > 0) std::memset(IsPinned(to) ? to : accessor.Write(to, bytes), value, bytes);
  };
}

}  // namespace

void DeliverCopies(const Clock& over) {
  Deliver([&](const PendingCopy& copy) { return over.Covers(copy.moment); });
}

void ReleasePinned(const void* address, size_t bytes) {
  const auto* begin = static_cast<const uint8_t*>(address);
  Deliver([&](const PendingCopy& copy) { return begin <= copy.to && copy.to < begin + bytes; });
}

extern "C" {

aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t bytes, aclrtMemcpyKind kind) {
  return PrintingApi([&] { Copy(to, room, from, bytes, kind)(HostAccessor("aclrtMemcpy")); });
}

aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t bytes,
                          aclrtMemcpyKind kind, aclrtStream stream) {
  return PrintingApi(
      [&] { Submit(stream, "aclrtMemcpyAsync", Copy(to, room, from, bytes, kind)); });
}

aclError aclrtMemset(void* to, size_t room, int32_t value, size_t bytes) {
  return PrintingApi([&] { Fill(to, room, value, bytes)(HostAccessor("aclrtMemset")); });
}

aclError aclrtMemsetAsync(void* to, size_t room, int32_t value, size_t bytes, aclrtStream stream) {
  return PrintingApi([&] { Submit(stream, "aclrtMemsetAsync", Fill(to, room, value, bytes)); });
}

}  // extern "C"
}  // namespace jumar::sim
