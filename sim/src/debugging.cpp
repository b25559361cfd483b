// Executes printf, DumpTensor, assert and Trap.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "core.h"
#include "elements.h"
#include "sim/ascendc/debug.h"

namespace jumar::sim {
namespace {

void Print(const Origin& origin, const char* position, Type type, const uint8_t* data,
           uint32_t label, int64_t elements, int64_t columns) {
  std::ostringstream text;
  text << "DumpTensor: desc=" << label << ", core=" << origin.core << ", data_type=" << type
       << ", position=" << position << ", dump_size=" << elements << "\n[";
  text.precision(type == Type::kFloat ? 9 : 5);
  for (int64_t k = 0; k < elements; ++k) {
    if (k > 0) text << (columns > 0 && k % columns == 0 ? "]\n[" : ", ");
    WithElementOf(type, [&](auto element) {
      std::memcpy(&element, data + k * sizeof element, sizeof element);
      if constexpr (std::is_integral_v<decltype(element)>) {
        text << +element;
      } else {
        text << static_cast<float>(element);
      }
    });
  }
  std::printf("%s]\n", text.str().c_str());
}

}  // namespace

std::string WithLongIntegers(const char* format) {
  std::string wide;
  while (*format) {
    wide += *format;
    if (*format++ != '%') continue;
    const size_t options = std::strspn(format, "-+ #.0123456789");
    wide.append(format, options);
    format += options + std::strspn(format + options, "hljzt");
    if (*format && std::strchr("diouxX", *format)) wide += "ll";
    if (*format) wide += *format++;
  }
  return wide;
}

// A device waits for every pipe before it dumps, which can hide a missing sync. This does not.
void Dump(const Local& tensor, uint32_t label, int64_t elements, int64_t columns, Site site) {
  Core& core = Core::Current();
  const Origin origin = core.At("DumpTensor", site);
  core.ub.CheckAddress(tensor, {tensor.address, BytesOf(tensor.type, elements)},
                       UnifiedBuffer::kRead, 1, origin);
  if (core.Dry()) return;
  Print(origin, "UB", tensor.type, core.ub.At(tensor.address), label, elements, columns);
}

void Dump(const Global& tensor, uint32_t label, int64_t elements, int64_t columns, Site site) {
  Core& core = Core::Current();
  if (core.Dry()) return;
  const Origin origin = core.At("DumpTensor", site);
  const uint8_t* data = core.memory.Peek(tensor, BytesOf(tensor.type, elements), origin);
  Print(origin, "GM", tensor.type, data, label, elements, columns);
}

void FailAssertion(const char* condition, const char* message, Site site) {
  std::string problem = condition ? Text("finds `", condition, "` false") : "stops the kernel";
  if (*message) problem += Text(": ", message);
  if (problem.back() == '\n') problem.pop_back();
  // The host code in a .asc file has the same macro.
  if (!Core::CurrentOrNull()) {
    std::fprintf(stderr, "%s:%d: assert %s.\n", site.file, site.line, problem.c_str());
    std::abort();
  }
  Fail(Check::kAssertion, Core::Current().At(condition ? "assert" : "Trap", site), problem,
       "correct the kernel, or the arguments that it was given");
}

}  // namespace jumar::sim
