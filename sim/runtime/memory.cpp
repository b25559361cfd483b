#include "memory.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "acl/acl.h"
#include "devices.h"
#include "error.h"

namespace jumar::sim {
namespace {

constexpr size_t kDeviceBytes = size_t{32} << 30;

struct Use {
  int64_t begin;
  int64_t end;
  bool write;
  Moment moment;
  std::string by;
};

struct Block : Allocation {
  bool reserved;          // A reserved address range does not count as memory in use.
  std::vector<Use> uses;  // These may not be over yet.
};

// These are never destroyed, because frameworks free memory from their own destructors.
std::mutex& mutex = *new std::mutex;
auto& blocks = *new std::map<const uint8_t*, Block>;
auto& pinned = *new std::map<const uint8_t*, size_t>;

Block* BlockAt(const void* address) {
  const auto* byte = static_cast<const uint8_t*>(address);
  const auto after = blocks.upper_bound(byte);
  if (after == blocks.begin()) return nullptr;
  Block& block = std::prev(after)->second;
  return byte < block.address + block.bytes ? &block : nullptr;
}

size_t BytesInUse(int device) {
  size_t total = 0;
  for (const auto& [address, block] : blocks) {
    if (block.device == device && !block.reserved) total += block.bytes;
  }
  return total;
}

struct sigaction earlier_handler;

// Returning repeats the access, now under the earlier handler.
void ExplainHostAccess(int, siginfo_t* info, void*) {
  constexpr char kMessage[] =
      "jumar sim: host access: the host read or wrote device memory. Cure: copy it with "
      "aclrtMemcpy, or move the tensor to the CPU first.\n";
  if (BlockAt(info->si_addr) && write(STDERR_FILENO, kMessage, sizeof kMessage - 1) < 0) _exit(1);
  sigaction(SIGSEGV, &earlier_handler, nullptr);
}

void WatchForHostAccess() {
  struct sigaction handler = {};
  handler.sa_sigaction = ExplainHostAccess;
  handler.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &handler, &earlier_handler);
}

void* Allocate(size_t bytes, bool reserved) {
  static std::once_flag once;
  std::call_once(once, WatchForHostAccess);
  // torch_npu reserves a range before it has chosen a device, to find out whether it can.
  const int device = reserved ? Accessor::kAnyDevice : CurrentDevice();
  if (bytes == 0) throw Error(kInvalidParameter, "an allocation must have at least one byte");
  const std::lock_guard lock(mutex);
  // The addresses are the first half of the mapping, and the bytes the second.
  constexpr size_t kPage = 64 << 10;
  const size_t half = (bytes + kPage - 1) / kPage * kPage;
  void* mapping = MAP_FAILED;
  if (reserved || bytes <= kDeviceBytes - BytesInUse(device)) {
    mapping =
        mmap(nullptr, 2 * half, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  }
  auto* address = static_cast<uint8_t*>(mapping);
  if (mapping == MAP_FAILED || mprotect(address + half, half, PROT_READ | PROT_WRITE) != 0) {
    throw Error(kOutOfMemory, "device ", device, " has no room for ", bytes, " bytes");
  }
  // A device's fresh memory holds anything. A framework's large pool is spoiled only at its start,
  // since the host would otherwise have to supply all of its pages.
  constexpr size_t kMostSpoiled = 4 << 20;
  if (!reserved) std::memset(address + half, kGarbage, std::min(bytes, kMostSpoiled));
  blocks[address] = {{address, static_cast<int64_t>(bytes), address + half, device}, reserved, {}};
  return address;
}

uint8_t* Touch(const Accessor& accessor, const void* address, int64_t bytes, bool write) {
  if (bytes == 0) return nullptr;
  const char* verb = write ? " writes " : " reads ";
  const std::lock_guard lock(mutex);
  Block* block = BlockAt(address);
  if (!block) {
    throw Error(kInvalidParameter, "out of range: ", accessor.name, verb, address,
                ", which is not device memory. Cure: pass an address that is still allocated.");
  }
  const int64_t begin = static_cast<const uint8_t*>(address) - block->address, end = begin + bytes;
  if (end > block->bytes) {
    throw Error(kInvalidParameter, "out of range: ", accessor.name, verb, end - block->bytes,
                " bytes past its allocation. Cure: correct the size.");
  }
  if (accessor.device != Accessor::kAnyDevice && accessor.device != block->device) {
    throw Error(kInvalidParameter, "wrong device: ", accessor.name, " runs on device ",
                accessor.device, " and", verb, "memory of device ", block->device,
                ". Cure: make the tensor's device current, and take that device's stream.");
  }
  std::vector<Use>& uses = block->uses;
  for (const Use& use : uses) {
    if (use.begin >= end || use.end <= begin || !(write || use.write)) continue;
    if (accessor.after.Covers(use.moment)) continue;
    throw Error(kInvalidParameter, "missing wait: ", accessor.name, verb, "memory that ", use.by,
                " may still be ", use.write ? "writing" : "reading",
                ". Cure: use one stream for both, wait for an event, or synchronise.");
  }
  // An earlier use is forgotten if this one follows and covers it, because whatever must wait for
  // the earlier one must wait for this one anyway.
  const auto is_redundant = [&](const Use& use) {
    const bool covered = begin <= use.begin && use.end <= end && (write || !use.write);
    return accessor.by_host.Covers(use.moment) || (covered && accessor.after.Covers(use.moment));
  };
  uses.erase(std::remove_if(uses.begin(), uses.end(), is_redundant), uses.end());
  if (accessor.moment.task > 0) uses.push_back({begin, end, write, accessor.moment, accessor.name});
  return block->storage + begin;
}

}  // namespace

const uint8_t* Accessor::Read(const void* address, int64_t bytes) const {
  return Touch(*this, address, bytes, false);
}

uint8_t* Accessor::Write(const void* address, int64_t bytes) const {
  return Touch(*this, address, bytes, true);
}

Allocation AllocationAt(const void* address) {
  const std::lock_guard lock(mutex);
  const Block* block = BlockAt(address);
  return block ? Allocation(*block) : Allocation{};
}

bool IsPinned(const void* host_address) {
  const auto* byte = static_cast<const uint8_t*>(host_address);
  const std::lock_guard lock(mutex);
  const auto after = pinned.upper_bound(byte);
  return after != pinned.begin() && byte < std::prev(after)->first + std::prev(after)->second;
}

extern "C" {

aclError aclrtMalloc(void** address, size_t bytes, aclrtMemMallocPolicy) {
  return Api([&] { *address = Allocate(bytes, false); });
}

aclError aclrtMallocAlign32(void** address, size_t bytes, aclrtMemMallocPolicy policy) {
  return aclrtMalloc(address, bytes, policy);
}

aclError aclrtFree(void* address) {
  return Api([&] {
    const std::lock_guard lock(mutex);
    const Block* block = BlockAt(address);
    if (!block || block->address != address)
      throw Error(kInvalidParameter, address, " is not allocated");
    munmap(address, 2 * (block->storage - block->address));
    blocks.erase(static_cast<uint8_t*>(address));
  });
}

// A reserved range has its bytes from the start. Mapping memory into it only gives it a device.
aclError aclrtReserveMemAddress(void** address, size_t bytes, size_t, void*, uint64_t) {
  return Api([&] { *address = Allocate(bytes, true); });
}

aclError aclrtReleaseMemAddress(void* address) { return aclrtFree(address); }

aclError aclrtMallocPhysical(void** handle, size_t, const void*, uint64_t) {
  return Api([&] { *handle = new char; });
}

aclError aclrtFreePhysical(void* handle) { return Destroy(static_cast<char*>(handle)); }

aclError aclrtMapMem(void* address, size_t, size_t, void*, uint64_t) {
  return Api([&] {
    const int device = CurrentDevice();
    const std::lock_guard lock(mutex);
    Block* block = BlockAt(address);
    if (!block || !block->reserved) throw Error(kInvalidParameter, address, " is not reserved");
    block->device = device;
  });
}

aclError aclrtUnmapMem(void*) { return ACL_SUCCESS; }

aclError aclrtGetMemInfo(int, size_t* free, size_t* total) {
  return Api([&] {
    const int device = CurrentDevice();
    const std::lock_guard lock(mutex);
    *free = kDeviceBytes - BytesInUse(device);
    *total = kDeviceBytes;
  });
}

aclError aclrtMallocHost(void** address, size_t bytes) {
  return Api([&] {
    if (posix_memalign(address, 64, bytes) != 0) throw Error(kOutOfMemory, "the host has no room");
    const std::lock_guard lock(mutex);
    pinned[static_cast<uint8_t*>(*address)] = bytes;
  });
}

aclError aclrtFreeHost(void* address) {
  return Api([&] {
    std::unique_lock lock(mutex);
    const auto entry = pinned.extract(static_cast<uint8_t*>(address));
    lock.unlock();
    if (!entry) throw Error(kInvalidParameter, address, " is not from aclrtMallocHost");
    ReleasePinned(address, entry.mapped());
    std::free(address);
  });
}

}  // extern "C"
}  // namespace jumar::sim
