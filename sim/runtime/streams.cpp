#include "streams.h"

#include <chrono>
#include <cstdio>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "acl/acl.h"
#include "devices.h"
#include "error.h"

namespace jumar::sim {
namespace {

using Graph = std::vector<std::pair<std::string, Work>>;

struct Stream {
  size_t id;
  int device;
  Clock clock = {};
  Graph* capturing = nullptr;
  bool destroyed = false;
};

struct StreamEvent {
  Clock clock;
  Graph* captured_in = nullptr;
  std::chrono::steady_clock::time_point time;
};

// This is never destroyed, because frameworks synchronise from their own destructors.
struct State {
  std::mutex mutex;
  std::deque<Stream> streams;
  std::map<int, Stream*> default_streams;
  std::map<int, std::string> faults;  // The key is a device.
  Clock host;
}& state = *new State;

using Lock = std::unique_lock<std::mutex>;

Stream* NewStream(int device) {
  return &state.streams.emplace_back(Stream{state.streams.size(), device});
}

Stream& StreamOf(aclrtStream handle) {
  if (!handle) {
    Stream*& stream = state.default_streams[CurrentDevice()];
    return stream ? *stream : *(stream = NewStream(CurrentDevice()));
  }
  for (Stream& stream : state.streams) {
    if (&stream == handle && !stream.destroyed) return stream;
  }
  throw Error(kInvalidParameter, handle, " is not a stream");
}

void HostLearns(Lock lock, const Clock& over) {
  state.host.Join(over);
  const Clock known = state.host;
  lock.unlock();
  DeliverCopies(known);
}

void Synchronise(Lock lock, const Clock& over, int device) {
  const auto fault = state.faults.extract(device);
  HostLearns(std::move(lock), over);
  if (fault) throw Error(kVectorCoreException, fault.mapped());
}

// The real runtime would end the capture, which is only a slower way to fail.
void RequireNotCapturing(const Stream& stream) {
  if (!stream.capturing) return;
  throw Error(kStreamIsCapturing, "a stream cannot be waited for while it captures a graph");
}

}  // namespace

void Submit(aclrtStream handle, const std::string& name, Work work) {
  Lock lock(state.mutex);
  Stream& stream = StreamOf(handle);
  if (stream.device != CurrentDevice()) {
    throw Error(kStreamOfAnotherContext, "wrong device: ", name, " is given a stream of device ",
                stream.device, " while device ", CurrentDevice(),
                " is current. Cure: make the stream's device current.");
  }
  if (stream.capturing) return void(stream.capturing->emplace_back(name, std::move(work)));
  stream.clock.Join(state.host);
  const Moment moment = stream.clock.Advance(stream.id);
  const Accessor accessor{Text(name, " on stream ", stream.id), stream.device, stream.clock,
                          state.host, moment};
  // Work may call into Python, whose lock another thread may hold while it waits for ours.
  lock.unlock();
  try {
    work(accessor);
  } catch (const std::exception& fault) {
    // The fault is printed now, and saved for the next synchronisation.
    std::fprintf(stderr, "jumar sim: %s\n", fault.what());
    lock.lock();
    state.faults.emplace(CurrentDevice(), fault.what());
  }
}

Accessor HostAccessor(const std::string& name) {
  const Lock lock(state.mutex);
  return {name, Accessor::kAnyDevice, state.host, state.host, {}};
}

extern "C" {

aclError aclrtCreateStream(aclrtStream* stream) {
  return Api([&] {
    const Lock lock(state.mutex);
    *stream = NewStream(CurrentDevice());
  });
}

aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t, uint32_t) {
  return aclrtCreateStream(stream);
}

aclError aclrtDestroyStream(aclrtStream handle) {
  return Api([&] {
    const Lock lock(state.mutex);
    StreamOf(handle).destroyed = true;
  });
}

aclError aclrtDestroyStreamForce(aclrtStream stream) { return aclrtDestroyStream(stream); }

aclError aclrtSynchronizeStream(aclrtStream handle) {
  return Api([&] {
    Lock lock(state.mutex);
    const Stream& stream = StreamOf(handle);
    RequireNotCapturing(stream);
    Synchronise(std::move(lock), stream.clock, stream.device);
  });
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t) {
  return aclrtSynchronizeStream(stream);
}

// A query answers that every task is over, so it also synchronises.
aclError aclrtStreamQuery(aclrtStream stream, int* status) {
  *status = 0;
  return aclrtSynchronizeStream(stream);
}

aclError aclrtSynchronizeDevice() {
  return Api([&] {
    Lock lock(state.mutex);
    Clock all;
    for (const Stream& stream : state.streams) {
      if (stream.device != CurrentDevice()) continue;
      RequireNotCapturing(stream);
      all.Join(stream.clock);
    }
    Synchronise(std::move(lock), all, CurrentDevice());
  });
}

aclError aclrtSynchronizeDeviceWithTimeout(int32_t) { return aclrtSynchronizeDevice(); }

aclError aclrtLaunchCallback(void (*function)(void*), void* data, int, aclrtStream stream) {
  return Api([&] {
    Submit(stream, "a callback", [=](const Accessor& accessor) {
      DeliverCopies(accessor.after);
      function(data);
    });
  });
}

// Callbacks have run already, so the thread that would run them only waits.
aclError aclrtProcessReport(int32_t milliseconds) {
  std::this_thread::sleep_for(std::chrono::milliseconds(std::clamp(milliseconds, 1, 20)));
  return ACL_SUCCESS;
}

aclError aclrtCreateEvent(aclrtEvent* event) {
  return Api([&] { *event = new StreamEvent; });
}

aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }
aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }

