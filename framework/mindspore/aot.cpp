// MindSpore's Custom(func_type="aot") calls these entry points for every CPU or GPU operator.
//
// MindSpore's inference sees only the shapes and dtypes of tensors, and its other channel for
// attributes depends on its own C++ ABI. So a call's arguments are:
//
//   one empty tensor for each wanted output, of that output's dtype;
//   the inputs that are present.
//
// The first empty tensor's shape carries the rest: see Header, and jumar/mindspore/_custom.py.
// MindIR files store these conventions, so a change to them needs a new version number.
#include "framework/mindspore/aot.h"

#include <cstring>
#include <string>

namespace jumar {
namespace {

constexpr int64_t kVersion = 1;

// Sizes cannot be negative, so the integers are stored with their sign in the lowest bit.
int64_t Unfold(int64_t size) { return size % 2 ? -(size + 1) / 2 : size / 2; }

// A real attribute is stored as the two 16-bit halves of a float32.
float Real(const int64_t* halves) {
  const auto bits = static_cast<uint32_t>(halves[0] | halves[1] << 16);
  float value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

// The shape is (0, version, present inputs, wanted outputs, scalar result, simulate, threads,
// number of reals, length of the name, the name's characters..., the reals..., the integers...).
struct Header {
  Header(const int64_t* shape, int rank) {
    constexpr int kFields = 9;
    Require(rank >= kFields && shape[1] == kVersion && shape[8] + 2 * shape[7] <= rank - kFields,
            "this graph was saved by a newer version of Jumar");
    present = shape[2];
    wanted = shape[3];
    scalar_result = shape[4];
    simulate = shape[5];
    threads = static_cast<int>(shape[6]);
    const int64_t* integers = shape + kFields + shape[8];
    op = &FindOperator(std::string(shape + kFields, integers));
    for (int64_t k = 0; k < shape[7]; ++k, integers += 2)
      attributes.reals.push_back(Real(integers));
    for (; integers != shape + rank; ++integers) attributes.integers.push_back(Unfold(*integers));
  }

  const Operator* op;
  int64_t present;
  int64_t wanted;
  bool scalar_result;
  bool simulate;
  int threads;
  Attributes attributes;
};

DType DTypeNamed(std::string_view name) {
  const DType dtype = FindDType([&](const DTypeRow& row) { return row.name == name; });
  Require(dtype != DType::kAbsent, "a tensor has a dtype that the kernels do not have");
  return dtype;
}

std::vector<Shape> InferWantedShapes(int outputs, const int* ranks, int64_t** shapes) {
  const Header header(shapes[0], ranks[0]);
  const Operator& op = *header.op;
  std::vector<std::optional<Dims>> inputs(op.InputCount());
  for (int index = 0, argument = outputs; index < op.InputCount(); ++index) {
    if (!(header.present >> index & 1)) continue;
    inputs[index].emplace(shapes[argument], shapes[argument] + ranks[argument]);
    ++argument;
  }
  const std::vector<Shape> all = InferShapes(op.infer, header.attributes, inputs, op.output_count);
  std::vector<Shape> wanted;
  for (int index = 0; index < op.output_count; ++index) {
    if (header.wanted >> index & 1) wanted.push_back(all[index]);
  }
  // A graph would take a result of rank 0 for a Python number. The caller reshapes it back.
  if (header.scalar_result) wanted[0] = {1};
  return wanted;
}

int Launch(int outputs, void** data, const int* ranks, int64_t** shapes, const char** dtypes,
           void* stream) {
  const Header header(shapes[0], ranks[0]);
  Call call(header.attributes);
  int argument = outputs;
  const auto next_argument = [&] {
    Tensor tensor{DTypeNamed(dtypes[argument]),
                  data[argument],
                  Dims(shapes[argument], shapes[argument] + ranks[argument]),
                  {}};
    tensor.SetDenseStrides();
    ++argument;
    return tensor;
  };
  for (int index = 0; index < header.op->InputCount(); ++index) {
    if (header.present >> index & 1) call.inputs[index] = next_argument();
  }
  const auto pack = [](int) {};  // MindSpore has made every input dense.
  Prepare(*header.op, call, static_cast<unsigned>(header.wanted), pack, [&](int index) {
    Tensor& output = call.outputs[index];
    const Tensor allocated = next_argument();
    Require(output.dtype == allocated.dtype && output.Elements() == allocated.Elements(),
            "MindSpore allocated an output of another size or dtype");
    output.data = allocated.data;
  });
  RunForMindSpore(*header.op, call, {header.simulate, header.threads, stream});
  return 0;
}

// Inference returns a plain value for one output, and a vector for several.
template <int kOutputs, class Value>
auto AsResult(std::vector<Value> values) {
  if constexpr (kOutputs == 1) {
    return values[0];
  } else {
    return values;
  }
}

}  // namespace
}  // namespace jumar

#pragma GCC visibility push(default)
#ifdef __clang__
#pragma clang diagnostic ignored "-Wreturn-type-c-linkage"
#endif

// MindSpore turns an exception into a RuntimeError with its text. Its ABI passes dtypes as ints.
#define JUMAR_ENTRY(name, outputs)                                                         \
  extern "C" int name(int, void** data, int* ranks, int64_t** shapes, const char** dtypes, \
                      void* stream, void*) {                                               \
    return jumar::Launch(outputs, data, ranks, shapes, dtypes, stream);                    \
  }                                                                                        \
  extern "C" auto name##InferShape(int* ranks, int64_t** shapes, void*) {                  \
    return jumar::AsResult<outputs>(jumar::InferWantedShapes(outputs, ranks, shapes));     \
  }                                                                                        \
  extern "C" auto name##InferType(std::vector<int> types, void*) {                         \
    types.resize(outputs);                                                                 \
    return jumar::AsResult<outputs>(types);                                                \
  }

// MindSpore registers one signature for each symbol, so there is one for each number of inputs and
// of outputs.
#define JUMAR_ENTRIES(inputs)        \
  JUMAR_ENTRY(Jumar##inputs##To1, 1) \
  JUMAR_ENTRY(Jumar##inputs##To2, 2) \
  JUMAR_ENTRY(Jumar##inputs##To3, 3)

JUMAR_ENTRIES(1)
JUMAR_ENTRIES(2)
JUMAR_ENTRIES(3)
JUMAR_ENTRIES(4)
JUMAR_ENTRIES(5)
JUMAR_ENTRIES(6)

// A user's operator may have more of either. Its registration names its number of inputs.
#define JUMAR_ANY(outputs) JUMAR_ENTRY(JumarAnyTo##outputs, outputs)

// clang-format off
JUMAR_ANY(1) JUMAR_ANY(2) JUMAR_ANY(3) JUMAR_ANY(4) JUMAR_ANY(5) JUMAR_ANY(6) JUMAR_ANY(7) JUMAR_ANY(8)
JUMAR_ANY(9) JUMAR_ANY(10) JUMAR_ANY(11) JUMAR_ANY(12) JUMAR_ANY(13) JUMAR_ANY(14) JUMAR_ANY(15)
JUMAR_ANY(16)
static_assert(jumar::Call::kMaxOutputs == 16);
// clang-format on

#pragma GCC visibility pop
