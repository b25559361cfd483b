#include "framework/python/kernel.h"

#include <memory>
#include <optional>

#include "framework/backends/host.h"
#include "framework/backends/launch_log.h"
#include "op_host/ascend_backend.h"

namespace py = pybind11;

namespace jumar {
namespace {

// Smaller calls end before another thread could help, or could use the GIL.
constexpr int64_t kSmallCallElements = 8192;

// They come from the library's allocator, which reuses a freed block only for later work on its
// stream, and keeps those of a captured graph.
struct Workspaces {
  const ArrayLibrary& library;
  py::handle beside;
  DType its_dtype;
  std::vector<py::object> tensors;

  static float* Allocate(void* owner, int64_t floats) {
    auto& self = *static_cast<Workspaces*>(owner);
    Tensor workspace;
    workspace.dtype = DType::kFloat32;
    workspace.shape.push_back(floats);
    const WithGil acquire;
    self.tensors.push_back(self.library.Allocate(workspace, self.beside, self.its_dtype));
    return static_cast<float*>(workspace.data);
  }
};

// Gathers a call's launches, so that nothing is started until all of them are known to be valid.
class NpuBackend final : public ascend::AscendBackend {
 public:
  NpuBackend(int64_t cores, Workspaces& workspaces)
      : AscendBackend({cores, ascend::kMaxUbBytes, ascend::ActiveTuning()}),
        workspaces_(workspaces) {}

  float* Workspace(int64_t floats) override { return Workspaces::Allocate(&workspaces_, floats); }

  std::vector<ascend::Launch> launches;

 private:
  void Submit(const ascend::Launch& launch) override { launches.push_back(launch); }

  Workspaces& workspaces_;
};

bool RunsBackwards(const Tensor& tensor) {
  return std::any_of(tensor.strides.begin(), tensor.strides.end(), [](int64_t s) { return s < 0; });
}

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

template <class Launch>
bool Kernel::Prepare(const ArrayLibrary& library, PyObject* const* inputs, size_t count,
                     unsigned wanted, Outputs& outputs, Launch launch) const {
  Require(static_cast<int>(count) == op_.input_count, "wrong number of inputs");
  Call call(attributes_);
  for (int index = 0; index < op_.input_count; ++index) {
    if (inputs[index] == Py_None) continue;
    Tensor& input = call.inputs[index];
    if (!library.Read(inputs[index], input)) return false;
    Require(input.data || input.Elements() == 0, "an input's storage has been freed");
    Require(input.dtype != DType::kInt32 || op_.takes_integers, "this operator takes no integers");
  }
  op_.infer(call);

  py::object packed[Call::kMaxInputs];
  for (int index = 0; index < op_.input_count; ++index) {
    Tensor& input = call.inputs[index];
    if (input.Present() && input.Elements() > 0 &&
        (RunsBackwards(input) || !op_.reads_in_place(call, index))) {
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
    if (outputs[index]) {
      Tensor given;
      Require(library.Read(outputs[index], given) && given.dtype == output.dtype &&
                  Compatible(given.shape, output.shape) && given.DenseFrom(0),
              "the destination must be dense, and have the result's shape and dtype");
      output.data = given.data;
    } else if (output.Present()) {
      outputs[index] = allocate(output);
    }
  }
  launch(call);
  return true;
}

bool Kernel::Run(const ArrayLibrary& library, PyObject* const* inputs, size_t count,
                 unsigned wanted, bool simulate, Outputs& outputs) const {
  return Prepare(library, inputs, count, wanted, outputs, [&](const Call& call) {
    const bool small =
        std::max(call.inputs[0].Elements(), call.outputs[0].Elements()) <= kSmallCallElements;
    const int threads = small ? 1 : library.Threads();
    std::optional<WithoutGil> release;
    if (!small) release.emplace();
    simulate ? RunOnSimulator(op_, call, RaiseIfInterrupted) : RunOnCpu(op_, call, threads);
  });
}

bool Kernel::Run(const ArrayLibrary& library, PyObject* const* inputs, size_t count,
                 unsigned wanted, const CudaTarget& target, Outputs& outputs) const {
  return Prepare(library, inputs, count, wanted, outputs, [&](const Call& call) {
    Workspaces workspaces{library, inputs[0], call.inputs[0].dtype, {}};
    const CudaContext context{target.device, target.stream, Workspaces::Allocate, &workspaces};
    // A launch waits if the GPU's queue is full.
    const WithoutGil release;
    const std::unique_ptr<Backend> backend(target.make_backend(&context));
    launch_log::Log(op_.name, "cuda", jumar::Run(op_, call, *backend), false);
  });
}

bool Kernel::Run(const ArrayLibrary& library, PyObject* const* inputs, size_t count,
                 unsigned wanted, const NpuTarget& target, Outputs& outputs) const {
  return Prepare(library, inputs, count, wanted, outputs, [&](const Call& call) {
    Workspaces workspaces{library, inputs[0], call.inputs[0].dtype, {}};
    NpuBackend backend(target.cores, workspaces);
    const char* strategy = jumar::Run(op_, call, backend);
    const WithoutGil release;
    for (const ascend::Launch& launch : backend.launches)
      launch.Start(target.launch, target.stream);
    launch_log::Log(op_.name, "ascend", strategy, target.simulated);
  });
}

}  // namespace jumar
