// The bridge is a libcust_opapi.so in the wheel, which forwards to the one that CANN builds.
//
// MindSpore opens its operator libraries once, at its first operator, which may be long before ours
// is built. It also wants a callback for each operator, and would run g++ in the user's working
// directory to make one.
#include <dlfcn.h>

#include <mutex>
#include <string>
#include <unordered_map>

#include "framework/mindspore/ascend/callback.h"

namespace {

using Tensor = const struct aclTensor*;
using Executor = struct aclOpExecutor*;

constexpr int kNotConnected = 561000;  // This is ACLNN_ERR_INNER.

void* library = nullptr;
void (*log_launch)(const char* op, const char* backend, const char* variant, bool simulated);
bool simulated = false;

// `name` goes in the launch log, and `run` is the second phase of the aclnn call.
struct Operator {
  std::string name;
  std::string symbol;
  int (*run)(void* workspace, uint64_t bytes, Executor, void* stream);
};

// MindSpore 2.7 gives every executor to the second phase of whichever operator ran first. So the
// first phase notes whose executor it has made.
std::mutex owners_mutex;
std::unordered_map<Executor, const Operator*> owners;

int NoteOwner(int status, const Operator& op, const Executor* executor) {
  const std::lock_guard lock(owners_mutex);
  if (status == 0) owners[*executor] = &op;
  return status;
}

int Run(void* workspace, uint64_t bytes, Executor executor, void* stream) {
  std::unique_lock lock(owners_mutex);
  const auto owner = owners.find(executor);
  if (owner == owners.end() || !owner->second->run) return kNotConnected;
  const Operator& op = *owner->second;
  lock.unlock();
  const int status = op.run(workspace, bytes, executor, stream);
  if (status == 0) log_launch(op.name.c_str(), "ascend", op.symbol.c_str(), simulated);
  return status;
}

Operator Find(void* in, const char* name, const char* symbol) {
  return {name, symbol, reinterpret_cast<decltype(Operator::run)>(dlsym(in, symbol))};
}

template <class... Arguments>
int Forward(void* function, Arguments... arguments) {
  return function ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : kNotConnected;
}

// CANN collects tiling functions in aclInit. Those of a library that is loaded later must be handed
// over, as its own LoadTilingLibrary does, before the library's first call.
void* Load(const char* path) {
  void* loaded = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (void* save = loaded ? dlsym(loaded, "TbeLoadSoAndSaveToRegistry") : nullptr) {
    reinterpret_cast<void (*)(const char*)>(save)(path);
  }
  return loaded;
}

// The bridge must have an operator's symbols when MindSpore opens it, so each custom operator takes
// one of these reserved places. Its callback is in the custom operator's library.
struct Place {
  Operator op;
  void* callback;
} places[64];

}  // namespace

#define JUMAR_EXPORT extern "C" __attribute__((visibility("default")))
#define JUMAR_UNPACK(...) __VA_ARGS__

JUMAR_EXPORT void JumarLogTo(decltype(log_launch) log, bool is_simulated) {
  log_launch = log;
  simulated = is_simulated;
}

// These two return null, or why the library did not load.
JUMAR_EXPORT const char* JumarConnect(const char* path) {
  library = Load(path);
  return library ? nullptr : dlerror();
}

JUMAR_EXPORT const char* JumarConnectCustom(const char* path, int place, const char* op,
                                            const char* symbol) {
  void* custom = Load(path);
  if (!custom) return dlerror();
  Place& taken = places[place];
  taken.op = Find(custom, op, symbol);
  if (taken.op.run) taken.callback = dlsym(custom, (taken.op.symbol + "GetWorkSpaceSize").c_str());
  return taken.callback ? nullptr : dlerror();
}

#define JUMAR_SECOND_PHASE(symbol)                                                            \
  JUMAR_EXPORT int symbol(void* workspace, uint64_t bytes, Executor executor, void* stream) { \
    return Run(workspace, bytes, executor, stream);                                           \
  }

#define JUMAR_PLACE(octal)                                                                        \
  JUMAR_SECOND_PHASE(aclnnJumarPlace##octal)                                                      \
  JUMAR_EXPORT int aclnnJumarPlace##octal##GetWorkspaceSize() { return kNotConnected; }           \
  JUMAR_EXPORT int aclnnJumarPlace##octal##GetWorkSpaceSize(                                      \
      void* unused, std::vector<void*> inputs, std::vector<void*> outputs, uint64_t* bytes,       \
      Executor* executor) {                                                                       \
    const Place& place = places[0##octal];                                                        \
    return NoteOwner(Forward(place.callback, unused, inputs, outputs, bytes, executor), place.op, \
                     executor);                                                                   \
  }

// clang-format off
#define JUMAR_PLACES(eights)                                                                       \
  JUMAR_PLACE(eights##0) JUMAR_PLACE(eights##1) JUMAR_PLACE(eights##2) JUMAR_PLACE(eights##3)      \
  JUMAR_PLACE(eights##4) JUMAR_PLACE(eights##5) JUMAR_PLACE(eights##6) JUMAR_PLACE(eights##7)

JUMAR_PLACES(0) JUMAR_PLACES(1) JUMAR_PLACES(2) JUMAR_PLACES(3)
JUMAR_PLACES(4) JUMAR_PLACES(5) JUMAR_PLACES(6) JUMAR_PLACES(7)
// clang-format on

// MindSpore's callback is GetWorkSpaceSize, with a capital S. aclnn's first phase has a small one.
#define JUMAR_FORWARD(Type, op, parameters, arguments)                                             \
  JUMAR_EXPORT int aclnnJumar##Type##GetWorkspaceSize(JUMAR_UNPACK parameters, uint64_t* bytes,    \
                                                      Executor* executor) {                        \
    if (!library) return kNotConnected;                                                            \
    static void* const function = dlsym(library, __func__);                                        \
    static const Operator owner = Find(library, op, "aclnnJumar" #Type);                           \
    return NoteOwner(Forward(function, JUMAR_UNPACK arguments, bytes, executor), owner, executor); \
  }                                                                                                \
  JUMAR_SECOND_PHASE(aclnnJumar##Type)                                                             \
  JUMAR_EXPORT int aclnnJumar##Type##GetWorkSpaceSize(void*, std::vector<void*> inputs,            \
                                                      std::vector<void*> outputs, uint64_t* bytes, \
                                                      Executor* executor) {                        \
    return jumar::CallWith(aclnnJumar##Type##GetWorkspaceSize, std::move(inputs), outputs, bytes,  \
                           executor);                                                              \
  }

#include "framework/mindspore/ascend/generated/operators.h"
