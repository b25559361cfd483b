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

void Fail(const char* check, const Origin& origin, const std::string& problem,
          const std::string& cure) {
  throw Fault(Text(origin.site.file, ':', origin.site.line, ": core ", origin.core, ": ", check,
                   ": ", origin.name, ' ', problem, ". Cure: ", cure, '.'));
}

void RequireInRange(const char* check, const Origin& origin, const char* what, int64_t value,
                    int64_t least, int64_t most, const char* cure) {
  if (value >= least && value <= most) return;
  Fail(check, origin, Text("has ", what, ' ', value, ", outside ", least, " to ", most), cure);
}

}  // namespace jumar::sim
