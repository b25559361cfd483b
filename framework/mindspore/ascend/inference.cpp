// MindSpore's Custom calls these functions to infer the shapes and types of the aclnn operators.
// Only inference in C++ serves graphs with dynamic shapes.
#include <string>
#include <vector>

#include "op_host/generated/aclnn.h"
#include "op_host/operators/custom.h"

namespace jumar::aclnn {

// This mirrors the virtual functions of MindSpore's AotExtra, in order, up to the last that we
// call. The real header would need all of MindSpore's other headers.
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

// jumar/mindspore/_aclnn.py sets the primitive's attributes.
std::vector<Shape> ShapesOf(size_t input_count, const Attributes& attributes,
                            const std::function<void(Call&)>& infer, const int* ranks,
                            int64_t** shapes, Primitive& primitive) {
  std::vector<std::optional<Dims>> inputs;
  for (size_t k = 0; k < input_count; ++k) inputs.push_back(Dims(shapes[k], shapes[k] + ranks[k]));
  std::vector<Shape> result =
      InferShapes(infer, attributes, inputs, primitive.Integers("jumar_types").size());
  // A graph would take a result of rank 0 for a Python number. The caller reshapes it back.
  if (primitive.Flag("jumar_scalar")) result[0] = {1};
  return result;
}

std::vector<Shape> ShapesOf(const Operator& op, const int* ranks, int64_t** shapes,
                            Primitive& primitive) {
  const auto required = std::count_if(op.inputs.begin(), op.inputs.end(),
                                      [](const Port& port) { return !port.optional; });
  return ShapesOf(
      required, Decode(op, primitive.Integers("jumar_integers")),
      [&](Call& call) { op.infer(op, call); }, ranks, shapes, primitive);
}

// This stands for any custom operator. The primitive has its declaration.
struct AnyCustom {};

// This name must stay, because saved graphs refer to the symbols that JUMAR_INFER makes from it.
AnyCustom Own() { return {}; }

std::vector<Shape> ShapesOf(AnyCustom, const int* ranks, int64_t** shapes, Primitive& primitive) {
  const std::string declaration = primitive.Text("jumar_declaration");
  return ShapesOf(
      primitive.Integer("jumar_inputs"), {}, [&](Call& call) { InferDeclared(declaration, call); },
      ranks, shapes, primitive);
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
#define JUMAR_INFER(Type, Tiling)                                                                  \
  extern "C" auto Jumar##Type##SeveralInferShape(int* ranks, int64_t** shapes,                     \
                                                 jumar::aclnn::Primitive* primitive) {             \
    return jumar::aclnn::ShapesOf(jumar::aclnn::Type(), ranks, shapes, *primitive);                \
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
JUMAR_INFER(Own, )

#pragma GCC visibility pop
