// Submits the tasks that run a program's code: kernels launched with <<<...>>>, and host functions.
#include <map>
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

// A launch gives only addresses, so the kernel may reach all of each one's allocation. It gets the
// addresses of the bytes themselves, since it may follow a pointer that the host may not.
void RunKernel(const DirectLaunch& launch, const Accessor& accessor) {
  Simulator simulator(TheMachine().OptionsFor(launch.is_strict));
  std::map<const uint8_t*, const uint8_t*> addresses_by_storage;
  std::vector<void*> arguments = launch.addresses;
  for (size_t index = 0; index < arguments.size(); ++index) {
    const Allocation memory = AllocationAt(arguments[index]);
    if (memory.bytes == 0) continue;
    arguments[index] = memory.storage + (static_cast<uint8_t*>(arguments[index]) - memory.address);
    if (!addresses_by_storage.emplace(memory.storage, memory.address).second) continue;
    simulator.Map(Text("the allocation of the kernel's pointer ", index + 1), memory.storage,
                  memory.bytes, Access::kInOut);
  }
  LaunchContext context;
  context.is_vector_only = launch.is_vector_only;
  simulator.Launch(launch.blocks, [&] { launch.kernel(arguments.data()); }, 0, context);
  simulator.ForEachTouchedRange([&](const void* touched, int64_t bytes, bool written) {
    const auto* first = static_cast<const uint8_t*>(touched);
    const auto [storage, address] = *std::prev(addresses_by_storage.upper_bound(first));
    const uint8_t* start = address + (first - storage);
    written ? accessor.Write(start, bytes) : accessor.Read(start, bytes);
  });
}

}  // namespace

// <<<...>>> has no status to return. As CANN's does, it prints, and leaves the thread's last error.
void LaunchOn(void* stream, DirectLaunch launch) {
  const aclError status = PrintingApi([&] {
    const Machine& machine = TheMachine();
    if (Text("dav-", launch.npu_arch) != machine.npu_arch) {
      throw Error(kInvalidParameter, "wrong chip: the kernel launched at ", launch.site.file, ":",
                  launch.site.line, " was compiled for dav-", launch.npu_arch, ", and the ",
                  machine.chip, " is ", machine.npu_arch,
                  ". Cure: change the compiler's --npu-arch, or jumar sim's --chip.");
    }
    Submit(stream, Text("the kernel launched at ", launch.site.file, ":", launch.site.line),
           [launch](const Accessor& accessor) { RunKernel(launch, accessor); });
  });
  if (status != ACL_SUCCESS) last_error = status;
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
