// Tells a tiling function about the simulated chip.
#pragma once

#include <cstdint>

#include "acl/acl.h"

namespace fe {

struct PlatFormInfos {
  uint32_t vector_cores;
};

}  // namespace fe

namespace platform_ascendc {

enum class CoreMemType { UB };

class PlatformAscendC {
 public:
  explicit PlatformAscendC(fe::PlatFormInfos* platform) : platform_(platform) {}

  uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
  uint32_t GetCoreNumAiv() const { return platform_->vector_cores; }

  // The simulated library keeps nothing in a workspace, so a kernel that overruns its own is
  // caught.
  uint32_t GetLibApiWorkSpaceSize() const { return 0; }

  // Gives all of UB, as CANN's platform files say, although a kernel may not use the last 8.25 KiB.
  void GetCoreMemSize(const CoreMemType&, uint64_t& bytes) const { bytes = 192 << 10; }

 private:
  fe::PlatFormInfos* platform_;
};

// A program that launches directly asks this, since it has no tiling context.
class PlatformAscendCManager {
 public:
  static PlatformAscendC* GetInstance(const char* /*chip*/ = nullptr) {
    static fe::PlatFormInfos platform = [] {
      int64_t ai = 0, vector = 0;
      aclGetDeviceCapability(0, ACL_DEVICE_INFO_AI_CORE_NUM, &ai);
      aclGetDeviceCapability(0, ACL_DEVICE_INFO_VECTOR_CORE_NUM, &vector);
      return fe::PlatFormInfos{static_cast<uint32_t>(ai > vector ? ai : vector)};
    }();
    static PlatformAscendC instance(&platform);
    return &instance;
  }
};

}  // namespace platform_ascendc
