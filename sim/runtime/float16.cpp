// Converts between float and the host's type for half.
#include "acl/acl.h"
#include "sim/instructions.h"

float aclFloat16ToFloat(aclFloat16 value) { return jumar::sim::HalfBitsToFloat(value); }
aclFloat16 aclFloatToFloat16(float value) { return jumar::sim::FloatToHalfBits(value); }
