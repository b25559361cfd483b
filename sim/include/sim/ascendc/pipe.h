// Declares TPipe, TQue, TBuf, flags and barriers.
#pragma once

#include "sim/ascendc/tensor.h"

namespace AscendC {

template <TPosition kPosition, int32_t kDepth>
class TQue {
  static_assert(kPosition != TPosition::VECCALC && kDepth > 0,
                "the simulator supports VECIN and VECOUT queues with a depth of at least 1");

 public:
  template <class T>
  LocalTensor<T> AllocTensor(JUMAR_SIM_SITE) {
    return LocalTensor<T>(jumar::sim::AllocTensor(id_, jumar::sim::TypeOf<T>(), site));
  }

  template <class T>
  bool EnQue(const LocalTensor<T>& tensor, JUMAR_SIM_SITE) {
    jumar::sim::EnQue(id_, tensor.handle, site);
    return true;
  }

  template <class T>
  LocalTensor<T> DeQue(JUMAR_SIM_SITE) {
    return LocalTensor<T>(jumar::sim::DeQue(id_, jumar::sim::TypeOf<T>(), site));
  }

  template <class T>
  void FreeTensor(LocalTensor<T>& tensor, JUMAR_SIM_SITE) {
    jumar::sim::FreeTensor(id_, tensor.handle, site);
  }

 private:
  friend class TPipe;
  int32_t id_ = -1;
};

template <TPosition kPosition = TPosition::VECCALC>
class TBuf {
 public:
  template <class T>
  LocalTensor<T> Get(JUMAR_SIM_SITE) {
    return LocalTensor<T>(jumar::sim::BufferOf(id_, jumar::sim::TypeOf<T>(), 0, -1, site));
  }

  template <class T>
  LocalTensor<T> Get(uint32_t elements, JUMAR_SIM_SITE) {
    return GetWithOffset<T>(elements, 0, site);
  }

  template <class T>
  LocalTensor<T> GetWithOffset(uint32_t elements, uint32_t byte_offset, JUMAR_SIM_SITE) {
    return LocalTensor<T>(
        jumar::sim::BufferOf(id_, jumar::sim::TypeOf<T>(), byte_offset, elements, site));
  }

 private:
  friend class TPipe;
  int32_t id_ = -1;
};

class TPipe {
 public:
  TPipe(JUMAR_SIM_SITE) { jumar::sim::OpenPipe(this, site); }
  TPipe(const TPipe&) = delete;
  TPipe& operator=(const TPipe&) = delete;
  ~TPipe() { jumar::sim::ClosePipe(); }

  template <TPosition kPosition, int32_t kDepth>
  bool InitBuffer(TQue<kPosition, kDepth>& queue, int64_t count, int64_t bytes, JUMAR_SIM_SITE) {
    queue.id_ = jumar::sim::InitQueue(queue.id_, kPosition, kDepth, count, bytes, site);
    return true;
  }

  template <TPosition kPosition>
  bool InitBuffer(TBuf<kPosition>& buffer, int64_t bytes, JUMAR_SIM_SITE) {
    buffer.id_ = jumar::sim::InitQueue(buffer.id_, kPosition, 0, 1, bytes, site);
    return true;
  }

  TEventID FetchEventID(HardEvent event, JUMAR_SIM_SITE) {
    return jumar::sim::FetchEventId(jumar::sim::EventOf(event), site);
  }

  template <HardEvent kEvent>
  TEventID FetchEventID(JUMAR_SIM_SITE) {
    return FetchEventID(kEvent, site);
  }

  template <HardEvent kEvent>
  TEventID AllocEventID(JUMAR_SIM_SITE) {
    return jumar::sim::AllocEventId(jumar::sim::EventOf(kEvent), site);
  }

  template <HardEvent kEvent>
  void ReleaseEventID(TEventID id, JUMAR_SIM_SITE) {
    jumar::sim::ReleaseEventId(jumar::sim::EventOf(kEvent), id, site);
  }
};

template <HardEvent kEvent>
void SetFlag(int32_t id, JUMAR_SIM_SITE) {
  jumar::sim::SetFlag(jumar::sim::EventOf(kEvent), id, site);
}

template <HardEvent kEvent>
void WaitFlag(int32_t id, JUMAR_SIM_SITE) {
  jumar::sim::WaitFlag(jumar::sim::EventOf(kEvent), id, site);
}

template <pipe_t kPipe>
void PipeBarrier(JUMAR_SIM_SITE) {
  if (kPipe == PIPE_ALL) return jumar::sim::BarrierAll();
  jumar::sim::Barrier(static_cast<jumar::sim::Pipe>(kPipe), site);
}

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() {
  return static_cast<AscendC::TPipe*>(jumar::sim::CurrentPipe());
}
