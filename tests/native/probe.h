// A Probe lets a kernel leave in y what some instructions computed.
//
// A comment that starts with "Gives:" has the next values of y, worked out from the vendor's
// documents. test_instructions.py reads it as a list in Python.
#pragma once

#include <cmath>
#include <initializer_list>
#include <vector>

#include "sim_kernels.h"

template <class T, class U>
LocalTensor<T> As(const LocalTensor<U>& tensor) {
  return tensor.template ReinterpretCast<T>();
}

// Every call of Done() waits for everything, so these kernels need no finer synchronisation.
struct Probe : Bench {
  explicit Probe(const Arguments& args) : Bench(args), y(args.y) { Clear(); }

  static void Done() { PipeBarrier<PIPE_ALL>(); }

  template <class T>
  void Set(const LocalTensor<T>& tensor, std::initializer_list<double> values) {
    Done();
    uint32_t index = 0;
    for (const double value : values) tensor.SetValue(index++, value);
    Done();
  }

  // Appends the first `count` values of c to y.
  void Emit(int count) {
    Done();
    DataCopyPad(y[emitted], c, {1, count * 4, 0, 0, 0});
    emitted += count;
    Done();
  }

  // Appends `count` values of any tensor to y, by way of c.
  template <class T>
  void Show(const LocalTensor<T>& tensor, int count) {
    Done();
    std::vector<double> values;
    for (int k = 0; k < count; ++k) values.push_back(jumar::sim::NumberOf(tensor.GetValue(k)));
    for (int k = 0; k < count; ++k) c.SetValue(k, values[k]);
    Emit(count);
  }

  void Clear() {
    Done();
    Duplicate(c, -1.0f, kFloats);
    Done();
  }

  template <class Narrow>
  void RoundTrip(std::initializer_list<RoundMode> modes, int count) {
    for (const RoundMode mode : modes) {
      Cast(b.ReinterpretCast<Narrow>(), a, mode, count);
      Done();
      Cast(c, b.ReinterpretCast<Narrow>(), RoundMode::CAST_NONE, count);
      Emit(count);
    }
  }

  GlobalTensor<float> y;
  int emitted = 0;
};
