// Submits the tasks that run a program's code: kernels launched with <<<...>>>, and host functions.
#include <cstdio>
#include <set>
#include <utility>

#include "acl/acl.h"
#include "devices.h"
#include "error.h"
#include "sim/ascendc/entry.h"
#include "sim/simulator.h"
#include "streams.h"

namespace jumar::sim {
namespace {

thread_local aclError last_error = ACL_SUCCESS;

// A launch gives only addresses, so the kernel may reach all of each one's allocation.
void RunKernel(const DirectLaunch& launch, const Accessor& accessor) {
  Simulator simulator(TheMachine().simulator);
  std::set<const uint8_t*> mapped;
  for (size_t index = 0; index < launch.addresses.size(); ++index) {
    const Allocation memory = AllocationAt(launch.addresses[index]);
    if (memory.bytes == 0 || !mapped.insert(memory.address).second) continue;
    simulator.Map(Text("the allocation of argument ", index), memory.address, memory.bytes,
                  Access::kInOut, memory.storage);
  }
  simulator.Launch(launch.blocks, launch.kernel);
  simulator.ForEachTouchedRange([&](const void* address, int64_t bytes, bool written) {
    written ? accessor.Write(address, bytes) : accessor.Read(address, bytes);
  });
}

}  // namespace

// <<<...>>> has no status to return. As CANN's does, it prints, and leaves the thread's last error.
void LaunchOn(void* stream, DirectLaunch launch) {
  const aclError status = Api([&] {
    Submit(stream, Text("the kernel launched at ", launch.site.file, ":", launch.site.line),
           [launch](const Accessor& accessor) { RunKernel(launch, accessor); });
  });
  if (status == ACL_SUCCESS) return;
  last_error = status;
  std::fprintf(stderr, "%s\n", aclGetRecentErrMsg());
}

extern "C" aclError aclrtGetLastError(aclrtLastErrLevel) {
  return std::exchange(last_error, ACL_SUCCESS);
}

// Lets jumar/_toolchains/sim/torch_device/tasks.py compute on the host as a task of a stream.
extern "C" {

aclError jumar_sim_submit(aclrtStream stream, const char* name,
                          void (*work)(const Accessor*, int64_t), int64_t argument) {
  return Api(
      [&] { Submit(stream, name, [=](const Accessor& accessor) { work(&accessor, argument); }); });
}

aclError jumar_sim_touch(const Accessor* accessor, const void* address, int64_t bytes, bool write,
                         const void** storage) {
  return Api(
      [&] { *storage = write ? accessor->Write(address, bytes) : accessor->Read(address, bytes); });
}

}  // extern "C"
}  // namespace jumar::sim
