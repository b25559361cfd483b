#include "op_host/aclnn/operators.h"

namespace jumar::aclnn {

ascend::Launch PlanCall(const Operator& op, const Call& call, ascend::Chip chip) {
  Call inferred = call;
  op.infer(inferred);
  for (size_t index = 0; index < op.outputs.size(); ++index) {
    const Tensor &given = call.outputs[index], &expected = inferred.outputs[index];
    Require(given.dtype == expected.dtype && given.Elements() == expected.Elements(),
            "an output has the wrong dtype or number of elements");
  }
  for (Tensor& input : inferred.inputs) input.SetDenseStrides();
  chip.cores = std::min<int64_t>(chip.cores, ascend::kMaxSegments);
  chip.ub_bytes = std::min(chip.ub_bytes, ascend::kMaxUbBytes);
  return op.tile(inferred, chip);
}

int64_t PartLength(int64_t length, int64_t parts) {
  Require(parts >= 1, "parts must be at least 1");
  return length <= 0 ? 1 : (length - 1) / parts + 1;
}

int64_t PartCount(int64_t length, int64_t parts) {
  const int64_t part_length = PartLength(length, parts);
  return length == kUnknownSize ? kUnknownSize : CeilDiv(length, part_length);
}

int64_t KnownProduct(const Dims& shape, int first, int last) {
  const bool unknown = std::count(shape.begin() + first, shape.begin() + last, kUnknownSize) > 0;
  return unknown ? kUnknownSize : shape.Product(first, last);
}

ascend::Launch Idle(ascend::Launch launch) {
  (launch.family == ascend::Family::kSum ? launch.sum.grid : launch.norm.grid).batches = 0;
  return launch;
}

}  // namespace jumar::aclnn
