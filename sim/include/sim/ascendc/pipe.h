// Declares TPipe, its pools, queues and buffers, and the flags and barriers within a core.
#pragma once

#include "sim/ascendc/tensor.h"

namespace jumar::sim {

constexpr bool IsInUb(AscendC::TPosition position) {
  using AscendC::TPosition;
  return position == TPosition::VECIN || position == TPosition::VECOUT ||
         position == TPosition::VECCALC;
}

// Returns the flag that hands a buffer on, on its way from one position to another.
constexpr Event FilledEvent(AscendC::TPosition from, AscendC::TPosition to) {
  if (!IsInUb(from)) return {Pipe::kLoad, Pipe::kVector};
  return {IsInUb(to) ? Pipe::kLoad : Pipe::kVector, Pipe::kStore};
}

}  // namespace jumar::sim

namespace AscendC {

// These only let CANN's compiler optimise a queue, or serve the cube unit.
struct TQueConfig {
  bool nd2nz = false, nz2nd = false, scmBlockGroup = false;
  uint32_t bufferLen = 0, bufferNumber = 0, consumerSize = 0;
  TPosition consumer[8] = {};
  bool enableStaticEvtId = false, enableLoopQueue = false;
};

template <TPosition kFrom, TPosition kTo, int32_t kDepth, auto kConfig = 0>
class TQueBind {
  static_assert((jumar::sim::IsInUb(kFrom) || kFrom == TPosition::GM) &&
                    (jumar::sim::IsInUb(kTo) || kTo == TPosition::GM),
                "Jumar's simulator has no cube unit, and so no queue in its memories");

 public:
  template <class T>
  LocalTensor<T> AllocTensor(JUMAR_SIM_SITE) {
    return LocalTensor<T>(jumar::sim::AllocTensor(id, jumar::sim::TypeOf<T>(), site));
  }

  template <class T>
  void AllocTensor(LocalTensor<T>& tensor, JUMAR_SIM_SITE) {
    tensor = AllocTensor<T>(site);
  }

  template <class T>
  bool EnQue(const LocalTensor<T>& tensor, JUMAR_SIM_SITE) {
    return EnQue<kFrom, kTo>(tensor, site);
  }

  template <TPosition kSource, TPosition kDestination, class T>
  bool EnQue(const LocalTensor<T>& tensor, JUMAR_SIM_SITE) {
    jumar::sim::EnQue(id, tensor.handle, jumar::sim::FilledEvent(kSource, kDestination), site);
    return true;
  }

  template <class T = uint8_t>
  LocalTensor<T> DeQue(JUMAR_SIM_SITE) {
    return LocalTensor<T>(jumar::sim::DeQue(id, jumar::sim::TypeOf<T>(), nullptr, site));
  }

  template <TPosition, TPosition, class T>
  LocalTensor<T> DeQue(JUMAR_SIM_SITE) {
    return DeQue<T>(site);
  }

  template <class T>
  void DeQue(LocalTensor<T>& tensor, JUMAR_SIM_SITE) {
    jumar::sim::DeQue(id, jumar::sim::TypeOf<T>(), &tensor.handle, site);
  }

  template <class T>
  void FreeTensor(LocalTensor<T>& tensor, JUMAR_SIM_SITE) {
    jumar::sim::FreeTensor(id, tensor.handle, site);
  }

  void FreeAllEvent(JUMAR_SIM_SITE) { jumar::sim::AwaitFreedTensors(id, site); }
  int32_t GetTensorCountInQue(JUMAR_SIM_SITE) { return jumar::sim::QueuedTensors(id, site); }
  bool HasTensorInQue(JUMAR_SIM_SITE) { return GetTensorCountInQue(site) > 0; }
  bool VacantInQue(JUMAR_SIM_SITE) { return GetTensorCountInQue(site) < kDepth; }
  bool HasIdleBuffer(JUMAR_SIM_SITE) { return jumar::sim::FreeBuffers(id, site) > 0; }

  int32_t id = -1;
};

template <TPosition kPosition, int32_t kDepth, auto kConfig = 0>
class TQue
    : public TQueBind<kPosition == TPosition::VECIN ? TPosition::GM : kPosition,
                      kPosition == TPosition::VECOUT ? TPosition::GM : kPosition, kDepth, kConfig> {
};

template <TPosition kPosition = TPosition::VECCALC>
class TBuf {
  static_assert(jumar::sim::IsInUb(kPosition),
                "Jumar's simulator has no cube unit, and so only UB");

 public:
  template <class T>
  LocalTensor<T> Get(JUMAR_SIM_SITE) {
    return LocalTensor<T>(jumar::sim::BufferOf(id, jumar::sim::TypeOf<T>(), 0, -1, site));
  }

  template <class T>
  LocalTensor<T> Get(uint32_t elements, JUMAR_SIM_SITE) {
    return GetWithOffset<T>(elements, 0, site);
  }

  template <class T>
  LocalTensor<T> GetWithOffset(uint32_t elements, uint32_t byte_offset, JUMAR_SIM_SITE) {
    LocalTensor<T> tensor(
        jumar::sim::BufferOf(id, jumar::sim::TypeOf<T>(), byte_offset, elements, site));
    tensor.SetSize(elements);
    return tensor;
  }

  // As in CANN, a TBuf has a queue's calls, and they set no flags.
  template <class T>
  LocalTensor<T> AllocTensor(JUMAR_SIM_SITE) {
    return Get<T>(site);
  }

  template <class T>
  LocalTensor<T> DeQue(JUMAR_SIM_SITE) {
    return Get<T>(site);
  }

  template <class T>
  void EnQue(const LocalTensor<T>&) {}

