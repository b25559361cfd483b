// The torch_npu extension defines one torch operator, which runs any of ours by direct launch.
// jumar/torch/_npu.py is its only caller.
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <acl/acl.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/GradMode.h>
#include <torch/library.h>

#include <algorithm>
#include <atomic>

#include "op_host/operator.h"
#include "op_host/operators/custom.h"
#include "op_host/tiling/planner.h"
#include "torch_npu/csrc/core/npu/NPUFormat.h"
#include "torch_npu/csrc/core/npu/NPUStream.h"
#include "torch_npu/csrc/framework/OpCommand.h"

namespace jumar {
namespace {

using Tensors = c10::List<std::optional<at::Tensor>>;

// These are in the order of DType.
constexpr at::ScalarType kScalarTypes[] = {
    at::kFloat, at::kHalf, at::kBFloat16, at::ScalarType::Undefined,
    at::kInt,   at::kLong, at::kChar};
static_assert(std::size(kScalarTypes) == std::size(kDTypes));

DType DTypeOf(const at::Tensor& tensor) {
  return FindDType(
      [&](const DTypeRow& row) { return kScalarTypes[&row - kDTypes] == tensor.scalar_type(); });
}

// A tensor in a private format, such as FRACTAL_NZ, calls itself contiguous. Ordinary ones of four
// and five axes are tagged NCHW and NCDHW.
bool HasPlainFormat(const at::Tensor& tensor) {
  const int64_t format = at_npu::native::get_npu_format(tensor);
  return format == ACL_FORMAT_ND || format == ACL_FORMAT_NCHW || format == ACL_FORMAT_NHWC ||
         format == ACL_FORMAT_NCDHW || format == ACL_FORMAT_NDHWC || format == ACL_FORMAT_NCL;
}

// A storage can be resized under its tensors, as sharding libraries do to free their parameters. A
// lazy tensor of zeros has no address and fails too; the caller then has the dispatcher fill one.
bool FitsItsStorage(const at::Tensor& tensor) {
  if (tensor.numel() == 0) return true;
  int64_t last = tensor.storage_offset();
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    last += (tensor.size(axis) - 1) * tensor.stride(axis);
  }
  const c10::Storage& storage = tensor.storage();
  return storage.data() && static_cast<size_t>(last + 1) * tensor.itemsize() <= storage.nbytes();
}

void Describe(const at::Tensor& from, Tensor& to) {
  to.dtype = DTypeOf(from);
  to.data = from.numel() > 0 ? const_cast<void*>(from.const_data_ptr()) : nullptr;
  to.shape.Assign(from.sizes().begin(), from.sizes().end());
  to.strides.Assign(from.strides().begin(), from.strides().end());
}

int64_t CountOf(c10::DeviceIndex device, aclDeviceInfo kind) {
  int64_t cores = 0;
  const aclError status = aclGetDeviceCapability(device, kind, &cores);
  TORCH_CHECK(status == ACL_SUCCESS, "Jumar cannot count the device's cores: ", status);
  return cores;
}

// The devices of one host are all the same chip. Kernels run on its vector cores, or on a 310P's AI
// cores, and in either case those are the more numerous.
ascend::Chip ChipOf(c10::DeviceIndex device) {
  static std::atomic<int64_t> known_cores{0};
  int64_t cores = known_cores;
  if (cores == 0) {
    cores = std::max(CountOf(device, ACL_DEVICE_INFO_AI_CORE_NUM),
                     CountOf(device, ACL_DEVICE_INFO_VECTOR_CORE_NUM));
    TORCH_CHECK(cores > 0, "The device says that it has no cores.");
    known_cores = cores;
  }
  return ascend::DeviceChip(cores);
}

// The task holds addresses and no tensors: the allocator reuses a freed block only for later work
// on its stream, and holding them would let a long queue pile up memory. The stream is read out
// here, because on the queue's thread that would wait for the queue itself.
void Enqueue(const char* name, std::vector<ascend::Launch> launches) {
  if (launches.empty()) return;
  const aclrtStream stream = c10_npu::getCurrentNPUStream().stream(false);
  at_npu::native::OpCommand::RunOpApiV2(name, [launches = std::move(launches), stream] {
    // A launch reports failure only through the last error, so an earlier one is cleared first.
    aclrtGetLastError(ACL_RT_THREAD_LEVEL);
    Start(launches, JumarLaunch, stream);
    return aclrtGetLastError(ACL_RT_THREAD_LEVEL);
  });
}

// Returns the outputs, with None for those whose bit in `wanted` is clear, and the strategy's name.
std::tuple<Tensors, std::string> RunChecked(const Operator& op, const Attributes& attributes,
                                            int64_t wanted, const Tensors& given) {
  Require(static_cast<int>(given.size()) == op.InputCount() && given.get(0),
          "wrong number of inputs");
  const c10::Device device = given.get(0)->device();
  const c10::DeviceGuard on_its_device(device);
  const c10::NoGradGuard no_grad;

  Call call(attributes);
  at::Tensor inputs[Call::kMaxInputs];
  for (int index = 0; index < op.InputCount(); ++index) {
    const std::optional<at::Tensor> input = given.get(index);
    if (!input || !input->defined()) continue;
    Require(input->device() == device && input->layout() == at::kStrided && !input->is_nested() &&
                DTypeOf(*input) != DType::kAbsent,
            "the inputs must be dense tensors on one NPU, of dtypes that the kernels have");
    Require(FitsItsStorage(*input),
            "an input's storage has been freed, or is too small for its shape");
    Require(HasPlainFormat(*input),
            "an input has a private format, such as FRACTAL_NZ. Cure: convert it with "
            "torch_npu.npu_format_cast(tensor, 2).");
    inputs[index] = input->is_neg() ? input->resolve_neg() : *input;
    Describe(inputs[index], call.inputs[index]);
  }

  Tensors outputs;
  outputs.resize(op.output_count);
  const auto pack = [&](int index) {
    inputs[index] = inputs[index].contiguous();
    Describe(inputs[index], call.inputs[index]);
  };
  Prepare(op, call, static_cast<unsigned>(wanted), pack, [&](int index) {
    Tensor& output = call.outputs[index];
    const at::Tensor tensor =
        at::empty({output.shape.begin(), output.shape.end()},
                  at::dtype(kScalarTypes[static_cast<int>(output.dtype)]).device(device));
    output.data = tensor.mutable_data_ptr();
    outputs.set(index, tensor);
  });
  std::vector<at::Tensor> workspaces;
  ascend::Planner planner(ChipOf(device.index()), [&](int64_t floats) {
    return workspaces.emplace_back(at::empty({floats}, at::dtype(at::kFloat).device(device)))
        .mutable_data_ptr<float>();
  });
  const char* strategy = Run(op, call, planner);
  Enqueue(op.name, std::move(planner.launches));
  return {std::move(outputs), strategy};
}

std::tuple<Tensors, std::string> RunByName(std::string_view name, std::vector<int64_t> integers,
                                           std::vector<double> reals, int64_t wanted,
                                           const Tensors& inputs) {
  try {
    return RunChecked(FindOperator(name), {std::move(integers), std::move(reals)}, wanted, inputs);
  } catch (const InvalidCall& error) {
    TORCH_CHECK_VALUE(false, name, ": ", error.what());
  }
}

}  // namespace

TORCH_LIBRARY(jumar_npu, library) {
  library.def(
      "run(str name, int[] integers, float[] reals, int wanted, Tensor?[] inputs) -> (Tensor?[], "
      "str)");
  library.def("attach(str declaration, int tile, int launch) -> ()",
              [](std::string_view declaration, int64_t tile, int64_t launch) {
                DeclareOperator(declaration).Attach(false, tile, launch);
              });
  // `jumar tune` uses these two.
  library.def("activate_tuning(str text) -> ()",
              [](std::string_view text) { ascend::ActivateTuning(text); });
  library.def("vector_cores(int device) -> int",
              [](int64_t device) { return ChipOf(static_cast<c10::DeviceIndex>(device)).cores; });
  library.impl("run", c10::DispatchKey::PrivateUse1, RunByName);
  // These keys fall through: the caller records the gradient, and RunChecked resolves a negation.
  library.impl("run", c10::DispatchKey::Autograd, torch::CppFunction::makeFallthrough());
  library.impl("run", c10::DispatchKey::Negative, torch::CppFunction::makeFallthrough());
}

}  // namespace jumar
