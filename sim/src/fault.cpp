#include "fault.h"

#include "sim/simulator.h"

namespace jumar::sim {

std::ostream& operator<<(std::ostream& out, const Origin& origin) {
  return out << origin.name << " at " << origin.site.file << ':' << origin.site.line;
}

std::ostream& operator<<(std::ostream& out, Type type) {
  static const char* const kNames[] = {"float",    "half",    "bfloat16_t", "int8_t",
                                       "uint8_t",  "int16_t", "uint16_t",   "int32_t",
                                       "uint32_t", "int64_t", "uint64_t"};
  return out << kNames[static_cast<int>(type)];
}

std::ostream& operator<<(std::ostream& out, Pipe pipe) {
  static const char* const kNames[] = {"S", "V", "MTE2", "MTE3"};
  return out << kNames[static_cast<int>(pipe)];
}

std::ostream& operator<<(std::ostream& out, Event event) {
  return out << event.from << '_' << event.to;
}

void Fail(Check check, const Origin& origin, const std::string& problem, const std::string& cure) {
  static const char* const kNames[] = {"UB overflow",
                                       "misalignment",
                                       "out of range",
                                       "uninitialised read",
                                       "missing sync",
                                       "queue misuse",
                                       "event misuse",
                                       "deadlock",
                                       "leak",
                                       "race",
                                       "overlap",
                                       "illegal dtype",
                                       "illegal round mode",
                                       "illegal mask",
                                       "illegal repeat",
                                       "illegal stride",
                                       "illegal count"};
  throw Fault(Text(origin.site.file, ':', origin.site.line, ": core ", origin.core, ": ",
                   kNames[static_cast<int>(check)], ": ", origin.name, ' ', problem,
                   ". Cure: ", cure, '.'));
}

void RequireInRange(Check check, const Origin& origin, const char* what, int64_t value,
                    int64_t least, int64_t most, const char* cure) {
  if (value >= least && value <= most) return;
  Fail(check, origin, Text("has ", what, ' ', value, ", outside ", least, " to ", most), cure);
}

}  // namespace jumar::sim
