// Shape and type inference for the aclnn operators, in the form that MindSpore's Custom calls. Only
// native inference serves graphs with dynamic shapes.
#include <string>
#include <vector>

#include "op_host/aclnn/operators.h"
#include "op_host/operator.h"

namespace jumar::aclnn {

// The virtual functions of MindSpore's AotExtra, in order, as far as the one that we call. Its own
// header needs all of MindSpore's.
class Primitive {
 public:
  virtual ~Primitive() = default;
  virtual bool HasAttribute(std::string) = 0;
  virtual bool Flag(std::string) = 0;
  virtual int64_t Integer(std::string) = 0;
  virtual float Real(std::string) = 0;
  virtual std::string Text(std::string) = 0;
  virtual std::vector<int64_t> Integers(std::string) = 0;
};

namespace {

using Shape = std::vector<int64_t>;

constexpr int64_t kUnknownRank = -2;

// jumar/mindspore/_aclnn.py sets the primitive's attributes.
template <class Infer>
std::vector<Shape> InferShapes(size_t inputs, size_t outputs, const Attributes& attributes,
                               Infer infer, const int* ranks, int64_t** shapes,
                               Primitive& primitive) {
  Call call(attributes);
  for (size_t index = 0; index < inputs; ++index) {
    if (ranks[index] == 1 && shapes[index][0] == kUnknownRank) {
      return std::vector<Shape>(outputs, {kUnknownRank});
    }
    call.inputs[index].dtype = DType::kFloat32;  // the dtypes do not affect the shapes
    call.inputs[index].shape.Assign(shapes[index], shapes[index] + ranks[index]);
  }
  infer(call);
  std::vector<Shape> result;
  for (size_t index = 0; index < outputs; ++index) {
    result.emplace_back(call.outputs[index].shape.begin(), call.outputs[index].shape.end());
  }
  // A graph would take a result of rank 0 for a Python number. The caller reshapes it back.
  if (primitive.Flag("jumar_scalar")) result[0] = {1};
  return result;
}

std::vector<Shape> InferShapes(const Operator& op, const int* ranks, int64_t** shapes,
                               Primitive& primitive) {
  const auto required = std::count_if(op.inputs.begin(), op.inputs.end(),
                                      [](const Port& port) { return !port.optional; });
  return InferShapes(required, op.outputs.size(), Decode(op, primitive.Integers("jumar_integers")),
                     op.infer, ranks, shapes, primitive);
}

// Any user's operator. The primitive has its declaration.
struct AnyCustom {};

AnyCustom Own() { return {}; }

std::vector<Shape> InferShapes(AnyCustom, const int* ranks, int64_t** shapes,
                               Primitive& primitive) {
  const std::string declaration = primitive.Text("jumar_declaration");
  return InferShapes(
      primitive.Integer("jumar_inputs"), primitive.Integers("jumar_types").size(), {},
      [&](Call& call) { InferDeclared(declaration, call); }, ranks, shapes, primitive);
}

std::vector<int> InferTypes(Primitive& primitive) {
  const Shape types = primitive.Integers("jumar_types");
  return {types.begin(), types.end()};
}

}  // namespace
}  // namespace jumar::aclnn

#pragma GCC visibility push(default)
#ifdef __clang__
#pragma clang diagnostic ignored "-Wreturn-type-c-linkage"
#endif

// MindSpore wants a plain value for one output and a vector for several, so each has both forms.
#define JUMAR_INFER(Type)                                                                          \
  extern "C" auto Jumar##Type##SeveralInferShape(int* ranks, int64_t** shapes,                     \
                                                 jumar::aclnn::Primitive* primitive) {             \
    return jumar::aclnn::InferShapes(jumar::aclnn::Type(), ranks, shapes, *primitive);             \
  }                                                                                                \
  extern "C" auto Jumar##Type##SeveralInferType(std::vector<int>,                                  \
                                                jumar::aclnn::Primitive* primitive) {              \
    return jumar::aclnn::InferTypes(*primitive);                                                   \
  }                                                                                                \
  extern "C" auto Jumar##Type##OneInferShape(int* ranks, int64_t** shapes,                         \
                                             jumar::aclnn::Primitive* primitive) {                 \
    return Jumar##Type##SeveralInferShape(ranks, shapes, primitive)[0];                            \
  }                                                                                                \
  extern "C" int Jumar##Type##OneInferType(std::vector<int>, jumar::aclnn::Primitive* primitive) { \
    return jumar::aclnn::InferTypes(*primitive)[0];                                                \
  }

JUMAR_ACLNN_OPERATORS(JUMAR_INFER)
JUMAR_INFER(Own)

#pragma GCC visibility pop
