// Defines one of CANN's built-in aclnn operators by a function that computes it on the host:
//
//   JUMAR_ACLNN(Add, In x, In y, Scalar alpha, Out out) { out.Write(x + alpha * y); }
//
// The parameters are those of aclnnAddGetWorkspaceSize in CANN's header, in order, without the last
// two. The body runs as a task of the stream, so what it throws is a fault of the device.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "aclnn/generated.h"
#include "device_tensor.h"
#include "runtime/error.h"

namespace jumar::sim {

struct ScalarValue : Array {
  using Array::Array;
};

// This output's shape depends on the data. The caller gives it room for the largest result, and
// asks its handle for the shape after the launch.
struct ResizedTensor {
  void Write(const Array&) const;

  DeviceTensor room;
  aclTensor* handle;
};

// These are the kinds of parameter. Numbers, bools and enumerations are declared as CANN declares
// them.
using In = const Array&;          // This aclTensor's values are read.
using Out = const DeviceTensor&;  // This aclTensor is written.
using Ref = const DeviceTensor&;  // This aclTensor is updated, or is needed as it is stored.
using ResizedOut = const ResizedTensor&;
using OptionalIn = const std::optional<Array>&;
using OptionalOut = const std::optional<DeviceTensor>&;
using TensorList = const std::vector<DeviceTensor>&;
using Scalar = const ScalarValue&;
using OptionalScalar = const std::optional<ScalarValue>&;
using IntArray = const Sizes&;  // A null array is empty.
using BoolArray = const std::vector<bool>&;
using String = const std::string&;

// The second phase makes the parameters' values from this.
struct RunContext {
  DeviceTensor Tensor(size_t index) const { return {*tensors[index], &accessor}; }

  const Accessor& accessor;
  const aclOpExecutor::Tensors& tensors;
};

template <class Handle>
const Handle& Required(const Handle* handle) {
  if (!handle) throw Error(kOperatorNullPointer, "a required argument is null");
  return *handle;
}

// Copies a tensor into the executor, where its address may yet change, and returns its index.
size_t SaveTensor(aclOpExecutor&, const aclTensor*);

// A caller may destroy its arguments between the phases. So the first phase saves what it is
// `Passed`, and the second gets the parameter's value from that.
template <class Number>
struct Parameter {
  using Passed = Number;
  static Number Save(aclOpExecutor&, Number value) { return value; }
  static Number Get(const RunContext&, Number value) { return value; }
};

template <>
struct Parameter<Out> {
  using Passed = const aclTensor*;
  static size_t Save(aclOpExecutor& executor, Passed x) { return SaveTensor(executor, x); }
  static DeviceTensor Get(const RunContext& context, size_t index) { return context.Tensor(index); }
};

template <>
struct Parameter<In> : Parameter<Out> {
  static Array Get(const RunContext& context, size_t index) { return context.Tensor(index).Read(); }
};

template <>
struct Parameter<ResizedOut> {
  using Passed = aclTensor*;
  using Saved = std::pair<size_t, Passed>;
  static Saved Save(aclOpExecutor& executor, Passed x) { return {SaveTensor(executor, x), x}; }
  static ResizedTensor Get(const RunContext& context, Saved saved) {
    return {context.Tensor(saved.first), saved.second};
  }
};

template <>
struct Parameter<TensorList> {
  using Passed = const aclTensorList*;
  static std::vector<size_t> Save(aclOpExecutor& executor, Passed list) {
    std::vector<size_t> indices;
    for (const aclTensor* x : Required(list).tensors) indices.push_back(SaveTensor(executor, x));
    return indices;
  }
  static std::vector<DeviceTensor> Get(const RunContext& context,
                                       const std::vector<size_t>& indices) {
    std::vector<DeviceTensor> tensors;
    for (const size_t index : indices) tensors.push_back(context.Tensor(index));
    return tensors;
  }
};

inline ScalarValue ValueOf(const aclScalar* scalar) { return Required(scalar).value; }
inline Sizes ValueOf(const aclIntArray* array) { return array ? array->values : Sizes{}; }
inline std::vector<bool> ValueOf(const aclBoolArray* array) { return Required(array).values; }
inline std::string ValueOf(const char* text) { return text ? text : ""; }

template <class Value, class Handle>
struct CopiedParameter {
  using Passed = const Handle*;
  static Value Save(aclOpExecutor&, Passed handle) { return ValueOf(handle); }
  static const Value& Get(const RunContext&, const Value& value) { return value; }
};

// clang-format off
template <> struct Parameter<Scalar> : CopiedParameter<ScalarValue, aclScalar> {};
template <> struct Parameter<IntArray> : CopiedParameter<Sizes, aclIntArray> {};
template <> struct Parameter<BoolArray> : CopiedParameter<std::vector<bool>, aclBoolArray> {};
template <> struct Parameter<String> : CopiedParameter<std::string, char> {};
// clang-format on

template <class Value>
struct Parameter<const std::optional<Value>&> {
  using Present = Parameter<const Value&>;
  using Passed = typename Present::Passed;

