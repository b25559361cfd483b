// Declares what the code that op_build generates needs from the simulated runtime.
#pragma once

#include <vector>

#include "aclnn/acl_meta.h"
#include "register/contexts.h"

namespace jumar::sim {

// `call` calls an operator's entry with its inputs, outputs, workspace and tiling.
int RegisterEntry(const char* type, size_t variant, void (*call)(uint8_t* const* addresses),
                  bool is_strict);

inline gert::RuntimeAttrs::Value AttributeOf(int64_t value) { return {value}; }
inline gert::RuntimeAttrs::Value AttributeOf(bool value) { return {{}, value}; }
inline gert::RuntimeAttrs::Value AttributeOf(double value) {
  return {{}, {}, static_cast<float>(value)};
}

// `tensors` are the inputs, null where absent, and then the outputs.
aclnnStatus PlanOperator(const char* type, const std::vector<const aclTensor*>& tensors,
                         const gert::RuntimeAttrs&, uint64_t* workspace_bytes, aclOpExecutor**);
aclnnStatus RunExecutor(void* workspace, uint64_t workspace_bytes, aclOpExecutor*, aclrtStream);

}  // namespace jumar::sim
