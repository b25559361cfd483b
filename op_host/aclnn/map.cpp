// The operators that take one launch as they are. Each has its native operator's attributes.
#include "op_host/aclnn/operators.h"
#include "op_host/ascend_backend.h"
#include "op_host/operator.h"

namespace jumar::aclnn {
namespace {

class OneLaunch final : public ascend::AscendBackend {
 public:
  using AscendBackend::AscendBackend;

  float* Workspace(int64_t) override { throw InvalidCall("this operator takes several launches"); }

  ascend::Launch launch;

 private:
  bool HasWorkspace() const override { return false; }
  void Submit(const ascend::Launch& submitted) override { launch = submitted; }
};

template <const char* kName>
void Infer(Call& call) {
  FindOperator(kName).infer(call);
}

template <const char* kName>
ascend::Launch Tile(const Call& given, const ascend::Chip& chip) {
  Call call = given;
  const bool empty = call.inputs[0].Elements() == 0;
  for (Tensor& input : call.inputs) {
    for (int axis = 0; axis < input.shape.size() && empty; ++axis) input.shape[axis] = 1;
  }
  OneLaunch backend(chip);
  FindOperator(kName).run(call, backend);
  return empty ? Idle(backend.launch) : backend.launch;
}

// The result has the input's dtype, or if the operator has an attribute for that, float32.
template <const char* kName>
const Operator& Map(std::vector<Port> inputs, std::vector<Attribute> attributes, Port output) {
  static const Operator op{
      inputs,       attributes,
      {output},     {{kF32, kF32}, {kF16, kF16}, {kBf16, kBf16}, {kF16, kF32}, {kBf16, kF32}},
      Infer<kName>, Tile<kName>};
  return op;
}

constexpr char kSoftmaxName[] = "softmax", kSoftmaxBackwardName[] = "softmax_backward";
constexpr char kGeluName[] = "gelu", kGeluBackwardName[] = "gelu_backward";
constexpr Port kX{"x", Slot::kInput}, kDy{"dy", Slot::kInput}, kDx{"dx", Slot::kInput};
constexpr Attribute kDim{"dim", Attribute::kInteger}, kDType{"dtype", Attribute::kDType};
constexpr Attribute kApproximate{"approximate", Attribute::kInteger};

}  // namespace

const Operator& Softmax() { return Map<kSoftmaxName>({kX}, {kDim, kDType}, {"y", Slot::kResult}); }

const Operator& SoftmaxBackward() {
  return Map<kSoftmaxBackwardName>({kDy, {"y", Slot::kInput}}, {kDim, kDType}, kDx);
}

const Operator& Gelu() { return Map<kGeluName>({kX}, {kApproximate}, {"y", Slot::kInput}); }
const Operator& GeluBackward() { return Map<kGeluBackwardName>({kDy, kX}, {kApproximate}, kDx); }

}  // namespace jumar::aclnn