aclError aclrtDestroyEvent(aclrtEvent event) { return Destroy(static_cast<StreamEvent*>(event)); }

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream handle) {
  return Api([&] {
    const Lock lock(state.mutex);
    const Stream& stream = StreamOf(handle);
    *static_cast<StreamEvent*>(event) = {stream.clock, stream.capturing,
                                         std::chrono::steady_clock::now()};
  });
}

aclError aclrtResetEvent(aclrtEvent, aclrtStream) { return ACL_SUCCESS; }

// Waiting for an event of a capture joins that capture.
aclError aclrtStreamWaitEvent(aclrtStream handle, aclrtEvent event) {
  return Api([&] {
    const Lock lock(state.mutex);
    Stream& stream = StreamOf(handle);
    stream.clock.Join(static_cast<StreamEvent*>(event)->clock);
    for (const Stream& other : state.streams) {
      if (other.capturing && other.capturing == static_cast<StreamEvent*>(event)->captured_in) {
        stream.capturing = other.capturing;
      }
    }
  });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return Api([&] { HostLearns(Lock(state.mutex), static_cast<StreamEvent*>(event)->clock); });
}

aclError aclrtQueryEventStatus(aclrtEvent event, int* status) {
  *status = 1;
  return aclrtSynchronizeEvent(event);
}

// Gives the time that the simulation took, which says nothing about a device.
aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
  const auto elapsed =
      static_cast<StreamEvent*>(end)->time - static_cast<StreamEvent*>(start)->time;
  return Api([&] { *milliseconds = std::chrono::duration<float, std::milli>(elapsed).count(); });
}

// The stream's earlier tasks count as over. torch_npu 2.7 fills its random generator's state on
// this stream as a capture begins, and again on another stream at each replay, with no wait
// between.
aclError aclmdlRICaptureBegin(aclrtStream handle, int) {
  return Api([&] {
    Lock lock(state.mutex);
    Stream& stream = StreamOf(handle);
    RequireNotCapturing(stream);
    stream.capturing = new Graph;
    HostLearns(std::move(lock), stream.clock);
  });
}

aclError aclmdlRICaptureGetInfo(aclrtStream handle, int* status, void** graph) {
  return Api([&] {
    const Lock lock(state.mutex);
    *status = StreamOf(handle).capturing != nullptr;
    if (graph) *graph = StreamOf(handle).capturing;
  });
}

aclError aclmdlRICaptureEnd(aclrtStream handle, void** graph) {
  return Api([&] {
    const Lock lock(state.mutex);
    if (!(*graph = StreamOf(handle).capturing)) {
      throw Error(kStreamIsNotCapturing, "the stream is not capturing a graph");
    }
    for (Stream& stream : state.streams) {
      if (stream.capturing == *graph) stream.capturing = nullptr;
    }
  });
}

aclError aclmdlRIExecuteAsync(void* graph, aclrtStream stream) {
  return Api([&] {
    for (const auto& [name, work] : *static_cast<Graph*>(graph)) Submit(stream, name, work);
  });
}

aclError aclmdlRIDestroy(void* graph) { return Destroy(static_cast<Graph*>(graph)); }

}  // extern "C"
}  // namespace jumar::sim
