#include "op_host/aclnn/registration.h"

#include "op_host/generated/aclnn.h"

JUMAR_ACLNN_OPERATORS(JUMAR_REGISTER)
