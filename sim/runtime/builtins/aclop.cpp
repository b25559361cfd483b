// Implements the `aclop` interface, which the frameworks use where they have no aclnn operator.
#include "aclop.h"

#include "runtime/error.h"

struct aclDataBuffer {
  void* address;
};

namespace jumar::sim {
namespace {

constexpr int kDeviceMemory = 0;  // ACL_MEMTYPE_DEVICE

auto& Registered() {
  static std::map<std::string, void (*)(const Operands&)> bodies;
  return bodies;
}

// MindSpore puts "Cust" before the type of an operator whose kernel it brings itself.
std::string UsersName(const std::string& type) {
  const bool is_prefixed = type.rfind("Cust", 0) == 0 && type[4] >= 'A' && type[4] <= 'Z';
  return type.substr(is_prefixed ? 4 : 0);
}

// The caller may free host memory once the call returns, so its values are copied now.
std::vector<aclTensorDesc> Bound(int count, aclTensorDesc** descriptions, aclDataBuffer** buffers) {
  std::vector<aclTensorDesc> bound;
  for (int k = 0; k < count; ++k) {
    aclTensorDesc& operand = bound.emplace_back(*descriptions[k]);
    operand.tensor.storage = buffers[k]->address;
    if (operand.is_on_host && !operand.host_values) {
      operand.host_values = Decode(operand.tensor, operand.tensor.Address());
    }
  }
  return bound;
}

template <class Number>
aclError SetNumbers(aclopAttr* attributes, const char* name, int count, const Number* values) {
  return Api([&] { attributes->numbers[name].assign(values, values + count); });
}

}  // namespace

bool RegisterAclop(const char* type, void (*body)(const Operands&)) {
  return Registered().emplace(type, body).second;
}

bool Operands::Has(size_t input) const {
  return input < inputs.size() && inputs[input].tensor.dtype != ACL_DT_UNDEFINED;
}

Array Operands::In(size_t input) const {
  const std::optional<Array>& values = inputs.at(input).host_values;
  return values ? *values : Input(input).Read();
}

double Operands::Number(const char* attribute, double otherwise) const {
  const auto found = attributes.numbers.find(attribute);
  return found == attributes.numbers.end() ? otherwise : found->second.at(0);
}

Sizes Operands::Integers(const char* attribute, const Sizes& otherwise) const {
  const auto found = attributes.numbers.find(attribute);
  if (found == attributes.numbers.end()) return otherwise;
  return {found->second.begin(), found->second.end()};
}

std::string Operands::String(const char* attribute, const char* otherwise) const {
  const auto found = attributes.strings.find(attribute);
  return found == attributes.strings.end() ? otherwise : found->second;
}

extern "C" {

aclTensorDesc* aclCreateTensorDesc(aclDataType dtype, int rank, const int64_t* sizes,
                                   aclFormat format) {
  const Sizes shape(sizes, sizes + rank);
  return new aclTensorDesc{{shape, DenseStrides(shape), 0, dtype, format, nullptr}};
}

void aclDestroyTensorDesc(const aclTensorDesc* description) { delete description; }

aclError aclSetTensorPlaceMent(aclTensorDesc* description, int memory) {
  return Api([&] { description->is_on_host = memory != kDeviceMemory; });
}

aclError aclSetTensorConst(aclTensorDesc* description, const uint8_t* values, size_t) {
  return Api([&] { description->host_values = Decode(description->tensor, values); });
}

size_t aclGetTensorDescNumDims(const aclTensorDesc* description) {
  return description->tensor.shape.size();
}

aclError aclGetTensorDescDimV2(const aclTensorDesc* description, size_t axis, int64_t* size) {
  return Api([&] { *size = description->tensor.shape.at(axis); });
}

aclDataBuffer* aclCreateDataBuffer(void* address, size_t) { return new aclDataBuffer{address}; }
aclError aclDestroyDataBuffer(const aclDataBuffer* buffer) { return Destroy(buffer); }

aclopAttr* aclopCreateAttr() { return new aclopAttr; }
void aclopDestroyAttr(const aclopAttr* attributes) { delete attributes; }

#define JUMAR_ATTRIBUTE(Kind, Number)                                                           \
  aclError aclopSetAttr##Kind(aclopAttr* to, const char* name, Number value) {                  \
    return SetNumbers(to, name, 1, &value);                                                     \
  }                                                                                             \
  aclError aclopSetAttrList##Kind(aclopAttr* to, const char* name, int count, Number* values) { \
    return SetNumbers(to, name, count, values);                                                 \
  }

JUMAR_ATTRIBUTE(Bool, uint8_t)
JUMAR_ATTRIBUTE(Int, int64_t)
JUMAR_ATTRIBUTE(Float, float)
JUMAR_ATTRIBUTE(DataType, aclDataType)

aclError aclopSetAttrString(aclopAttr* to, const char* name, const char* value) {
  return Api([&] { to->strings[name] = value; });
}

// No simulated operator has these kinds. They succeed so that the error names the operator.
aclError aclopSetAttrListString() { return ACL_SUCCESS; }
aclError aclopSetAttrListListInt() { return ACL_SUCCESS; }

aclError aclopCompileAndExecute(const char* type, int input_count, aclTensorDesc** inputs,
                                aclDataBuffer** input_buffers, int output_count,
                                aclTensorDesc** outputs, aclDataBuffer** output_buffers,
                                const aclopAttr* attributes, int, int, const char*,
                                aclrtStream stream) {
  return Api([&] {
    if (!Registered().count(type)) throw MissingOperator(UsersName(type));
    Submit(stream, type,
           [name = std::string(type), in = Bound(input_count, inputs, input_buffers),
            out = Bound(output_count, outputs, output_buffers),
            values = attributes ? *attributes : aclopAttr{}](const Accessor& accessor) {
             InOperator(name, [&] { Registered().at(name)({accessor, in, out, values}); });
           });
  });
}

// MindSpore offers its allocator for the operators' workspaces, which these operators do not have.
// It ignores failures here, but would show their messages in place of a later error's.
void* aclrtAllocatorCreateDesc() { return &Registered(); }
aclError aclrtAllocatorDestroyDesc() { return ACL_SUCCESS; }
aclError aclrtAllocatorRegister() { return ACL_SUCCESS; }
aclError aclrtAllocatorUnregister() { return ACL_SUCCESS; }
aclError aclrtAllocatorSetObjToDesc() { return ACL_SUCCESS; }
aclError aclrtAllocatorSetAllocFuncToDesc() { return ACL_SUCCESS; }
aclError aclrtAllocatorSetFreeFuncToDesc() { return ACL_SUCCESS; }
aclError aclrtAllocatorSetAllocAdviseFuncToDesc() { return ACL_SUCCESS; }
aclError aclrtAllocatorSetGetAddrFromBlockFuncToDesc() { return ACL_SUCCESS; }

// This version also infers the outputs' shapes. No simulated operator's shapes depend on its data.
decltype(aclopCompileAndExecute) aclopCompileAndExecuteV2
    __attribute__((alias("aclopCompileAndExecute")));

}  // extern "C"
}  // namespace jumar::sim
