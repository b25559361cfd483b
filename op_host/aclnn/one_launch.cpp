// These operators already take one launch. Each has its native operator's name, tensors and
// attributes.
#include "op_host/generated/aclnn.h"
#include "op_host/tiling/planner.h"

namespace jumar::aclnn {

Operator ImplementOneLaunch(Operator op) {
  // The result and any table have the input's dtype, or float32. Slots that the operator lacks do
  // not multiply its registered variants.
  for (const DType input : {kF32, kF16, kBf16}) {
    for (const DType result : {input, kF32}) {
      for (const DType table : {input, kF32}) {
        for (const DType index : {DType::kInt64, DType::kInt32}) {
          op.variants.push_back({input, result, table, input, index});
        }
      }
    }
  }
  op.infer = [](const Operator& op, Call& call) { FindOperator(op.name).infer(call); };
  op.tile = [](const Operator& op, const Call& given, const ascend::Chip& chip) {
    Call call = given;
    const bool empty = call.inputs[0].Elements() == 0;
    for (Tensor& input : call.inputs) {
      for (int axis = 0; axis < input.shape.size() && empty; ++axis) input.shape[axis] = 1;
    }
    ascend::Planner planner(chip, nullptr);
    FindOperator(op.name).run(call, planner);
    Require(planner.launches.size() == 1, "this call takes several launches");
    return empty ? Idle(planner.launches[0]) : planner.launches[0];
  };
  return op;
}

}  // namespace jumar::aclnn
