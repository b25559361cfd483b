#include "error.h"

#include <cstdio>
#include <utility>

#include "acl/acl.h"

namespace jumar::sim {
namespace {

thread_local std::string recent, handed_out;

}  // namespace

Error MissingOperator(const std::string& name) {
  return Error(kNotSupported, "the built-in operator ", name, " is not simulated");
}

void InOperator(const std::string& name, const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    throw Error(error.status, name, ": ", error.what());
  } catch (const std::exception& error) {
    throw Error(kOperatorInvalid, name, ": ", error.what());
  }
}

void SetRecentMessage(const std::string& message) { recent = "jumar sim: " + message; }

void PrintRecentMessage() { std::fprintf(stderr, "%s\n", recent.c_str()); }

extern "C" const char* aclGetRecentErrMsg() {
  handed_out = std::exchange(recent, {});
  return handed_out.c_str();
}

// The stub of a function that a framework links to, and that is not simulated, returns this.
extern "C" aclError jumar_sim_unsupported(const char* name) {
  return Api([&] { throw Error(kNotSupported, name, " is not simulated"); });
}

// The stubs of both phases of a missing aclnn operator return this.
extern "C" aclError jumar_sim_missing_operator(const char* name) {
  return Api([&] { throw MissingOperator(name); });
}

}  // namespace jumar::sim
