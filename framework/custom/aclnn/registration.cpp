// This file registers a custom operator with CANN. Integer attributes come before real ones.
#include "op_host/aclnn/registration.h"

#include <deque>

#include "CUSTOM_NAME_tiling.h"
#include "op_host/operators/custom.h"

extern "C" int64_t JumarCustomTile(const jumar::Request&, void* tiling, int64_t* workspace_bytes);

namespace jumar::aclnn {
namespace {

const CustomOperator& Declared() {
  static const CustomOperator& declared = *new CustomOperator("CUSTOM_DECLARATION");
  return declared;
}

// The names are numbered, because the user's might be keywords in the code that CANN generates.
const char* Numbered(char letter, size_t number) {
  static auto& names = *new std::deque<std::string>;
  return names.emplace_back(letter + std::to_string(number)).c_str();
}

Slot SlotOf(DType dtype) { return dtype == DType::kAbsent ? Slot::kInput : FixedSlot(dtype); }

Operator Define() {
  const CustomOperator& custom = Declared();
  Operator op{"CUSTOM_NAME", {}, {}, {}};
  auto dtype = custom.dtypes.begin();
  for (size_t k = 0; k < custom.inputs.size(); ++k) {
    op.inputs.push_back({Numbered('x', k), SlotOf(*dtype++)});
  }
  for (size_t k = 0; k < custom.integers.size() + custom.reals.size(); ++k) {
    op.attributes.push_back(
        {Numbered('a', k), k < custom.integers.size() ? Attribute::kInteger : Attribute::kReal});
  }
  for (size_t k = 0; k < custom.outputs.size(); ++k) {
    op.outputs.push_back({Numbered('y', k), SlotOf(*dtype++)});
  }
  op.syncs_cores = custom.launches > 1;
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
