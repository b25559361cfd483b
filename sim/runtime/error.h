// The runtime's C functions fail with a status, and a message for aclGetRecentErrMsg.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "acl/acl_base.h"
#include "src/fault.h"

namespace jumar::sim {

// These have CANN's numbers.
enum Status : aclError {
  kRepeatedInitialisation = 100002,
  kInvalidParameter = 107000,
  kInvalidDevice = 107001,
  kNoContext = 107002,
  kStreamOfAnotherContext = 107003,
  kStreamIsCapturing = 107027,
  kStreamIsNotCapturing = 107029,
  kOperatorNullPointer = 161001,
  kOperatorInvalid = 161002,
  kNotSupported = 207000,
  kOutOfMemory = 207001,
  kVectorCoreException = 507035,
  kTilingFailed = 561002,
};

struct Error : std::runtime_error {
  template <class... Parts>
  Error(Status status, const Parts&... parts) : runtime_error(Text(parts...)), status(status) {}

  Status status;
};

// Returns the error for one of CANN's built-in operators that the simulation lacks.
Error MissingOperator(const std::string& name);

// Runs `body`, and puts the operator's name before the message of whatever it throws.
void InOperator(const std::string& name, const std::function<void()>& body);

void SetRecentMessage(const std::string&);
void PrintRecentMessage();

// Runs the body of a C function, and turns what it throws into a status and a message.
template <class Body>
aclError Api(Body body) {
  try {
    body();
    return ACL_SUCCESS;
  } catch (const Error& error) {
    SetRecentMessage(error.what());
    return error.status;
  } catch (const std::exception& error) {
    SetRecentMessage(error.what());
    return kInvalidParameter;
  }
}

// This is for a call whose failure is a mistake in the program, which may well ignore the status.
template <class Body>
aclError PrintingApi(Body body) {
  const aclError status = Api(body);
  if (status != ACL_SUCCESS) PrintRecentMessage();
  return status;
}

template <class Handle>
aclError Destroy(Handle* handle) {
  delete handle;
  return ACL_SUCCESS;
}

}  // namespace jumar::sim
