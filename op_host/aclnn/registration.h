// This header registers an Operator with CANN, which generates aclnnJumar<Name> from it. Only one
// file of an operator project includes it.
#pragma once

#include <cstdio>
#include <set>

#include "op_host/aclnn/operators.h"
#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"

namespace jumar::aclnn {
namespace {

constexpr ge::DataType ToGe(DType dtype) { return static_cast<ge::DataType>(RowOf(dtype).acl); }

static_assert(ToGe(kF32) == ge::DT_FLOAT && ToGe(kF16) == ge::DT_FLOAT16 &&
              ToGe(kBf16) == ge::DT_BF16 && ToGe(DType::kInt8) == ge::DT_INT8 &&
              ToGe(DType::kInt32) == ge::DT_INT32 && ToGe(DType::kInt64) == ge::DT_INT64);

using Definition = const Operator& (*)();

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

Dims DimsOf(const gert::Shape& shape) {
  Dims dims;
  for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) dims.push_back(shape.GetDim(axis));
  return dims;
}

void Describe(Tensor& tensor, const gert::Shape& shape, ge::DataType dtype) {
  tensor.dtype = DTypeFromAcl(dtype);
  tensor.shape = DimsOf(shape);
}

// Prints an exception's message, because CANN takes and reports only a status.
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
    std::vector<std::optional<Dims>> inputs;
    for (size_t index = 0; index < op.inputs.size() && !op.inputs[index].optional; ++index) {
      inputs.push_back(DimsOf(*context->GetInputShape(index)));
    }
    const std::vector<Shape> shapes =
        InferShapes([&](Call& call) { op.infer(op, call); }, AttributesOf(op, *context->GetAttrs()),
                    inputs, op.outputs.size());
    for (size_t index = 0; index < shapes.size(); ++index) {
      gert::Shape& shape = *context->GetOutputShape(index);
      shape.SetDimNum(0);
      for (const int64_t size : shapes[index]) shape.AppendDim(size);
    }
  });
}

template <Definition kDefinition>
ge::graphStatus InferDataType(gert::InferDataTypeContext* context) {
  const Operator& op = kDefinition();
  for (size_t index = 0; index < op.outputs.size(); ++index) {
    const Slot slot = op.outputs[index].slot;
    ge::DataType dtype = ToGe(DTypeIn({}, slot));
    for (size_t k = 0; k < op.inputs.size() && !IsFixed(slot); ++k) {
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

template <Definition kDefinition, class Tiling>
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
    Tiling* tiling = context->GetTilingData<Tiling>();
    Require(tiling != nullptr, "CANN has no room for the tiling data");
    *tiling = launch.TilingAs<Tiling>();
    context->SetTilingKey(launch.variant);
    context->SetBlockDim(launch.blocks);  // Not every CANN has the newer SetSimdNumBlocks.
    // In batch mode the kernel starts on all its cores at once, so two streams cannot deadlock.
    if (op.syncs_cores) context->SetScheduleMode(1);
    // CANN's own part of a workspace comes before the kernel's.
    const bool has_workspace = launch.workspace_bytes > 0 || op.syncs_cores;
    context->GetWorkspaceSizes(1)[0] =
        has_workspace ? platform.GetLibApiWorkSpaceSize() + launch.workspace_bytes : 0;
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
        if (!IsFixed(port.slot)) used[slot] = variant[slot];
      }
    }
    distinct.insert(used);
  }
  return distinct;
}

ops::OpParamDef& Declare(ops::OpParamDef& parameter, const Port& port, const Operator& op) {
  std::vector<ge::DataType> dtypes;
  for (const Variant& variant : DistinctVariants(op)) {
    dtypes.push_back(ToGe(DTypeIn(variant, port.slot)));
  }
  // The first variant's binary serves them all. Its DTYPE_ macros are therefore that variant's, and
  // a kernel must learn its types from the tiling.
  return parameter.ParamType(port.optional ? ops::OPTIONAL : ops::REQUIRED)
      .DataType(dtypes)
      .DataTypeForBinQuery(std::vector<ge::DataType>(dtypes.size(), dtypes.front()))
      .Format(std::vector<ge::Format>(dtypes.size(), ge::FORMAT_ND));
}

template <Definition kDefinition, class Tiling>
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
      .SetTiling(Tile<kDefinition, Tiling>)
      .AddConfig("ascend910b")
      .AddConfig("ascend910_93");
#ifdef JUMAR_BUILDS_FOR_950  // CANN 8.5 does not know this name, and would fail the whole build.
  definition.AICore().AddConfig("ascend950");
#endif
}

}  // namespace
}  // namespace jumar::aclnn

#define JUMAR_REGISTER(Type, Tiling)                            \
  namespace ops {                                               \
  namespace {                                                   \
  class Jumar##Type : public OpDef {                            \
   public:                                                      \
    explicit Jumar##Type(const char* type) : OpDef(type) {      \
      jumar::aclnn::Declare<jumar::aclnn::Type, Tiling>(*this); \
    }                                                           \
  };                                                            \
  OP_ADD(Jumar##Type);                                          \
  }                                                             \
  }
