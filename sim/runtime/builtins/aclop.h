// Defines an operator of CANN's older `aclop` interface by a function that computes it on the host:
//
//   JUMAR_ACLOP(AssignAdd) { op.Input(0).Write(op.In(0) + op.In(1)); }
//
// The inputs, outputs and attributes are those of its REG_OP in CANN's op_proto headers.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "device_tensor.h"

// This describes a tensor, whose values may be on the host.
struct aclTensorDesc {
  aclTensor tensor;
  bool is_on_host = false;
  std::optional<jumar::sim::Array> host_values = {};
};

struct aclopAttr {
  std::map<std::string, std::vector<double>> numbers;  // A single number is a list of one.
  std::map<std::string, std::string> strings;
};

namespace jumar::sim {

struct Operands {
  bool Has(size_t input) const;
  Array In(size_t input) const;
  DeviceTensor Input(size_t input) const { return {inputs.at(input).tensor, &accessor}; }
  DeviceTensor Output(size_t output) const { return {outputs.at(output).tensor, &accessor}; }

  double Number(const char* attribute, double otherwise = 0) const;
  Sizes Integers(const char* attribute, const Sizes& otherwise) const;
  std::string String(const char* attribute, const char* otherwise) const;

  const Accessor& accessor;
  const std::vector<aclTensorDesc>& inputs;
  const std::vector<aclTensorDesc>& outputs;
  const aclopAttr& attributes;
};

bool RegisterAclop(const char* type, void (*body)(const Operands&));

}  // namespace jumar::sim

#define JUMAR_ACLOP(type)                                                            \
  static void Aclop##type(const Operands&);                                          \
  [[maybe_unused]] static const bool kHas##type = RegisterAclop(#type, Aclop##type); \
  static void Aclop##type(const Operands& op)
