#include "framework/python/gil.h"

#include <pthread.h>

#include <atomic>
#include <utility>

namespace jumar {
namespace {

constexpr int kLongestWaitAtExitMs = 10000;

thread_local PyThreadState* released_state = nullptr;
std::atomic<int> threads_without_gil{0};

void ReleaseGil() {
  ++threads_without_gil;
  released_state = PyEval_SaveThread();
}

void AcquireGil() {
  --threads_without_gil;
  ParkingAtExit([] { PyEval_RestoreThread(std::exchange(released_state, nullptr)); });
}

}  // namespace

WithoutGil::WithoutGil() { ReleaseGil(); }
WithoutGil::~WithoutGil() { AcquireGil(); }

WithGil::WithGil() : was_released_(released_state != nullptr) {
  if (was_released_) AcquireGil();
}

WithGil::~WithGil() {
  if (was_released_) ReleaseGil();
}

void AwaitKernelsAtExit() {
  // A forked child has none of the other threads.
  pthread_atfork(nullptr, nullptr, [] { threads_without_gil = 0; });
  Py_AtExit([] {
    for (int ms = 0; threads_without_gil > 0 && ms < kLongestWaitAtExitMs; ++ms) usleep(1000);
  });
}

}  // namespace jumar
