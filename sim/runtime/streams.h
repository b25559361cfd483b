// Simulates streams, and the tasks that run on them.
#pragma once

#include <functional>
#include <string>

#include "acl/acl_base.h"
#include "memory.h"

namespace jumar::sim {

using Work = std::function<void(const Accessor&)>;

// Runs `work` as the stream's next task, or adds it to the graph that the stream is capturing.
// Throws Error if the stream is not the calling thread's to use. What `work` throws is a fault of
// the device, which the next synchronisation reports.
void Submit(aclrtStream, const std::string& name, Work work);

// Describes a call that touches device memory at once, without waiting for any stream.
Accessor HostAccessor(const std::string& name);

// Completes the copies that the host now knows to be over. It is defined in copies.cpp.
void DeliverCopies(const Clock& over);

}  // namespace jumar::sim
