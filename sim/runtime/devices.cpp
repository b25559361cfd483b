#include "devices.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "acl/acl.h"
#include "error.h"

namespace jumar::sim {
namespace {

thread_local int current_device = -1;

void RequireDevice(int64_t device) {
  if (device < 0 || device >= TheMachine().devices) {
    throw Error(kInvalidDevice, "there is no device ", device, " among ", TheMachine().devices,
                ". Cure: pass --devices to `jumar sim`.");
  }
}

// A device has one context, and its handle is the device's number plus one.
aclrtContext ContextOf(int device) { return reinterpret_cast<aclrtContext>(intptr_t{device} + 1); }

}  // namespace

const Machine& TheMachine() {
  static const Machine& machine = *[] {
    auto* described = new Machine{};
    const char* text = std::getenv("JUMAR_SIM");
    std::istringstream(text ? text : "") >> described->chip >> described->vector_cores >>
        described->devices >> described->cann_version >> described->npu_arch;
    if (const char* seed = std::getenv("JUMAR_SIM_ULP_SEED")) {
      described->ulp_seed = std::strtoul(seed, nullptr, 10);
    }
    const char* checks = std::getenv("JUMAR_SIM_CHECKS");
    described->is_strict = checks && std::strcmp(checks, "strict") == 0;
    described->checks_multicore = checks && std::strcmp(checks, "multicore") == 0;
    return described;
  }();
  return machine;
}

Simulator::Options Machine::OptionsFor(bool kernel_is_strict) const {
  Simulator::Options options =
      Simulator::OptionsOf(is_strict || kernel_is_strict, ArchitectureNamed(npu_arch));
  options.ulp_seed = ulp_seed;
  options.cores = vector_cores;
  options.checks_multicore = checks_multicore;
  return options;
}

int CurrentDevice() {
  if (current_device < 0) {
    throw Error(kNoContext, "this thread has no device. Cure: call aclrtSetDevice on it first.");
  }
  return current_device;
}

extern "C" {

const char* aclrtGetSocName() { return TheMachine().chip.c_str(); }

aclError aclrtGetDeviceCount(uint32_t* count) {
  return Api([&] { *count = TheMachine().devices; });
}

aclError aclrtSetDevice(int32_t device) {
  return Api([&] {
    RequireDevice(device);
    current_device = device;
  });
}

aclError aclrtGetDevice(int32_t* device) {
  if (current_device < 0) return kNoContext;  // Frameworks ask this, so it sets no message.
  return Api([&] { *device = current_device; });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  return Api([&] { *context = ContextOf(CurrentDevice()); });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return aclrtSetDevice(static_cast<int32_t>(reinterpret_cast<intptr_t>(context) - 1));
}

aclError aclrtCreateContext(aclrtContext* context, int32_t device) {
  *context = ContextOf(device);
  return aclrtSetDevice(device);
}

aclError aclGetDeviceCapability(uint32_t device, aclDeviceInfo info, int64_t* value) {
  return Api([&] {
    RequireDevice(device);
    const int cores = TheMachine().vector_cores;
    // A 310P's kernels run on its AI cores, and a 310P3 has one vector core fewer beside those.
    const bool is_310p = TheMachine().npu_arch == "dav-2002";
    *value = info == ACL_DEVICE_INFO_L2_SIZE       ? 192 << 20
             : info == ACL_DEVICE_INFO_AI_CORE_NUM ? (is_310p ? cores : cores / 2)
                                                   : (is_310p ? cores - 1 : cores);
  });
}

// Type 0 is cube cores, and 1 vector cores.
aclError aclrtGetDeviceResLimit(int32_t, int type, uint32_t* cores) {
  return Api([&] { *cores = TheMachine().vector_cores / (type == 0 ? 2 : 1); });
}

aclError aclrtGetStreamResLimit(aclrtStream, int type, uint32_t* cores) {
  return aclrtGetDeviceResLimit(0, type, cores);
}

aclError aclrtGetSysParamOpt(int, int64_t* value) {
  return Api([&] { *value = 0; });
}

aclError aclrtDeviceCanAccessPeer(int32_t* can, int32_t, int32_t) {
  return Api([&] { *can = 1; });
}

struct PackageVersion {
  char version[128];
  char parts[4][64];
  char reserved[128];
};

aclError aclsysGetCANNVersion(int, PackageVersion* version) {
  return Api([&] {
    *version = {};
    std::snprintf(version->version, sizeof version->version, "%s",
                  TheMachine().cann_version.c_str());
    std::sscanf(version->version, "%63[^.].%63[^.].%63s", version->parts[0], version->parts[1],
                version->parts[2]);
  });
}

}  // extern "C"
}  // namespace jumar::sim
