#include "op_host/aclnn/operators.h"

namespace jumar::aclnn {

Attributes Decode(const Operator& op, std::vector<int64_t> integers, std::vector<double> reals) {
  size_t index = 0;
  for (const Attribute& attribute : op.attributes) {
    if (attribute.kind == Attribute::kReal) continue;
    int64_t& value = integers.at(index++);
    if (attribute.kind != Attribute::kDType) continue;
    const DType dtype = DTypeFromAcl(value);
    Require(SetOf(dtype) & SetOf(kF32, kF16, kBf16),
            "dtype must be ACL_FLOAT, ACL_FLOAT16 or ACL_BF16");
    value = static_cast<int64_t>(dtype);
  }
  reals.resize(op.attributes.size() - index);
  return {std::move(integers), std::move(reals)};
}

ascend::Launch PlanCall(const Operator& op, const Call& call, ascend::Chip platform) {
  Call inferred = call;
  op.infer(op, inferred);
  for (size_t index = 0; index < op.outputs.size(); ++index) {
    const Tensor &given = call.outputs[index], &expected = inferred.outputs[index];
    Require(given.dtype == expected.dtype && given.Elements() == expected.Elements(),
            "an output has the wrong dtype or number of elements");
  }
  for (Tensor& input : inferred.inputs) input.SetDenseStrides();
  ascend::Chip chip = ascend::DeviceChip(std::min<int64_t>(platform.cores, ascend::kMaxSegments));
  // CANN reports all of UB, although it keeps a part for itself.
  chip.ub_bytes = std::min(chip.ub_bytes, platform.ub_bytes);
  return op.tile(op, inferred, chip);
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
  auto grid = launch.TilingAs<ascend::Grid>();  // Every tiling starts with its grid.
  grid.batches = 0;
  launch.SetTiling(grid);
  return launch;
}

}  // namespace jumar::aclnn
