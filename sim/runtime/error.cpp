#include "error.h"

#include <utility>

#include "acl/acl.h"

namespace jumar::sim {
namespace {

thread_local std::string recent, handed_out;

}  // namespace

void SetRecentMessage(const std::string& message) { recent = "jumar sim: " + message; }

extern "C" const char* aclGetRecentErrMsg() {
  handed_out = std::exchange(recent, {});
  return handed_out.c_str();
}

// What a function that a framework links to, and that we do not simulate, returns.
extern "C" aclError jumar_sim_unsupported(const char* name) {
  return Api([&] { throw Error(kNotSupported, name, " is not simulated"); });
}

}  // namespace jumar::sim
