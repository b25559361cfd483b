// Registers an Operator with CANN, which generates aclnnJumar<Name> from it. One file of an
// operator project includes this.
#pragma once

#include <cstdio>
#include <set>

#include "op_host/aclnn/data_type.h"
#include "op_host/aclnn/operators.h"
#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"

namespace jumar::aclnn {
namespace {

static_assert(ToDataType(DType::kFloat32) == ge::DT_FLOAT &&
              ToDataType(DType::kFloat16) == ge::DT_FLOAT16 &&
              ToDataType(DType::kBFloat16) == ge::DT_BF16);

using Definition = const Operator& (*)();

constexpr int64_t kUnknownRank = -2;

ge::DataType ToGe(DType dtype) { return static_cast<ge::DataType>(ToDataType(dtype)); }

Attributes AttributesOf(const Operator& op, const gert::RuntimeAttrs& given) {
  Attributes attributes;
  for (size_t index = 0; index < op.attributes.size(); ++index) {
    switch (op.attributes[index].kind) {
      case Attribute::kDType:
      case Attribute::kInteger: attributes.integers.push_back(*given.GetInt(index)); break;
      case Attribute::kFlag: attributes.integers.push_back(*given.GetBool(index)); break;
      case Attribute::kReal: attributes.reals.push_back(*given.GetFloat(index)); break;
    }
  }
  return Decode(op, attributes.integers, attributes.reals);
}

void Describe(Tensor& tensor, const gert::Shape& shape, ge::DataType dtype) {
  tensor.dtype = FromDataType(dtype);
  for (size_t axis = 0; axis < shape.GetDimNum(); ++axis)
    tensor.shape.push_back(shape.GetDim(axis));
}

// CANN takes a status, and reports only that.
template <class Context, class Body>
ge::graphStatus Guarded(Context* context, Body body) {
  try {
    body();
    return ge::GRAPH_SUCCESS;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", context->GetNodeType(), error.what());
    return ge::GRAPH_FAILED;
  }
}

template <Definition kDefinition>
ge::graphStatus InferShape(gert::InferShapeContext* context) {
  return Guarded(context, [&] {
    const Operator& op = kDefinition();
    const Attributes attributes = AttributesOf(op, *context->GetAttrs());
    Call call(attributes);
    bool rank_known = true;
    for (size_t index = 0; index < op.inputs.size() && !op.inputs[index].optional; ++index) {
      // The dtypes do not affect the shapes.
      Tensor& input = call.inputs[index];
      Describe(input, *context->GetInputShape(index), ge::DT_FLOAT);
      rank_known &= input.shape.size() != 1 || input.shape[0] != kUnknownRank;
    }
    if (rank_known) op.infer(call);
    for (size_t index = 0; index < op.outputs.size(); ++index) {
      gert::Shape& shape = *context->GetOutputShape(index);
      shape.SetDimNum(0);
      if (!rank_known) shape.AppendDim(kUnknownRank);
      for (const int64_t size : call.outputs[index].shape) shape.AppendDim(size);
    }
  });
}

template <Definition kDefinition>
ge::graphStatus InferDataType(gert::InferDataTypeContext* context) {
  const Operator& op = kDefinition();
  for (size_t index = 0; index < op.outputs.size(); ++index) {
    const Slot slot = op.outputs[index].slot;
    ge::DataType dtype = ge::DT_FLOAT;
    for (size_t k = 0; k < op.inputs.size() && slot != Slot::kFloat32; ++k) {
      if (op.inputs[k].slot == slot) dtype = context->GetInputDataType(k);
    }
    for (size_t k = 0; k < op.attributes.size() && slot == Slot::kResult; ++k) {
      if (op.attributes[k].kind != Attribute::kDType) continue;
      dtype = static_cast<ge::DataType>(*context->GetAttrs()->GetInt(k));
    }
    context->SetOutputDataType(index, dtype);
  }
  return ge::GRAPH_SUCCESS;
}

template <class Tiling>
void SetTilingData(gert::TilingContext* context, const Tiling& tiling) {
  Tiling* data = context->GetTilingData<Tiling>();
  Require(data != nullptr, "CANN has no room for the tiling data");
  *data = tiling;
}

// That file defines it, with SetTilingData.
void SetTiling(gert::TilingContext*, const ascend::Launch&);

template <Definition kDefinition>
ge::graphStatus Tile(gert::TilingContext* context) {
  return Guarded(context, [&] {
    const Operator& op = kDefinition();
    const Attributes attributes = AttributesOf(op, *context->GetAttrs());
    Call call(attributes);
    // Optional inputs come last, so the others' positions do not depend on them.
    for (size_t index = 0; index < op.inputs.size(); ++index) {
      const bool optional = op.inputs[index].optional;
      const auto* shape =
          optional ? context->GetOptionalInputShape(index) : context->GetInputShape(index);
      const auto* type =
          optional ? context->GetOptionalInputDesc(index) : context->GetInputDesc(index);
      if (shape && type) Describe(call.inputs[index], shape->GetOriginShape(), type->GetDataType());
    }
    for (size_t index = 0; index < op.outputs.size(); ++index) {
      Describe(call.outputs[index], context->GetOutputShape(index)->GetOriginShape(),
               context->GetOutputDesc(index)->GetDataType());
    }
    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    uint64_t ub_bytes = 0;
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ub_bytes);
    const ascend::Launch launch =
        PlanCall(op, call, {platform.GetCoreNumAiv(), static_cast<int64_t>(ub_bytes)});
    SetTiling(context, launch);
    context->SetTilingKey(launch.key);
    context->SetBlockDim(launch.blocks);  // its successor, SetSimdNumBlocks, is not in every CANN
    context->GetWorkspaceSizes(1)[0] = 0;
  });
}

// Variants that differ only in slots that the operator has no tensor in are the same.
std::set<Variant> DistinctVariants(const Operator& op) {
  std::set<Variant> distinct;
  for (const Variant& variant : op.variants) {
    Variant used{};
    for (const std::vector<Port>* ports : {&op.inputs, &op.outputs}) {
      for (const Port& port : *ports) {
        const auto slot = static_cast<size_t>(port.slot);
        if (port.slot != Slot::kFloat32) used[slot] = variant[slot];
      }
    }
    distinct.insert(used);
  }
  return distinct;
}

ops::OpParamDef& Declare(ops::OpParamDef& parameter, const Port& port, const Operator& op) {
  std::vector<ge::DataType> dtypes;
  for (const Variant& variant : DistinctVariants(op)) {
    const auto slot = static_cast<size_t>(port.slot);
    dtypes.push_back(ToGe(port.slot == Slot::kFloat32 ? kF32 : variant[slot]));
  }
  // The first variant's binary serves them all. Its DTYPE_ macros are therefore that variant's, and
  // a kernel must learn its types from the tiling.
  return parameter.ParamType(port.optional ? ops::OPTIONAL : ops::REQUIRED)
      .DataType(dtypes)
      .DataTypeForBinQuery(std::vector<ge::DataType>(dtypes.size(), dtypes.front()))
      .Format(std::vector<ge::Format>(dtypes.size(), ge::FORMAT_ND));
}

template <Definition kDefinition>
void Declare(ops::OpDef& definition) {
  const Operator& op = kDefinition();
  for (const Port& port : op.inputs)
    Declare(definition.Input(port.name), port, op).AutoContiguous();
  for (const Port& port : op.outputs) Declare(definition.Output(port.name), port, op);
  for (const Attribute& attribute : op.attributes) {
    ops::OpAttrDef& declared = definition.Attr(attribute.name).AttrType(ops::REQUIRED);
    switch (attribute.kind) {
      case Attribute::kDType:
      case Attribute::kInteger: declared.Int(); break;
      case Attribute::kFlag: declared.Bool(); break;
      case Attribute::kReal: declared.Float(); break;
    }
  }
  definition.SetInferShape(InferShape<kDefinition>).SetInferDataType(InferDataType<kDefinition>);
  definition.AICore()
      .SetTiling(Tile<kDefinition>)
      .AddConfig("ascend910b")
      .AddConfig("ascend910_93");
}

}  // namespace
}  // namespace jumar::aclnn

#define JUMAR_REGISTER(Type)                               \
  namespace ops {                                          \
  namespace {                                              \
  class Jumar##Type : public OpDef {                       \
   public:                                                 \
    explicit Jumar##Type(const char* type) : OpDef(type) { \
      jumar::aclnn::Declare<jumar::aclnn::Type>(*this);    \
    }                                                      \
  };                                                       \
  OP_ADD(Jumar##Type);                                     \
  }                                                        \
  }
