// A Kernel is an operator with its attributes, and runs on Python's tensors.
#pragma once

#include <array>

#include "framework/backends/cuda/abi.h"
#include "framework/python/array_library.h"
#include "kernels/ascend/launch.h"
#include "op_host/operator.h"

namespace jumar {

// Lets Ctrl-C end a simulation. The thread need not hold the GIL.
inline void RaiseIfInterrupted() {
  const WithGil acquire;
  if (ParkingAtExit(PyErr_CheckSignals) != 0) throw pybind11::error_already_set();
}

struct CudaTarget {
  MakeCudaBackend make_backend;
  int device;
  void* stream;
};

// This describes the calling thread's NPU.
struct NpuTarget {
  ascend::LaunchFunction launch;
  int64_t cores;
  void* stream;
  bool simulated;
};

class Kernel {
 public:
  // An absent or unwanted output is null. One that the caller supplies is written in place.
  using Outputs = std::array<pybind11::object, Call::kMaxOutputs>;

  Kernel(std::string_view name, std::vector<int64_t> integers, std::vector<double> reals)
      : op_(FindOperator(name)), attributes_{std::move(integers), std::move(reals)} {}

  // `wanted` has a bit for each output. Returns false, having done nothing, if the library cannot
  // read an input. Throws InvalidCall.
  bool Run(const ArrayLibrary&, PyObject* const* inputs, size_t count, unsigned wanted,
           bool simulate, Outputs&) const;
  bool Run(const ArrayLibrary&, PyObject* const* inputs, size_t count, unsigned wanted,
           const CudaTarget&, Outputs&) const;
  bool Run(const ArrayLibrary&, PyObject* const* inputs, size_t count, unsigned wanted,
           const NpuTarget&, Outputs&) const;

  // Gives a call on dense inputs that do not exist, for plans and for the timing model. Each input
  // is its shape and its DType. The outputs are not inferred yet.
  using Spec = std::pair<Shape, int>;
  Call CallOn(const std::vector<Spec>& inputs) const;

  const Operator& Op() const { return op_; }
  int OutputCount() const { return op_.output_count; }

 private:
  // Reads the inputs and allocates the outputs, and then calls launch(call).
  template <class Launch>
  bool PrepareAnd(const ArrayLibrary&, PyObject* const* inputs, size_t count, unsigned wanted,
                  Outputs&, Launch) const;

  const Operator& op_;
  Attributes attributes_;
};

}  // namespace jumar
