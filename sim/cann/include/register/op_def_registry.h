// Holds operator definitions in the simulated CANN. Their data is public for the runtime's sake; a
// definition should use only the methods, which are CANN's.
//
// Operator projects are built with libstdc++'s old ABI, so nothing here may hold a std::string.
#pragma once

#include <deque>
#include <vector>

#include "register/contexts.h"

namespace ops {

enum Option { OPTIONAL = 1, REQUIRED = 2 };

struct OpParamDef {
  OpParamDef& ParamType(Option value) { return option = value, *this; }
  OpParamDef& DataType(std::vector<ge::DataType> values) { return dtypes = values, *this; }
  OpParamDef& DataTypeForBinQuery(std::vector<ge::DataType> values) {
    return binary_dtypes = values, *this;
  }
  OpParamDef& Format(std::vector<ge::Format> values) { return formats = values, *this; }
  OpParamDef& AutoContiguous() { return auto_contiguous = true, *this; }

  const char* name;
  Option option = REQUIRED;
  std::vector<ge::DataType> dtypes = {};
  std::vector<ge::DataType> binary_dtypes = {};
  std::vector<ge::Format> formats = {};
  bool auto_contiguous = false;
};

struct OpAttrDef {
  enum Kind { kInt, kBool, kFloat };

  // An aclnn caller passes optional attributes too, so defaults have no effect.
  OpAttrDef& AttrType(Option) { return *this; }
  OpAttrDef& Int(int64_t = 0) { return kind = kInt, *this; }
  OpAttrDef& Bool(bool = false) { return kind = kBool, *this; }
  OpAttrDef& Float(float = 0) { return kind = kFloat, *this; }

  const char* name;
  Kind kind = kInt;
};

struct OpAICoreDef {
  OpAICoreDef& SetTiling(ge::graphStatus (*function)(gert::TilingContext*)) {
    return tiling = function, *this;
  }

  OpAICoreDef& AddConfig(const char* chip) { return chips.push_back(chip), *this; }

  ge::graphStatus (*tiling)(gert::TilingContext*) = nullptr;
  std::vector<const char*> chips;
};

struct OpDef {
  explicit OpDef(const char* type) : type(type) {}

  OpParamDef& Input(const char* name) { return inputs.emplace_back(OpParamDef{name}); }
  OpParamDef& Output(const char* name) { return outputs.emplace_back(OpParamDef{name}); }
  OpAttrDef& Attr(const char* name) { return attributes.emplace_back(OpAttrDef{name}); }
  OpAICoreDef& AICore() { return core; }

  OpDef& SetInferShape(ge::graphStatus (*function)(gert::InferShapeContext*)) {
    return infer_shape = function, *this;
  }

  OpDef& SetInferDataType(ge::graphStatus (*function)(gert::InferDataTypeContext*)) {
    return infer_dtype = function, *this;
  }

  const char* type;
  std::deque<OpParamDef> inputs, outputs;
  std::deque<OpAttrDef> attributes;
  OpAICoreDef core;
  ge::graphStatus (*infer_shape)(gert::InferShapeContext*) = nullptr;
  ge::graphStatus (*infer_dtype)(gert::InferDataTypeContext*) = nullptr;
};

}  // namespace ops

namespace jumar::sim {

// A variant is one position in all the DataType lists. This gives the variant whose binary serves
// it: the one that has its DataTypeForBinQuery types, or itself if none has.
inline size_t BinaryOf(const ops::OpDef& op, size_t variant) {
  for (size_t other = 0; other < op.inputs.at(0).dtypes.size(); ++other) {
    bool serves = true;
    for (const auto* ports : {&op.inputs, &op.outputs}) {
      for (const ops::OpParamDef& port : *ports) {
        const auto& wanted = port.binary_dtypes.empty() ? port.dtypes : port.binary_dtypes;
        serves = serves && port.dtypes.at(other) == wanted.at(variant);
      }
    }
    if (serves) return other;
  }
  return variant;
}

// Of two definitions of a type, the later one holds.
int RegisterOperator(const ops::OpDef&);
const std::deque<ops::OpDef>& RegisteredOperators();

}  // namespace jumar::sim

#define OP_ADD(Type) \
  [[maybe_unused]] static const int registered_##Type = ::jumar::sim::RegisterOperator(Type(#Type))
