#include "framework/python/kernel.h"

#include <memory>
#include <optional>

#include "framework/backends/host.h"
#include "framework/backends/launch_log.h"
#include "op_host/tiling/planner.h"

namespace py = pybind11;

namespace jumar {
namespace {

// Smaller calls end before another thread could help, or could use the GIL.
constexpr int64_t kSmallCallElements = 8192;

// Workspaces come from the library's allocator, which reuses a freed block only for later work on
// its stream, and does not free the blocks of a captured graph.
struct Workspaces {
  const ArrayLibrary& library;
  py::handle beside;
  DType object_dtype;
  std::vector<py::object> tensors;

  static float* Allocate(void* owner, int64_t floats) {
    auto& self = *static_cast<Workspaces*>(owner);
    Tensor workspace;
    workspace.dtype = DType::kFloat32;
    workspace.shape.push_back(floats);
    const WithGil acquire;
    self.tensors.push_back(self.library.Allocate(workspace, self.beside, self.object_dtype));
    return static_cast<float*>(workspace.data);
  }
};

}  // namespace

Call Kernel::CallOn(const std::vector<Spec>& inputs) const {
  Require(static_cast<int>(inputs.size()) == op_.InputCount(), "wrong number of inputs");
  Call call(attributes_);
  for (int index = 0; index < op_.InputCount(); ++index) {
    const auto& [shape, dtype] = inputs[index];
    Require(static_cast<size_t>(dtype) < std::size(kDTypes), "there is no such dtype");
    call.inputs[index].dtype = static_cast<DType>(dtype);
    call.inputs[index].shape.Assign(shape.data(), shape.data() + shape.size());
    call.inputs[index].SetDenseStrides();
  }
  return call;
}

template <class Launch>
bool Kernel::PrepareAnd(const ArrayLibrary& library, PyObject* const* inputs, size_t count,
                        unsigned wanted, Outputs& outputs, Launch launch) const {
  Require(static_cast<int>(count) == op_.InputCount(), "wrong number of inputs");
  Call call(attributes_);
  for (size_t index = 0; index < count; ++index) {
    if (inputs[index] == Py_None) continue;
    Tensor& input = call.inputs[index];
    if (!library.Read(inputs[index], input)) return false;
    Require(input.data || input.Elements() == 0, "an input's storage has been freed");
  }

  py::object packed[Call::kMaxInputs];
  const auto pack = [&](int index) {
    packed[index] = library.Pack(inputs[index], call.inputs[index]);
  };
  const auto allocate = [&](Tensor& output) {
    // empty_like is the cheapest way to allocate, so an input that matches is tried first.
    for (size_t index = 0; index < count; ++index) {
      const Tensor& input = call.inputs[index];
      if (input.dtype == output.dtype && Compatible(input.shape, output.shape) &&
          input.DenseFrom(0)) {
        return library.AllocateLike(output, packed[index] ? packed[index].ptr() : inputs[index]);
      }
    }
    return library.Allocate(output, inputs[0], call.inputs[0].dtype);
  };
  Prepare(op_, call, wanted, pack, [&](int index) {
    Tensor& output = call.outputs[index];
    if (!outputs[index]) return void(outputs[index] = allocate(output));
    Tensor given;
    Require(library.Read(outputs[index], given) && given.dtype == output.dtype &&
                Compatible(given.shape, output.shape) && given.DenseFrom(0),
            "the destination must be dense, and have the result's shape and dtype");
    output.data = given.data;
  });
  launch(call);
  return true;
}

bool Kernel::Run(const ArrayLibrary& library, PyObject* const* inputs, size_t count,
                 unsigned wanted, bool simulate, Outputs& outputs) const {
  return PrepareAnd(library, inputs, count, wanted, outputs, [&](const Call& call) {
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
  return PrepareAnd(library, inputs, count, wanted, outputs, [&](const Call& call) {
    Workspaces workspaces{library, inputs[0], call.inputs[0].dtype, {}};
    const CudaContext context{target.device, target.stream, Workspaces::Allocate, &workspaces};
    // The GIL is released because a launch blocks while the GPU's queue is full.
    const WithoutGil release;
    const std::unique_ptr<Backend> backend(target.make_backend(&context));
    launch_log::Log(op_.name, "cuda", jumar::Run(op_, call, *backend), false);
  });
}

bool Kernel::Run(const ArrayLibrary& library, PyObject* const* inputs, size_t count,
                 unsigned wanted, const NpuTarget& target, Outputs& outputs) const {
  return PrepareAnd(library, inputs, count, wanted, outputs, [&](const Call& call) {
    Workspaces workspaces{library, inputs[0], call.inputs[0].dtype, {}};
    ascend::Planner planner(ascend::DeviceChip(target.cores), [&](int64_t floats) {
      return Workspaces::Allocate(&workspaces, floats);
    });
    const char* strategy = jumar::Run(op_, call, planner);
    const WithoutGil release;
    Start(planner.launches, target.launch, target.stream);
    launch_log::Log(op_.name, "ascend", strategy, target.simulated);
  });
}

}  // namespace jumar
