// The bridge: a libcust_opapi.so that ships in the wheel, and forwards to the one that CANN builds.
//
// MindSpore opens its operator libraries once, at its first operator, which may be long before ours
// is built. It also wants a callback for each operator, and would run g++ in the user's working
// directory to make one.
#include <dlfcn.h>

#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

namespace {

using Tensor = const struct aclTensor*;
using Executor = struct aclOpExecutor*;

constexpr int kNotConnected = 561000;  // ACLNN_ERR_INNER

void* library = nullptr;
void (*log_launch)(const char* op, const char* backend, const char* variant, bool simulated);
bool simulated = false;

template <class... Arguments>
int Forward(void*& function, const char* name, Arguments... arguments) {
  if (!function && library) function = dlsym(library, name);
  return function ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : kNotConnected;
}

// MindSpore passes a pointer as it is, and a number by its address.
template <class T>
T Unpack(void* argument) {
  if constexpr (std::is_pointer_v<T>) {
    return static_cast<T>(argument);
  } else {
    return *static_cast<T*>(argument);
  }
}

template <class... Parameters>
struct Caller {
  template <size_t... kIndex>
  static int With(int (*function)(Parameters...), const std::vector<void*>& arguments,
                  std::index_sequence<kIndex...>) {
    return function(Unpack<Parameters>(arguments.at(kIndex))...);
  }
};

template <class... Parameters>
int CallWith(int (*function)(Parameters...), std::vector<void*> arguments,
             const std::vector<void*>& outputs, uint64_t* bytes, Executor* executor) {
  arguments.insert(arguments.end(), outputs.begin(), outputs.end());
  arguments.insert(arguments.end(), {bytes, executor});
  return Caller<Parameters...>::With(function, arguments, std::index_sequence_for<Parameters...>());
}

}  // namespace

#define JUMAR_EXPORT extern "C" __attribute__((visibility("default")))
#define JUMAR_UNPACK(...) __VA_ARGS__

// Returns null, or why the library did not load.
JUMAR_EXPORT const char* JumarConnect(const char* path, decltype(log_launch) log,
                                      bool is_simulated) {
  log_launch = log;
  simulated = is_simulated;
  library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  return library ? nullptr : dlerror();
}

// The callback's name differs from the first phase's in one capital.
#define JUMAR_FORWARD(Type, op, parameters, arguments)                                             \
  JUMAR_EXPORT int aclnnJumar##Type##GetWorkspaceSize(JUMAR_UNPACK parameters, uint64_t* bytes,    \
                                                      Executor* executor) {                        \
    static thread_local void* function;                                                            \
    return Forward(function, __func__, JUMAR_UNPACK arguments, bytes, executor);                   \
  }                                                                                                \
  JUMAR_EXPORT int aclnnJumar##Type(void* workspace, uint64_t bytes, Executor executor,            \
                                    void* stream) {                                                \
    static thread_local void* function;                                                            \
    const int status = Forward(function, __func__, workspace, bytes, executor, stream);            \
    if (status == 0) log_launch(op, "ascend", __func__, simulated);                                \
    return status;                                                                                 \
  }                                                                                                \
  JUMAR_EXPORT int aclnnJumar##Type##GetWorkSpaceSize(void*, std::vector<void*> inputs,            \
                                                      std::vector<void*> outputs, uint64_t* bytes, \
                                                      Executor* executor) {                        \
    return CallWith(aclnnJumar##Type##GetWorkspaceSize, std::move(inputs), outputs, bytes,         \
                    executor);                                                                     \
  }

// As CANN generates them from op_host/aclnn: inputs, attributes, outputs.
// clang-format off
JUMAR_FORWARD(LayerNorm, "layer_norm",
    (Tensor x, Tensor w, Tensor b, Tensor partials, int64_t axes, double eps, Tensor y, Tensor stats),
    (x, w, b, partials, axes, eps, y, stats))
JUMAR_FORWARD(LayerNormGelu, "layer_norm_gelu",
    (Tensor x, Tensor w, Tensor b, Tensor partials, int64_t axes, double eps, int64_t approximate,
     Tensor y, Tensor stats),
    (x, w, b, partials, axes, eps, approximate, y, stats))
JUMAR_FORWARD(LayerNormPartial, "layer_norm_partial",
    (Tensor x, int64_t axes, Tensor partials),
    (x, axes, partials))
JUMAR_FORWARD(LayerNormBackward, "layer_norm_backward",
    (Tensor dy, Tensor x, Tensor w, Tensor b, Tensor stats, Tensor partials, int64_t axes,
     int64_t parts, Tensor dx, Tensor dw, Tensor db),
    (dy, x, w, b, stats, partials, axes, parts, dx, dw, db))
JUMAR_FORWARD(LayerNormGeluBackward, "layer_norm_gelu_backward",
    (Tensor dy, Tensor x, Tensor w, Tensor b, Tensor stats, Tensor partials, int64_t axes,
     int64_t approximate, int64_t parts, Tensor dx, Tensor dw, Tensor db),
    (dy, x, w, b, stats, partials, axes, approximate, parts, dx, dw, db))
JUMAR_FORWARD(LayerNormBackwardPartial, "layer_norm_backward_partial",
    (Tensor dy, Tensor x, Tensor w, Tensor b, Tensor stats, int64_t axes, int64_t parts,
     Tensor partials),
    (dy, x, w, b, stats, axes, parts, partials))
JUMAR_FORWARD(LayerNormGeluBackwardPartial, "layer_norm_gelu_backward_partial",
    (Tensor dy, Tensor x, Tensor w, Tensor b, Tensor stats, int64_t axes, int64_t approximate,
     int64_t parts, Tensor partials),
    (dy, x, w, b, stats, axes, approximate, parts, partials))
JUMAR_FORWARD(ReduceSum, "reduce_sum",
    (Tensor x, int64_t first, int64_t last, bool keepdim, int64_t dtype, Tensor y),
    (x, first, last, keepdim, dtype, y))
JUMAR_FORWARD(ReduceSumPartial, "reduce_sum_partial",
    (Tensor x, int64_t first, int64_t last, bool keepdim, int64_t parts, Tensor partials),
    (x, first, last, keepdim, parts, partials))
// clang-format on
