// Declares the checks that stop a kernel, and builds their messages.
#pragma once

#include <cstdint>
#include <sstream>
#include <string>

#include "sim/simulator.h"

namespace jumar::sim {

// A fault's message names the check that failed.
struct Check {
  static constexpr const char* kUbOverflow = "UB overflow";
  static constexpr const char* kMisalignment = "misalignment";
  static constexpr const char* kOutOfRange = "out of range";
  static constexpr const char* kUninitialised = "uninitialised read";
  static constexpr const char* kMissingSync = "missing sync";
  static constexpr const char* kQueueMisuse = "queue misuse";
  static constexpr const char* kEventMisuse = "event misuse";
  static constexpr const char* kDeadlock = "deadlock";
  static constexpr const char* kLeak = "leak";
  static constexpr const char* kRace = "race";
  static constexpr const char* kOverlap = "overlap";
  static constexpr const char* kIllegalDtype = "illegal dtype";
  static constexpr const char* kIllegalRoundMode = "illegal round mode";
  static constexpr const char* kIllegalMask = "illegal mask";
  static constexpr const char* kIllegalRepeat = "illegal repeat";
  static constexpr const char* kIllegalStride = "illegal stride";
  static constexpr const char* kIllegalCount = "illegal count";
  static constexpr const char* kStaleCache = "stale cache";
  static constexpr const char* kIrreproducible = "irreproducible";
  static constexpr const char* kUnsupported = "unsupported";
  static constexpr const char* kAssertion = "assertion";
};

// This identifies one API call of a kernel, on one core.
struct Origin {
  const char* name;
  Site site;
  int64_t core;
};

std::ostream& operator<<(std::ostream&, const Origin&);
std::ostream& operator<<(std::ostream&, Type);
std::ostream& operator<<(std::ostream&, Pipe);
std::ostream& operator<<(std::ostream&, Event);

template <class... Parts>
__attribute__((noinline, cold)) std::string Text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

// `problem` continues a sentence that starts with the call's name.
[[noreturn]] void Fail(const char* check, const Origin&, const std::string& problem,
                       const std::string& cure);

inline void RequireInRange(const char* check, const Origin& origin, const char* what, int64_t value,
                           int64_t least, int64_t most, const char* cure) {
  if (value >= least && value <= most) return;
  Fail(check, origin, Text("has ", what, ' ', value, ", outside ", least, " to ", most), cure);
}

// A FaultLog takes the faults that a kernel can run on from. Without a list, it throws them.
class FaultLog {
 public:
  explicit FaultLog(std::vector<Fault>* list) : list_(list) {}

  void Report(const char* check, const Origin&, const std::string& problem,
              const std::string& cure);
  // Keeps one fault of a check for each line of the kernel, since a loop would repeat it.
  void Report(const Fault&);

 private:
  std::vector<Fault>* list_;
};

constexpr int64_t kBlockBytes = 32;
constexpr int64_t kRepeatBytes = 256;

// Two elements of kInt4 share a byte, which is the least that can be addressed.
constexpr int64_t SizeOf(Type type) {
  constexpr int64_t kSizes[] = {4, 2, 2, 1, 1, 2, 2, 4, 4, 8, 8, 1};
  return kSizes[static_cast<int>(type)];
}

constexpr int64_t BytesOf(Type type, int64_t elements) {
  return type == Type::kInt4 ? (elements + 1) / 2 : elements * SizeOf(type);
}

// Garbage is made of this byte, which gives NaN in every floating-point type.
constexpr uint8_t kGarbage = 0xff;

constexpr int64_t BlocksOf(int64_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes; }

}  // namespace jumar::sim
