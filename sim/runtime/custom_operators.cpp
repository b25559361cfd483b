// Runs the operators of an operator project through their own definition, inference and tiling.
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "aclnn/generated.h"
#include "devices.h"
#include "error.h"
#include "register/op_def_registry.h"
#include "sim/ascendc/constants.h"
#include "sim/simulator.h"
#include "tensors.h"

namespace jumar::sim {
namespace {

using Node = gert::ExtendedKernelContext::Node;
using Tiling = gert::TilingContext::Result;

struct Entry {
  void (*call)(uint8_t* const* addresses);
  bool is_strict;
};

struct Registry {
  std::mutex mutex;
  std::deque<ops::OpDef> definitions;
  std::map<std::pair<std::string, size_t>, Entry> entries;  // The key is a type and a variant.
  bool initialised = false;
  size_t collected = 0;  // CANN knows the tiling functions of only this many definitions.
};

Registry& TheRegistry() {
  static Registry& registry = *new Registry;
  return registry;
}

const ops::OpParamDef& PortOf(const ops::OpDef& op, size_t index) {
  return index < op.inputs.size() ? op.inputs[index] : op.outputs.at(index - op.inputs.size());
}

// Returns the variant that the tensors match.
size_t CheckTensors(const ops::OpDef& op, const std::vector<const aclTensor*>& tensors) {
  const bool auto_contiguous = std::any_of(op.inputs.begin(), op.inputs.end(),
                                           [](const auto& port) { return port.auto_contiguous; });
  std::vector<bool> kernel_fits(op.inputs.at(0).dtypes.size(), true);
  for (size_t index = 0; index < tensors.size(); ++index) {
    const ops::OpParamDef& port = PortOf(op, index);
    const aclTensor* tensor = tensors[index];
    if (port.dtypes.size() != kernel_fits.size() || port.formats.size() != kernel_fits.size()) {
      throw Error(kOperatorInvalid, op.type, ": every DataType and Format list must be as long");
    }
    if (!tensor && port.option == ops::OPTIONAL) continue;
    if (!tensor) throw Error(kOperatorNullPointer, op.type, ": ", port.name, " is null");
    if (!tensor->IsDense() && !(auto_contiguous && index < op.inputs.size())) {
      throw Error(kOperatorInvalid, op.type, ": ", port.name, " must be contiguous");
    }
    if (tensor->format == ACL_FORMAT_FRACTAL_NZ) {
      throw Error(kOperatorInvalid, op.type, ": ", port.name, " has a private format");
    }
    for (size_t k = 0; k < kernel_fits.size(); ++k) {
      if (port.dtypes[k] != static_cast<int>(tensor->dtype)) kernel_fits[k] = false;
    }
  }
  const auto fitting = std::find(kernel_fits.begin(), kernel_fits.end(), true);
  if (fitting == kernel_fits.end()) {
    throw Error(kOperatorInvalid, op.type, " has no kernel for these dtypes");
  }
  return fitting - kernel_fits.begin();
}

// CANN runs the inference only in a graph. Here it must agree with every call.
void CheckInference(const ops::OpDef& op, const Node& node) {
  Node inferred = node;
  for (auto& output : inferred.outputs) output = {{}, {ge::DT_UNDEFINED}};
  gert::InferShapeContext shapes(inferred);
  gert::InferDataTypeContext dtypes(inferred);
  if (!op.infer_shape || !op.infer_dtype) return;
  bool agrees =
      op.infer_shape(&shapes) == ge::GRAPH_SUCCESS && op.infer_dtype(&dtypes) == ge::GRAPH_SUCCESS;
  for (size_t k = 0; agrees && k < node.outputs.size(); ++k) {
    const auto &given = node.outputs[k], &expected = inferred.outputs[k];
    agrees = given.description.dtype == expected.description.dtype &&
             given.shape.shape.GetShapeSize() == expected.shape.shape.GetShapeSize();
  }
  if (!agrees)
    throw Error(kOperatorInvalid, op.type, ": its inference does not give these outputs");
}

std::vector<uint8_t> Gather(const aclTensor& tensor, const uint8_t* storage) {
  const int64_t size = ElementBytes(tensor.dtype);
  std::vector<uint8_t> dense;
  ForEachIndex(tensor.shape, {tensor.strides}, [&](const int64_t* at) {
    dense.insert(dense.end(), storage + *at * size, storage + (*at + 1) * size);
  });
  return dense;
}

void RunKernel(const ops::OpDef& op, Entry entry, const Tiling& tiling, const Accessor& accessor,
               const aclOpExecutor::Tensors& tensors, void* workspace) {
  Simulator simulator(TheMachine().OptionsFor(entry.is_strict));
  std::vector<uint8_t*> addresses(tensors.size() + 2);
  std::deque<std::vector<uint8_t>> gathered;
  for (size_t index = 0; index < tensors.size(); ++index) {
    if (!tensors[index]) continue;
    const aclTensor& tensor = *tensors[index];
    const bool input = index < op.inputs.size();
    const uint8_t* address = tensor.Address();
    const uint8_t* storage = input ? accessor.Read(address, tensor.SpanBytes())
                                   : accessor.Write(address, tensor.SpanBytes());
    if (!tensor.IsDense())
      address = storage = gathered.emplace_back(Gather(tensor, storage)).data();
    simulator.Map(PortOf(op, index).name, address, tensor.Elements() * ElementBytes(tensor.dtype),
                  input ? Access::kInput : Access::kWorkspace, const_cast<uint8_t*>(storage));
    addresses[index] = const_cast<uint8_t*>(address);
  }
  if (const int64_t bytes = tiling.workspaces.empty() ? 0 : tiling.workspaces[0]) {
    simulator.Map("the workspace", workspace, bytes, Access::kWorkspace,
                  accessor.Write(workspace, bytes));
    addresses[tensors.size()] = static_cast<uint8_t*>(workspace);
  }
  addresses.back() = const_cast<uint8_t*>(tiling.data.data());
  const uintptr_t system_workspace =
      reinterpret_cast<uintptr_t>(workspace) - AscendC::RESERVED_WORKSPACE;
  simulator.Launch(tiling.blocks, [&] { entry.call(addresses.data()); }, 0,
                   {tiling.key, tiling.data.data(), static_cast<int64_t>(tiling.data.size()),
                    reinterpret_cast<uint8_t*>(system_workspace)});
}

}  // namespace

int RegisterOperator(const ops::OpDef& op) {
  const std::lock_guard lock(TheRegistry().mutex);
  TheRegistry().definitions.push_back(op);
  return 0;
}

const std::deque<ops::OpDef>& RegisteredOperators() { return TheRegistry().definitions; }

int RegisterEntry(const char* type, size_t variant, void (*call)(uint8_t* const*), bool is_strict) {
  const std::lock_guard lock(TheRegistry().mutex);
  TheRegistry().entries[{type, variant}] = {call, is_strict};
  return 0;
}

extern "C" aclError aclInit(const char*) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (std::exchange(registry.initialised, true)) return kRepeatedInitialisation;
  registry.collected = registry.definitions.size();
  return ACL_SUCCESS;
}

