// This file registers a custom operator with CANN. Integer attributes come before real ones.
#include "op_host/aclnn/registration.h"

#include "CUSTOM_NAME_tiling.h"
#include "op_host/operators/custom.h"

extern "C" int64_t JumarCustomTile(const jumar::Request&, void* tiling);

namespace jumar::aclnn {
namespace {

const CustomOperator& Declared() {
  static const CustomOperator& declared = *new CustomOperator("CUSTOM_DECLARATION");
  return declared;
}

// The names are numbered, because the user's might be keywords in the code that CANN generates.
constexpr const char* kInputs[] = {"x0", "x1", "x2", "x3", "x4"};
constexpr const char* kAttributes[] = {"a0", "a1", "a2", "a3", "a4"};
constexpr const char* kOutputs[] = {"y0", "y1"};

Operator Define() {
  const CustomOperator& custom = Declared();
  Operator op{"CUSTOM_NAME", {}, {}, {}};
  for (size_t k = 0; k < custom.inputs.size(); ++k) op.inputs.push_back({kInputs[k], Slot::kInput});
  for (size_t k = 0; k < custom.integers.size() + custom.reals.size(); ++k) {
    op.attributes.push_back(
        {kAttributes[k], k < custom.integers.size() ? Attribute::kInteger : Attribute::kReal});
  }
  for (size_t k = 0; k < custom.outputs.size(); ++k)
    op.outputs.push_back({kOutputs[k], Slot::kInput});
  op.variants = {{kF32}, {kF16}, {kBf16}};
  op.infer = [](const Operator&, Call& call) { Declared().Infer(call); };
  op.tile = [](const Operator&, const Call& call, const ascend::Chip& chip) {
    return Declared().Tile(call, chip, {JumarCustomTile, nullptr});
  };
  return op;
}

const Operator& CUSTOM_TYPE() {
  static const Operator op = Define();
  return op;
}

}  // namespace
}  // namespace jumar::aclnn

JUMAR_REGISTER(CUSTOM_TYPE, Tiling)
