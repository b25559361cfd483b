// The operators in the form that aclnn needs: one launch each, on dense tensors. Nothing here
// depends on CANN; registration.cpp hands these to it.
#pragma once

#include <vector>

#include "op_host/call.h"
#include "op_host/tiling.h"

// Their names in CANN, after "Jumar".
#define JUMAR_ACLNN_OPERATORS(X)  \
  X(LayerNorm)                    \
  X(LayerNormPartial)             \
  X(LayerNormBackward)            \
  X(LayerNormBackwardPartial)     \
  X(LayerNormGelu)                \
  X(LayerNormGeluBackward)        \
  X(LayerNormGeluBackwardPartial) \
  X(ReduceSum)                    \
  X(ReduceSumPartial)

namespace jumar::aclnn {

// A kernel is compiled for each pair of dtypes that its operator lists. A tensor has the first of
// the pair, the second, or float32.
enum class Slot { kFirst, kSecond, kFloat32 };

struct DTypePair {
  DType first;
  DType second;
};

struct Port {
  const char* name;
  Slot slot;
  bool optional = false;
};

// There are no lists. MindSpore 2.10 counts a list as a tensor when it tells CANN each tensor's
// address by its position, so the outputs after one would be given the wrong addresses.
struct Attribute {
  enum Kind { kInteger, kFlag, kReal };

  const char* name;
  Kind kind;
};

struct Operator {
  std::vector<Port> inputs;
  std::vector<Attribute> attributes;
  std::vector<Port> outputs;
  std::vector<DTypePair> dtypes;
  // Checks the inputs and sets each output's dtype and shape, as far as the sizes are known.
  void (*infer)(Call&);
  // Takes an inferred call.
  ascend::Launch (*tile)(const Call&, const ascend::Chip&);
};

#define JUMAR_DECLARE(Type) const Operator& Type();
JUMAR_ACLNN_OPERATORS(JUMAR_DECLARE)
#undef JUMAR_DECLARE

// Checks a call whose outputs its caller has made, and plans its launch. Throws InvalidCall.
ascend::Launch PlanCall(const Operator&, const Call&, ascend::Chip);

// A launch for some small problem becomes one that does nothing. CANN launches no kernel whose
// outputs are all empty, but may still ask for its tiling.
ascend::Launch Idle(ascend::Launch);

// `length` items go in at most `parts` pieces of PartLength each, except the last.
int64_t PartLength(int64_t length, int64_t parts);
int64_t PartCount(int64_t length, int64_t parts);

// The product of some sizes, or kUnknownSize.
int64_t KnownProduct(const Dims& shape, int first, int last);

}  // namespace jumar::aclnn