extern "C" uint32_t TbeLoadSoAndSaveToRegistry(const char*) {
  const std::lock_guard lock(TheRegistry().mutex);
  TheRegistry().collected = TheRegistry().definitions.size();
  return 0;
}

aclnnStatus PlanOperator(const char* type, const std::vector<const aclTensor*>& tensors,
                         const gert::RuntimeAttrs& attributes, uint64_t* workspace_bytes,
                         aclOpExecutor** executor) {
  return Api([&] {
    Registry& registry = TheRegistry();
    std::unique_lock lock(registry.mutex);
    const auto known =
        std::find_if(registry.definitions.rend() - registry.collected, registry.definitions.rend(),
                     [&](const auto& it) { return std::strcmp(it.type, type) == 0; });
    if (known == registry.definitions.rend()) {
      throw Error(kTilingFailed, type,
                  " has no tiling function, because its library was not loaded before aclInit. ",
                  "Cure: link to it, or call its TbeLoadSoAndSaveToRegistry.");
    }
    const ops::OpDef& op = *known;
    const Entry entry = registry.entries.at({type, BinaryOf(op, CheckTensors(op, tensors))});
    lock.unlock();

    Node node{op.type, attributes, {}, {}};
    aclOpExecutor::Tensors saved;
    for (const aclTensor* tensor : tensors) {
      saved.push_back(tensor ? std::optional(*tensor) : std::nullopt);
      std::optional<gert::ExtendedKernelContext::Port> port;
      if (tensor) port = {{gert::Shape(tensor->shape)}, {static_cast<ge::DataType>(tensor->dtype)}};
      node.inputs.size() < op.inputs.size() ? node.inputs.push_back(port)
                                            : node.outputs.push_back(port.value());
    }
    Tiling tiling;
    fe::PlatFormInfos platform{static_cast<uint32_t>(TheMachine().vector_cores)};
    gert::TilingContext context(node, &platform, tiling);
    if (op.core.tiling(&context) != ge::GRAPH_SUCCESS) {
      throw Error(kTilingFailed, op.type, ": its tiling function refused the call");
    }
    CheckInference(op, node);

    *workspace_bytes = tiling.workspaces.empty() ? 0 : tiling.workspaces[0];
    *executor = new aclOpExecutor{
        op.type, saved, *workspace_bytes,
        [&op, entry, tiling](const Accessor& accessor, const auto& copies, void* workspace) {
          RunKernel(op, entry, tiling, accessor, copies, workspace);
        }};
  });
}

}  // namespace jumar::sim
