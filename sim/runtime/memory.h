// Device memory. Its addresses fault if the host touches them; the bytes are kept elsewhere.
#pragma once

#include <string>

#include "clock.h"

namespace jumar::sim {

// A task, or a call that touches device memory at once.
struct Actor {
  static constexpr int kAnyDevice = -1;

  std::string name;
  int device;     // whose memory it may touch
  Clock after;    // what is over before it starts
  Clock by_host;  // what is over before anything from now on
  Moment moment;  // its task number is 0 if it is no task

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

// The allocation that holds `address`, or one of no bytes.
Allocation AllocationAt(const void* address);

bool IsPinned(const void* host_address);

// Defined in copies.cpp: completes the copies into a piece of pinned memory that is being freed.
void ReleasePinned(const void* address, size_t bytes);

}  // namespace jumar::sim