  template <class T>
  void FreeTensor(LocalTensor<T>&) {}

  int32_t id = -1;
};

}  // namespace AscendC

namespace jumar::sim {

// TPipe and TBufPool share these calls.
class Pool {
 public:
  template <AscendC::TPosition kFrom, AscendC::TPosition kTo, int32_t kDepth, auto kConfig>
  bool InitBuffer(AscendC::TQueBind<kFrom, kTo, kDepth, kConfig>& queue, int64_t count,
                  int64_t bytes, JUMAR_SIM_SITE) {
    queue.id =
        InitQueue(pool_, queue.id, {true, FilledEvent(kFrom, kTo), kDepth}, count, bytes, site);
    return true;
  }

  template <AscendC::TPosition kPosition>
  bool InitBuffer(AscendC::TBuf<kPosition>& buffer, int64_t bytes, JUMAR_SIM_SITE) {
    buffer.id = InitQueue(pool_, buffer.id, {}, 1, bytes, site);
    return true;
  }

  bool InitBufPool(Pool& pool, int64_t bytes, JUMAR_SIM_SITE) {
    pool.pool_ = InitPool(pool_, bytes, -1, site);
    return true;
  }

  bool InitBufPool(Pool& pool, int64_t bytes, const Pool& shared, JUMAR_SIM_SITE) {
    pool.pool_ = InitPool(pool_, bytes, shared.pool_, site);
    return true;
  }

 protected:
  int32_t pool_ = -1;
};

}  // namespace jumar::sim

namespace AscendC {

template <TPosition kPosition, uint32_t kMostBuffers = 4>
class TBufPool : public jumar::sim::Pool {
  static_assert(jumar::sim::IsInUb(kPosition),
                "Jumar's simulator has no cube unit, and so only UB");

 public:
  void Reset(JUMAR_SIM_SITE) { jumar::sim::ResetPool(pool_, site); }
};

class TPipe : public jumar::sim::Pool {
 public:
  TPipe(JUMAR_SIM_SITE) { Init(site); }
  ~TPipe() { Destroy(); }

  // A copy gives out buffers from the original's memory.
  TPipe(const TPipe& other) : Pool(other) {}
  TPipe& operator=(const TPipe& other) {
    pool_ = other.pool_;
    return *this;
  }

  void Init(JUMAR_SIM_SITE) {
    Destroy();
    pool_ = opened_ = jumar::sim::OpenPipe(this, site);
  }

  void Destroy() {
    if (opened_ >= 0) jumar::sim::ClosePipe(opened_);
    pool_ = opened_ = -1;
  }

  void Reset(JUMAR_SIM_SITE) {
    jumar::sim::ResetPool(pool_, site);
    jumar::sim::InitState();
  }

  TEventID FetchEventID(HardEvent event, JUMAR_SIM_SITE) {
    return event >= HardEvent::MTE2_MTE1
               ? 0
               : jumar::sim::FetchEventId(jumar::sim::EventOf(event), site);
  }

  template <HardEvent kEvent>
  TEventID FetchEventID(JUMAR_SIM_SITE) {
    return FetchEventID(kEvent, site);
  }

  template <HardEvent kEvent>
  TEventID AllocEventID(JUMAR_SIM_SITE) {
    return kEvent >= HardEvent::MTE2_MTE1
               ? 0
               : jumar::sim::AllocEventId(jumar::sim::EventOf(kEvent), site);
  }

  template <HardEvent kEvent>
  void ReleaseEventID(TEventID id, JUMAR_SIM_SITE) {
    if (kEvent < HardEvent::MTE2_MTE1)
      jumar::sim::ReleaseEventId(jumar::sim::EventOf(kEvent), id, site);
  }

 private:
  int32_t opened_ = -1;
};

template <class T, TPosition>
bool PopStackBuffer(LocalTensor<T>& tensor, JUMAR_SIM_SITE) {
  tensor = LocalTensor<T>(jumar::sim::FreeSpace(jumar::sim::TypeOf<T>(), site));
  return true;
}

template <HardEvent kEvent>
void SetFlag(int32_t id, JUMAR_SIM_SITE) {
  if (kEvent < HardEvent::MTE2_MTE1) jumar::sim::SetFlag(jumar::sim::EventOf(kEvent), id, site);
}

template <HardEvent kEvent>
void WaitFlag(int32_t id, JUMAR_SIM_SITE) {
  if (kEvent < HardEvent::MTE2_MTE1) jumar::sim::WaitFlag(jumar::sim::EventOf(kEvent), id, site);
}

template <pipe_t kFrom, pipe_t kTo>
struct TQueSync {
  static constexpr auto kEvent = static_cast<HardEvent>(kFrom << 4 | kTo);
  static_assert(kFrom < PIPE_ALL && kTo < PIPE_ALL, "Jumar's simulator has no cube unit");

  void SetFlag(TEventID id, JUMAR_SIM_SITE) { AscendC::SetFlag<kEvent>(id, site); }
  void WaitFlag(TEventID id, JUMAR_SIM_SITE) { AscendC::WaitFlag<kEvent>(id, site); }
};

template <pipe_t kPipe>
void PipeBarrier(JUMAR_SIM_SITE) {
  if (kPipe == PIPE_ALL) jumar::sim::BarrierAll();
  if (kPipe < PIPE_ALL) jumar::sim::Barrier(static_cast<jumar::sim::Pipe>(kPipe), site);
}

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() {
  return static_cast<AscendC::TPipe*>(jumar::sim::CurrentPipe());
}

namespace AscendC {
using ::GetTPipePtr;
}  // namespace AscendC
