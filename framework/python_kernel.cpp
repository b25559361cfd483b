#include "framework/python_kernel.h"

#include <optional>

#include "framework/host.h"

namespace py = pybind11;

namespace jumar {
namespace {

// Smaller calls end before another thread could help, or could use the GIL.
constexpr int64_t kSmallCallElements = 8192;

}  // namespace

Call Kernel::Imagine(const std::vector<Spec>& inputs, unsigned wanted) const {
  Require(static_cast<int>(inputs.size()) == op_.input_count, "wrong number of inputs");
  Call call(attributes_);
  uintptr_t tensors = 0;
  const auto place = [&](Tensor& tensor) {
    if (tensor.Present()) tensor.data = reinterpret_cast<void*>(++tensors << 52);
  };
  for (int index = 0; index < op_.input_count; ++index) {
    const auto& [shape, dtype] = inputs[index];
    call.inputs[index].dtype = DTypeOr(dtype, DType::kAbsent);
    call.inputs[index].shape.Assign(shape.data(), shape.data() + shape.size());
    call.inputs[index].SetDenseStrides();
    place(call.inputs[index]);
  }
  op_.infer(call);
  for (int index = 0; index < op_.output_count; ++index) {
    if (!(wanted >> index & 1)) call.outputs[index].dtype = DType::kAbsent;
    place(call.outputs[index]);
  }
  return call;
}

bool Kernel::Run(const ArrayLibrary& library, PyObject* const* inputs, size_t count,
                 unsigned wanted, bool simulate, Outputs& outputs) const {
  Require(static_cast<int>(count) == op_.input_count, "wrong number of inputs");
  Call call(attributes_);
  for (int index = 0; index < op_.input_count; ++index) {
    if (inputs[index] == Py_None) continue;
    Tensor& input = call.inputs[index];
    if (!library.Read(inputs[index], input)) return false;
    Require(input.data || input.Elements() == 0, "an input's storage has been freed");
  }
  op_.infer(call);

  py::object packed[Call::kMaxInputs];
  for (int index = 0; index < op_.input_count; ++index) {
    Tensor& input = call.inputs[index];
    if (input.Present() && input.Elements() > 0 && !op_.reads_in_place(call, index)) {
      packed[index] = library.Pack(inputs[index], input);
    }
  }
  const auto allocate = [&](Tensor& output) {
    // Copying an input's description is the cheapest way to ask for a tensor.
    for (int index = 0; index < op_.input_count; ++index) {
      const Tensor& input = call.inputs[index];
      if (input.dtype == output.dtype && Compatible(input.shape, output.shape) &&
          input.DenseFrom(0)) {
        return library.AllocateLike(output, packed[index] ? packed[index].ptr() : inputs[index]);
      }
    }
    return library.Allocate(output, inputs[0], call.inputs[0].dtype);
  };
  for (int index = 0; index < op_.output_count; ++index) {
    Tensor& output = call.outputs[index];
    if (!(wanted >> index & 1)) output.dtype = DType::kAbsent;
    if (output.Present()) outputs[index] = allocate(output);
  }

  const bool small = call.inputs[0].Elements() <= kSmallCallElements;
  const int threads = small ? 1 : library.Threads();
  std::optional<py::gil_scoped_release> release;
  if (!small) release.emplace();
  simulate ? RunOnSimulator(op_, call) : RunOnCpu(op_, call, threads);
  return true;
}

}  // namespace jumar
