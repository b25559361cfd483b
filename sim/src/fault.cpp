#include "fault.h"

#include <algorithm>
#include <cstring>

// Every fault passes through this function, so that a debugger can stop at it.
extern "C" __attribute__((noinline)) void jumar_sim_fault(const char* message) {
  asm volatile("" : : "r"(message) : "memory");
}

namespace jumar::sim {
namespace {

Fault FaultAt(const char* check, const Origin& origin, const std::string& problem,
              const std::string& cure) {
  return Fault(Text(origin.site.file, ':', origin.site.line, ": core ", origin.core, ": ", check,
                    ": ", origin.name, ' ', problem, ". Cure: ", cure, '.'),
               check, origin.site, origin.core);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Origin& origin) {
  return out << origin.name << " at " << origin.site.file << ':' << origin.site.line;
}

std::ostream& operator<<(std::ostream& out, Type type) {
  static const char* const kNames[] = {"float",    "half",    "bfloat16_t", "int8_t",
                                       "uint8_t",  "int16_t", "uint16_t",   "int32_t",
                                       "uint32_t", "int64_t", "uint64_t",   "int4b_t"};
  return out << kNames[static_cast<int>(type)];
}

std::ostream& operator<<(std::ostream& out, Pipe pipe) {
  static const char* const kNames[] = {"S", "V", "MTE2", "MTE3"};
  return out << kNames[static_cast<int>(pipe)];
}

std::ostream& operator<<(std::ostream& out, Event event) {
  return out << event.from << '_' << event.to;
}

void Fail(const char* check, const Origin& origin, const std::string& problem,
          const std::string& cure) {
  const Fault fault = FaultAt(check, origin, problem, cure);
  jumar_sim_fault(fault.what());
  throw fault;
}

void FaultLog::Report(const char* check, const Origin& origin, const std::string& problem,
                      const std::string& cure) {
  Report(FaultAt(check, origin, problem, cure));
}

void FaultLog::Report(const Fault& fault) {
  const auto repeats = [&](const Fault& known) {
    return fault.site.line != 0 && known.site.line == fault.site.line &&
           std::strcmp(known.check, fault.check) == 0 &&
           std::strcmp(known.site.file, fault.site.file) == 0;
  };
  if (list_ && std::any_of(list_->begin(), list_->end(), repeats)) return;
  jumar_sim_fault(fault.what());
  if (!list_) throw fault;
  list_->push_back(fault);
}

}  // namespace jumar::sim
