// Declares what a core knows of its launch, and how cores share global memory.
#pragma once

#include "sim/ascendc/constants.h"
#include "sim/ascendc/copy.h"
#include "sim/ascendc/vector.h"

namespace AscendC {

inline void InitSocState() { jumar::sim::InitState(); }
inline int64_t GetBlockIdx() { return jumar::sim::BlockIndex(); }
inline int64_t GetBlockNum() { return jumar::sim::BlockCount(); }

// The time is modelled only after the launch, so this counter rises by one for each instruction.
inline int64_t GetSystemCycle() { return jumar::sim::IssuedInstructions(); }

// Without cube cores, each block is one vector core.
inline int64_t GetSubBlockIdx() { return 0; }
inline int64_t GetSubBlockNum() { return 1; }
inline int64_t GetTaskRatio() { return 1; }
inline int64_t GetTaskRation() { return 1; }

// An operator project sets the system's workspace before the kernel starts, and that one stays.
inline void SetSysWorkspace(GM_ADDR workspace) {
  if (!jumar::sim::SystemWorkspace()) jumar::sim::SystemWorkspace() = workspace;
}

inline void SetSysWorkSpace(GM_ADDR workspace) { SetSysWorkspace(workspace); }

inline GM_ADDR GetUserWorkspace(GM_ADDR workspace) {
  const auto system = reinterpret_cast<uintptr_t>(jumar::sim::SystemWorkspace());
  return system ? reinterpret_cast<GM_ADDR>(system + RESERVED_WORKSPACE) : workspace;
}

template <bool kVectorCoresOnly = true>
void SyncAll(JUMAR_SIM_SITE) {
  jumar::sim::SyncAll(kVectorCoresOnly, site);
}

template <bool kVectorCoresOnly = true>
void SyncAll(const GlobalTensor<int32_t>& flags, const LocalTensor<int32_t>&, int32_t cores = 0,
             JUMAR_SIM_SITE) {
  jumar::sim::SyncThroughMemory(flags.handle, cores, site);
}

template <bool kVectorCoresOnly = true>
void IBSet(const GlobalTensor<int32_t>& flags, const LocalTensor<int32_t>&, int32_t block,
           int32_t id, JUMAR_SIM_SITE) {
  jumar::sim::SignalThroughMemory(flags.handle, block, id, false, site);
}

template <bool kVectorCoresOnly = true>
void IBWait(const GlobalTensor<int32_t>& flags, const LocalTensor<int32_t>&, int32_t block,
            int32_t id, JUMAR_SIM_SITE) {
  jumar::sim::SignalThroughMemory(flags.handle, block, id, true, site);
}

template <uint8_t kMode, pipe_t kPipe>
void CrossCoreSetFlag(uint16_t id, JUMAR_SIM_SITE) {
  static_assert(kMode == 0 && kPipe < PIPE_ALL,
                "Jumar's simulator has no cube unit, and so only mode 0");
  jumar::sim::SetCoreFlag(static_cast<jumar::sim::Pipe>(kPipe), id, site);
}

template <uint8_t kMode = 0, pipe_t kPipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id, JUMAR_SIM_SITE) {
  jumar::sim::WaitCoreFlag(id, site);
}

// CANN fills the free part of UB with the value, and stores that without waiting for the end.
template <class T>
void InitOutput(GlobalTensor<T> tensor, uint32_t elements, T value = 0, JUMAR_SIM_SITE) {
  LocalTensor<T> values;
  PopStackBuffer<T, TPosition::LCM>(values, site);
  const uint32_t most = MAX_REPEAT_TIMES * ONE_BLK_SIZE / sizeof(T);
  const uint32_t chunk = values.GetSize() == 0 || values.GetSize() > most ? most : values.GetSize();
  Duplicate(values, value, chunk, site);
  jumar::sim::Synchronise<HardEvent::V_MTE3>(site);
  for (uint32_t done = 0; done < elements; done += chunk) {
    const uint32_t bytes = (elements - done < chunk ? elements - done : chunk) * sizeof(T);
    DataCopyPad(tensor[done], values, DataCopyExtParams(1, bytes, 0, 0, 0), site);
  }
}

template <class T>
void Fill(GlobalTensor<T>& tensor, uint64_t elements, T value, JUMAR_SIM_SITE) {
  InitOutput(tensor, static_cast<uint32_t>(elements), value, site);
}

// This is its name before CANN 9.
template <class T>
void InitGlobalMemory(GlobalTensor<T>& tensor, uint64_t elements, T value, JUMAR_SIM_SITE) {
  Fill(tensor, elements, value, site);
}

enum class CacheLine : uint64_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint64_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

template <class T, CacheLine kExtent, DcciDst kMemory = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor, JUMAR_SIM_SITE) {
  if (kMemory == DcciDst::CACHELINE_UB) return;
  jumar::sim::CleanCache(kExtent == CacheLine::SINGLE_CACHE_LINE ? &tensor.handle : nullptr, site);
}

template <class T>
T ReadGmByPassDCache(T* address, JUMAR_SIM_SITE) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(address);
  T value;
  jumar::sim::GetValue(tensor.handle, 0, &value, false, site);
  return value;
}

template <class T>
void WriteGmByPassDCache(T* address, T value, JUMAR_SIM_SITE) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(address);
  jumar::sim::SetValue(tensor.handle, 0, &value, false, site);
}

// The simulated scalar unit finishes each access before the next, and launches do not overlap.
enum class MemDsbT { ALL, DDR, UB, SEQ };

template <MemDsbT>
void DataSyncBarrier() {}

inline void SetNextTaskStart() {}
inline void WaitPreTaskEnd() {}

// These only fetch early what would be fetched anyway.
template <class T>
void DataCachePreload(const GlobalTensor<uint64_t>&, T) {}
inline void ICachePreLoad(int64_t) {}
#define PRELOAD(length) ::AscendC::ICachePreLoad(length)

}  // namespace AscendC

inline GM_ADDR GetSysWorkSpacePtr() { return jumar::sim::SystemWorkspace(); }

namespace AscendC {
using ::GetSysWorkSpacePtr;
}  // namespace AscendC
