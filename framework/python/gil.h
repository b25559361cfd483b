// These classes release the GIL in a way that lets a daemon thread outlive the interpreter.
//
// Before 3.14, Python ends such a thread by unwinding its stack when it next asks for the GIL. That
// would abort in a destructor, or release objects without the GIL. So the thread waits instead for
// the process to end, as it does from 3.14.
#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

namespace jumar {

// Makes a call of Python's C API that may wait for the GIL. Such a call throws nothing else.
template <class PythonCall>
auto ParkingAtExit(PythonCall call) {
  try {
    return call();
  } catch (...) {
    for (;;) pause();
  }
}

class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil();
};

// Takes the GIL back for a while, if this thread is inside a WithoutGil.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  ~WithGil();

 private:
  bool was_released_;
};

// Keeps the process from destroying its static objects while a daemon thread's kernel uses them.
void AwaitKernelsAtExit();

}  // namespace jumar
