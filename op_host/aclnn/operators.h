// The operators in the form that aclnn needs: one launch each, on dense tensors. Nothing here
// depends on CANN; registration.cpp hands these to it.
#pragma once

#include <array>
#include <vector>

#include "op_host/call.h"
#include "op_host/tiling/tiling.h"

// Their names in CANN, after "Jumar".
#define JUMAR_ACLNN_OPERATORS(X)  \
  X(LayerNorm)                    \
  X(LayerNormBackward)            \
  X(LayerNormBackwardPartial)     \
  X(LayerNormGelu)                \
  X(LayerNormGeluBackward)        \
  X(LayerNormGeluBackwardPartial) \
  X(RmsNorm)                      \
  X(RmsNormBackward)              \
  X(RmsNormBackwardPartial)       \
  X(AddLayerNorm)                 \
  X(AddLayerNormBackward)         \
  X(AddLayerNormGelu)             \
  X(AddRmsNorm)                   \
  X(AddRmsNormBackward)           \
  X(ReduceSum)                    \
  X(ReduceSumPartial)             \
  X(Softmax)                      \
  X(SoftmaxBackward)              \
  X(Gelu)                         \
  X(GeluBackward)

namespace jumar::aclnn {

// An operator accepts the variants that it lists. A variant gives a dtype to each slot but the
// last, and a tensor has the dtype of its slot.
enum class Slot { kInput, kResult, kParameter, kStream, kFloat32 };
using Variant = std::array<DType, 4>;

constexpr DType kF32 = DType::kFloat32, kF16 = DType::kFloat16, kBf16 = DType::kBFloat16;

struct Port {
  const char* name;
  Slot slot;
  bool optional = false;
};

// There are no lists. MindSpore 2.10 counts a list as a tensor when it tells CANN each tensor's
// address by its position, so the outputs after one would be given the wrong addresses.
struct Attribute {
  // A kDType is an aclDataType, and gives the kResult slot its dtype.
  enum Kind { kInteger, kFlag, kReal, kDType };

  const char* name;
  Kind kind;
};

struct Operator {
  std::vector<Port> inputs;
  std::vector<Attribute> attributes;
  std::vector<Port> outputs;
  std::vector<Variant> variants;
  // Checks the inputs and sets each output's dtype and shape, as far as the sizes are known.
  void (*infer)(Call&);
  // Takes an inferred call.
  ascend::Launch (*tile)(const Call&, const ascend::Chip&);
};

#define JUMAR_DECLARE(Type) const Operator& Type();
JUMAR_ACLNN_OPERATORS(JUMAR_DECLARE)
#undef JUMAR_DECLARE

// From the attributes as CANN has them, to those of a Call. Missing reals are zero.
Attributes Decode(const Operator&, std::vector<int64_t> integers, std::vector<double> reals = {});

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