  static auto Save(aclOpExecutor& executor, Passed handle) {
    return handle ? std::optional(Present::Save(executor, handle)) : std::nullopt;
  }
  template <class Saved>
  static std::optional<Value> Get(const RunContext& context, const Saved& saved) {
    return saved ? std::optional<Value>(Present::Get(context, *saved)) : std::nullopt;
  }
};

using BuiltinRun = std::function<void(const RunContext&)>;

// Makes an executor. `save` stores the arguments in it, and returns the work to run.
aclnnStatus PlanBuiltin(const char* name, const std::function<BuiltinRun(aclOpExecutor&)>& save,
                        uint64_t* workspace_bytes, aclOpExecutor**);

template <class Body>
struct FirstPhase;

template <class... Kinds>
struct FirstPhase<void(Kinds...)> {
  // Operators with the same kinds of parameter share this code, which keeps the build short.
  static aclnnStatus Plan(const char* name, void (*body)(Kinds...),
                          typename Parameter<Kinds>::Passed... passed, uint64_t* workspace_bytes,
                          aclOpExecutor** executor) {
    const auto save = [&](aclOpExecutor& new_executor) {
      return Bind(body, Parameter<Kinds>::Save(new_executor, passed)...);
    };
    return PlanBuiltin(name, save, workspace_bytes, executor);
  }

  template <class... Saved>
  static BuiltinRun Bind(void (*body)(Kinds...), Saved... saved) {
    return [=](const RunContext& context) { body(Parameter<Kinds>::Get(context, saved)...); };
  }

  template <const char* kName, void (*kBody)(Kinds...)>
  static aclnnStatus Entry(typename Parameter<Kinds>::Passed... passed, uint64_t* workspace_bytes,
                           aclOpExecutor** executor) {
    return Plan(kName, kBody, passed..., workspace_bytes, executor);
  }
};

}  // namespace jumar::sim

// A template cannot have a C name, so the first phase is an indirect function that resolves to one.
#define JUMAR_ACLNN(name, ...)                                                                 \
  static void Aclnn##name(__VA_ARGS__);                                                        \
  static constexpr char kAclnn##name[] = "aclnn" #name;                                        \
  extern "C" auto jumar_sim_resolve_##name() -> void (*)() {                                   \
    return reinterpret_cast<void (*)()>(                                                       \
        &FirstPhase<decltype(Aclnn##name)>::Entry<kAclnn##name, Aclnn##name>);                 \
  }                                                                                            \
  extern "C" void aclnn##name##GetWorkspaceSize()                                              \
      __attribute__((ifunc("jumar_sim_resolve_" #name)));                                      \
  extern "C" aclnnStatus aclnn##name(void* workspace, uint64_t bytes, aclOpExecutor* executor, \
                                     aclrtStream stream) {                                     \
    return RunExecutor(workspace, bytes, executor, stream);                                    \
  }                                                                                            \
  static void Aclnn##name(__VA_ARGS__)
