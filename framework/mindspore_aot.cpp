// The entries that MindSpore's Custom(func_type="aot") calls on the CPU, for every operator.
//
// MindSpore's inference sees only the shapes and dtypes of tensors, and its other channel for
// attributes depends on its own C++ ABI. So a call's arguments are:
//
//   one empty tensor for each wanted output, of that output's dtype;
//   the inputs that are present;
//   the real attributes, as scalars.
//
// The first empty tensor's shape carries the rest: see Header, and jumar/mindspore/_custom.py.
// MindIR files store these conventions, so a change to them needs a new version number.
#include <cstring>
#include <string>

#include "framework/host.h"

namespace jumar {
namespace {

using Shape = std::vector<int64_t>;

constexpr int64_t kVersion = 1;
constexpr int64_t kUnknownRank = -2;

// Sizes cannot be negative, so the integers are stored with their sign in the lowest bit.
int64_t Unfold(int64_t size) { return size % 2 ? -(size + 1) / 2 : size / 2; }

// The shape is (0, version, present inputs, wanted outputs, simulate, threads, number of reals,
// length of the name, the name's characters..., the integer attributes...).
struct Header {
  Header(const int64_t* shape, int rank) {
    constexpr int kFields = 8;
    Require(rank >= kFields && shape[1] == kVersion && shape[7] <= rank - kFields,
            "this graph was saved by a newer version of Jumar");
    present = shape[2];
    wanted = shape[3];
    simulate = shape[4];
    threads = static_cast<int>(shape[5]);
    attributes.reals.resize(shape[6]);
    const int64_t* integers = shape + kFields + shape[7];
    op = &FindOperator(std::string(shape + kFields, integers));
    for (; integers != shape + rank; ++integers) attributes.integers.push_back(Unfold(*integers));
  }

  const Operator* op;
  int64_t present;
  int64_t wanted;
  bool simulate;
  int threads;
  Attributes attributes;
};

DType DTypeNamed(const char* name) {
  if (std::strcmp(name, "float32") == 0) return DType::kFloat32;
  if (std::strcmp(name, "float16") == 0) return DType::kFloat16;
  Require(std::strcmp(name, "bfloat16") == 0, "the kernels take float32, float16 and bfloat16");
  return DType::kBFloat16;
}

std::vector<Shape> InferShapes(int outputs, const int* ranks, int64_t** shapes) {
  const Header header(shapes[0], ranks[0]);
  Call call(header.attributes);
  int argument = outputs;
  for (int index = 0; index < header.op->input_count; ++index) {
    if (!(header.present >> index & 1)) continue;
    if (ranks[argument] == 1 && shapes[argument][0] == kUnknownRank) {
      return std::vector<Shape>(outputs, {kUnknownRank});
    }
    // The dtypes are not known here, and do not affect the shapes.
    call.inputs[index].dtype = DType::kFloat32;
    call.inputs[index].shape.Assign(shapes[argument], shapes[argument] + ranks[argument]);
    ++argument;
  }
  header.op->infer(call);
  std::vector<Shape> result;
  for (int index = 0; index < header.op->output_count; ++index) {
    const Dims& shape = call.outputs[index].shape;
    if (header.wanted >> index & 1) result.emplace_back(shape.begin(), shape.end());
  }
  return result;
}

int Launch(int outputs, void** data, const int* ranks, int64_t** shapes, const char** dtypes) {
  Header header(shapes[0], ranks[0]);
  Call call(header.attributes);
  int argument = outputs;
  for (int index = 0; index < header.op->input_count; ++index) {
    if (!(header.present >> index & 1)) continue;
    Tensor& input = call.inputs[index];
    input.dtype = DTypeNamed(dtypes[argument]);
    input.data = data[argument];
    input.shape.Assign(shapes[argument], shapes[argument] + ranks[argument]);
    input.SetDenseStrides();
    ++argument;
  }
  for (double& real : header.attributes.reals) {
    Require(DTypeNamed(dtypes[argument]) == DType::kFloat32, "a scalar must be float32");
    real = *static_cast<const float*>(data[argument++]);
  }
  header.op->infer(call);
  for (int index = 0; index < header.op->output_count; ++index) {
    Tensor& output = call.outputs[index];
    if (!(header.wanted >> index & 1)) {
      output.dtype = DType::kAbsent;
      continue;
    }
    Require(
        output.dtype == DTypeNamed(dtypes[argument]) &&
            Compatible(output.shape, Dims(shapes[argument], shapes[argument] + ranks[argument])),
        "MindSpore allocated an output of another shape or dtype");
    output.data = data[argument++];
  }
  header.simulate ? RunOnSimulator(*header.op, call) : RunOnCpu(*header.op, call, header.threads);
  return 0;
}

}  // namespace
}  // namespace jumar

// An exception becomes a RuntimeError with its text. A type is an integer in MindSpore's ABI, and
// the results are plain values for one output and vectors for several.
#pragma GCC visibility push(default)
#ifdef __clang__
#pragma clang diagnostic ignored "-Wreturn-type-c-linkage"
#endif

#define JUMAR_AOT_LAUNCH(outputs)                                               \
  extern "C" int Jumar##outputs(int, void** data, int* ranks, int64_t** shapes, \
                                const char** dtypes, void*, void*) {            \
    return jumar::Launch(outputs, data, ranks, shapes, dtypes);                 \
  }

#define JUMAR_AOT_SEVERAL(outputs)                                                              \
  JUMAR_AOT_LAUNCH(outputs)                                                                     \
  extern "C" std::vector<jumar::Shape> Jumar##outputs##InferShape(int* ranks, int64_t** shapes, \
                                                                  void*) {                      \
    return jumar::InferShapes(outputs, ranks, shapes);                                          \
  }                                                                                             \
  extern "C" std::vector<int> Jumar##outputs##InferType(std::vector<int> types, void*) {        \
    return {types.begin(), types.begin() + outputs};                                            \
  }

JUMAR_AOT_LAUNCH(1)
extern "C" jumar::Shape Jumar1InferShape(int* ranks, int64_t** shapes, void*) {
  return jumar::InferShapes(1, ranks, shapes)[0];
}
extern "C" int Jumar1InferType(std::vector<int> types, void*) { return types[0]; }

JUMAR_AOT_SEVERAL(2)
JUMAR_AOT_SEVERAL(3)

#pragma GCC visibility pop
