// The bridge is a libcust_opapi.so in the wheel, which forwards to the one that CANN builds.
//
// MindSpore opens its operator libraries once, at its first operator, which may be long before ours
// is built. It also wants a callback for each operator, and would run g++ in the user's working
// directory to make one.
#include <dlfcn.h>

#include <deque>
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

// A graph from a MindIR file reaches the bridge before Python has connected anything. This function
// of Python's then connects the user's operator that has this identity, or for 0 our operators.
void (*connect_late)(int64_t identity) = nullptr;

bool HasLibrary() {
  if (!library && connect_late) connect_late(0);
  return library;
}

// A user's operator has its callback in its own library.
struct Custom {
  int64_t identity;  // It is a digest of the declaration, and so is the same in every process.
  size_t inputs;
  size_t integers;
  Operator op;
  void* callback;
};

std::mutex customs_mutex;
auto& customs = *new std::deque<Custom>;

const Custom* FindCustom(int64_t identity) {
  const std::lock_guard lock(customs_mutex);
  for (const Custom& custom : customs) {
    if (custom.identity == identity) return &custom;
  }
  return nullptr;
}

const Custom* CustomAt(size_t place) {
  const std::lock_guard lock(customs_mutex);
  return place < customs.size() ? &customs[place] : nullptr;
}

int Plan(const Custom* custom, const std::vector<void*>& inputs, const std::vector<void*>& outputs,
         uint64_t* bytes, Executor* executor) {
  if (!custom) return kNotConnected;
  void* const unused = nullptr;
  const int status = Forward(custom->callback, unused, inputs, outputs, bytes, executor);
  return NoteOwner(status, custom->op, executor);
}

}  // namespace

#define JUMAR_EXPORT extern "C" __attribute__((visibility("default")))
#define JUMAR_UNPACK(...) __VA_ARGS__

JUMAR_EXPORT void JumarLogTo(decltype(log_launch) log, bool is_simulated) {
  log_launch = log;
  simulated = is_simulated;
}

JUMAR_EXPORT void JumarConnectLateWith(decltype(connect_late) connect) { connect_late = connect; }

// These two return null, or why the library did not load.
JUMAR_EXPORT const char* JumarConnect(const char* path) {
  library = Load(path);
  return library ? nullptr : dlerror();
}

JUMAR_EXPORT const char* JumarConnectCustom(const char* path, int64_t identity, int inputs,
                                            int integers, const char* name, const char* symbol) {
  void* loaded = Load(path);
  if (!loaded) return dlerror();
  const Operator op = Find(loaded, name, symbol);
  void* callback = op.run ? dlsym(loaded, (op.symbol + "GetWorkSpaceSize").c_str()) : nullptr;
  if (!callback) return dlerror();
  const std::lock_guard lock(customs_mutex);
  customs.push_back(
      {identity, static_cast<size_t>(inputs), static_cast<size_t>(integers), op, callback});
  return nullptr;
}

#define JUMAR_SECOND_PHASE(symbol)                                                            \
  JUMAR_EXPORT int symbol(void* workspace, uint64_t bytes, Executor executor, void* stream) { \
    return Run(workspace, bytes, executor, stream);                                           \
  }

// The bridge must have an operator's symbols when MindSpore opens it, so these serve all of the
// users' operators. The last argument is the identity.
JUMAR_SECOND_PHASE(aclnnJumarOwn)
JUMAR_EXPORT int aclnnJumarOwnGetWorkspaceSize() { return kNotConnected; }
JUMAR_EXPORT int aclnnJumarOwnGetWorkSpaceSize(void*, std::vector<void*> inputs,
                                               std::vector<void*> outputs, uint64_t* bytes,
                                               Executor* executor) {
  auto* const identity = static_cast<int64_t*>(inputs.back());
  inputs.pop_back();
  if (!FindCustom(*identity) && connect_late) connect_late(*identity);
  const Custom* custom = FindCustom(*identity);
  // Only the last integer's address is sure to be valid: see callback.h.
  for (size_t k = 0; custom && k < custom->integers; ++k) {
    inputs.at(custom->inputs + k) = identity - custom->integers + k;
  }
  return Plan(custom, inputs, outputs, bytes, executor);
}

// The graphs of Jumar 0.1 name a user's operator by its place in the order of first use.
#define JUMAR_PLACE(octal)                                                                         \
  JUMAR_SECOND_PHASE(aclnnJumarPlace##octal)                                                       \
  JUMAR_EXPORT int aclnnJumarPlace##octal##GetWorkspaceSize() { return kNotConnected; }            \
  JUMAR_EXPORT int aclnnJumarPlace##octal##GetWorkSpaceSize(void*, std::vector<void*> inputs,      \
                                                            std::vector<void*> outputs,            \
                                                            uint64_t* bytes, Executor* executor) { \
    return Plan(CustomAt(0##octal), inputs, outputs, bytes, executor);                             \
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
    if (!HasLibrary()) return kNotConnected;                                                       \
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
