// Simulates device memory. Its addresses fault if the host touches them; the bytes are stored
// elsewhere.
#pragma once

#include <string>

#include "clock.h"

namespace jumar::sim {

// An accessor is whatever touches device memory: a stream's task, or a call that does so at once.
struct Accessor {
  static constexpr int kAnyDevice = -1;

  std::string name;
  int device;     // It may touch this device's memory.
  Clock after;    // These tasks are over before it starts.
  Clock by_host;  // The host has waited for these tasks, so they precede all later ones.
  Moment moment;  // Its task number is 0 if it is no task.

  // Each checks and records an access, and returns where the bytes are. They throw Error.
  const uint8_t* Read(const void* address, int64_t bytes) const;
  uint8_t* Write(const void* address, int64_t bytes) const;
};

struct Allocation {
  const uint8_t* address;
  int64_t bytes;
  uint8_t* storage;
  int device;
};

// Returns the allocation that holds `address`, or one of no bytes.
Allocation AllocationAt(const void* address);

bool IsPinned(const void* host_address);

// Completes the copies into pinned memory that is being freed. It is defined in copies.cpp.
void ReleasePinned(const void* address, size_t bytes);

}  // namespace jumar::sim
