// Registers our operators with CANN.
#include "op_host/aclnn/registration.h"

namespace jumar::aclnn {
namespace {

void SetTiling(gert::TilingContext* context, const ascend::Launch& launch) {
  if (launch.family == ascend::Family::kSum) {
    SetTilingData(context, launch.sum);
  } else if (launch.family == ascend::Family::kMap) {
    SetTilingData(context, launch.map);
  } else {
    SetTilingData(context, launch.norm);
  }
}

}  // namespace
}  // namespace jumar::aclnn

JUMAR_ACLNN_OPERATORS(JUMAR_REGISTER)
