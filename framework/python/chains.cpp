#include "framework/python/chains.h"

#include <pybind11/stl.h>

#include "framework/python/kernel.h"
#include "op_host/aclnn/chain.h"

namespace py = pybind11;

namespace jumar {
namespace {

py::list DescribeSteps(const std::vector<aclnn::Chain::Step>& steps) {
  py::list described;
  for (const auto& [op, inputs, attributes, outputs] : steps) {
    py::list dtypes;
    for (const DType dtype : outputs) dtypes.append(RowOf(dtype).name);
    described.append(py::make_tuple(op, inputs, attributes, dtypes));
  }
  return described;
}

py::object PlanChain(const Kernel& kernel, const std::vector<Kernel::Spec>& inputs,
                     const std::vector<int>& output_dtypes, int64_t cores) {
  Call call = kernel.CallOn(inputs);
  for (int index = 0; index < kernel.OutputCount(); ++index) {
    call.outputs[index].dtype = static_cast<DType>(output_dtypes.at(index));
  }
  const std::optional<aclnn::Chain> chain =
      aclnn::PlanChain(kernel.Op().name, call, ascend::DeviceChip(cores));
  if (!chain) return py::none();
  py::list operands;
  for (const auto& [tensor, dtype, shape, fill] : chain->operands) {
    operands.append(py::make_tuple(tensor, RowOf(dtype).name, shape, fill));
  }
  return py::make_tuple(operands, DescribeSteps(chain->forward), chain->squeezed,
                        DescribeSteps(chain->backward), chain->gradients);
}

}  // namespace

void DefineChains(py::module_& module) { module.def("plan_chain", PlanChain); }

}  // namespace jumar
