// aclnn needs operators in this form: one launch each, on dense tensors. Nothing here depends on
// CANN; registration.cpp registers them with it.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "op_host/operator.h"
#include "op_host/tiling/tiling.h"

namespace jumar::aclnn {

// An operator accepts the variants that it lists. A variant gives a dtype to each slot before
// kFloat32, and a tensor has the dtype of its slot. The other slots are in the order of DType.
enum class Slot { kInput, kResult, kParameter, kStream, kIndex, kFloat32 };
using Variant = std::array<DType, 5>;

constexpr DType kF32 = DType::kFloat32, kF16 = DType::kFloat16, kBf16 = DType::kBFloat16;

// Returns the slot that has this dtype in every variant.
constexpr Slot FixedSlot(DType dtype) {
  return static_cast<Slot>(static_cast<int>(Slot::kFloat32) + static_cast<int>(dtype));
}

constexpr bool IsFixed(Slot slot) { return slot >= Slot::kFloat32; }

inline DType DTypeIn(const Variant& variant, Slot slot) {
  const int index = static_cast<int>(slot);
  return IsFixed(slot) ? static_cast<DType>(index - static_cast<int>(Slot::kFloat32))
                       : variant[index];
}

struct Port {
  const char* name;
  Slot slot;
  bool optional = false;
};

// No attribute is a list. MindSpore 2.10 counts a list as a tensor when it tells CANN each tensor's
// address by its position, so the outputs after one would be given the wrong addresses.
struct Attribute {
  // A kDType is an aclDataType, and gives the kResult slot its dtype.
  enum Kind { kInteger, kFlag, kReal, kDType };

  const char* name;
  Kind kind;
};

// The declarations give the signature, from which generated/aclnn.cpp makes each of ours. A
// function ImplementFAMILY in this folder then fills in the rest.
struct Operator {
  const char* name;
  std::vector<Port> inputs;
  std::vector<Attribute> attributes;
  std::vector<Port> outputs;
  std::vector<Variant> variants = {};
  // It checks the inputs and sets each output's dtype and shape, as far as the sizes are known.
  void (*infer)(const Operator&, Call&) = nullptr;
  // It takes an inferred call.
  ascend::Launch (*tile)(const Operator&, const Call&, const ascend::Chip&) = nullptr;
  bool syncs_cores = false;  // The kernel calls SyncAll.
};

// Returns the position of the port or attribute of that name, or -1.
template <class Named>
int IndexOf(const std::vector<Named>& items, std::string_view name) {
  for (size_t index = 0; index < items.size(); ++index) {
    if (name == items[index].name) return static_cast<int>(index);
  }
  return -1;
}

// Converts attributes from CANN's form to that of a Call. Missing reals are zero.
Attributes Decode(const Operator&, std::vector<int64_t> integers, std::vector<double> reals = {});

// Checks a call whose outputs its caller has made, and plans its launch. Throws InvalidCall.
ascend::Launch PlanCall(const Operator&, const Call&, ascend::Chip);

// Turns a launch into one that does nothing. CANN launches no kernel whose outputs are all empty,
// but may still ask for its tiling.
ascend::Launch Idle(ascend::Launch);

// `length` items go in at most `parts` pieces of PartLength each, except the last.
int64_t PartLength(int64_t length, int64_t parts);
int64_t PartCount(int64_t length, int64_t parts);

// Returns the product of the sizes in [first, last), or kUnknownSize if any is unknown.
int64_t KnownProduct(const Dims& shape, int first, int last);

}  // namespace jumar::aclnn
