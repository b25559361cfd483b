// Draws random numbers and dropout masks. They repeat for a seed, but are not those that a device
// would draw.
#include <atomic>
#include <cmath>
#include <random>

#include "aclnn.h"
#include "aclop.h"

namespace jumar::sim {
namespace {

std::mt19937 Generator(int64_t seed, int64_t offset) {
  std::seed_seq words{seed, seed >> 32, offset, offset >> 32};
  return std::mt19937(words);
}

// Draws from [0, 1) in float32's steps, so that no value rounds up to 1.
Array Uniform(const Sizes& shape, std::mt19937& generator) {
  Array result(shape, 0);
  for (double& value : result.values) value = (generator() >> 8) * 0x1p-24;
  return result;
}

// A mask has one bit for each element, which is set where the element is kept.
void DrawMask(const DeviceTensor& mask, double keep, int64_t seed, int64_t offset) {
  std::mt19937 generator = Generator(seed, offset);
  Array bytes(mask.shape, 0);
  for (double& byte : bytes.values) {
    for (int bit = 0; bit < 8; ++bit) byte += (generator() * 0x1p-32 < keep) << bit;
  }
  mask.Write(bytes);
}

Array Masked(Array x, const Array& mask, double keep) {
  for (int64_t k = 0; k < x.Elements(); ++k) {
    const bool is_kept = static_cast<int>(mask.values.at(k / 8)) >> k % 8 & 1;
    x.values[k] = is_kept ? x.values[k] / keep : 0;
  }
  return x;
}

}  // namespace

JUMAR_ACLNN(InplaceUniform, Out x, double low, double high, uint64_t seed, uint64_t offset) {
  std::mt19937 generator = Generator(seed, offset);
  x.Write(low + (high - low) * Uniform(x.shape, generator));
}

// This is the Box-Muller transform, which gives the same numbers with any standard library.
JUMAR_ACLNN(InplaceNormal, Out x, float mean, float deviation, int64_t seed, int64_t offset) {
  std::mt19937 generator = Generator(seed, offset);
  const Array radius = Sqrt(-2 * Log(1 - Uniform(x.shape, generator)));
  x.Write(mean + deviation * radius * Map(2 * M_PI * Uniform(x.shape, generator), std::cos));
}

JUMAR_ACLNN(DropoutGenMaskV2, IntArray, double p, int64_t seed, int64_t offset, aclDataType,
            Out mask) {
  DrawMask(mask, 1 - p, seed, offset);
}

JUMAR_ACLNN(DropoutDoMask, In x, In mask, double p, Out out) { out.Write(Masked(x, mask, 1 - p)); }

// The inputs are (shape, probability of keeping). This operator has no offset, and draws anew at
// each call.
JUMAR_ACLOP(DropOutGenMask) {
  static std::atomic<int64_t> calls;
  const auto seed =
      static_cast<int64_t>(op.Number("seed")) ^ static_cast<int64_t>(op.Number("seed2")) << 31;
  DrawMask(op.Output(0), op.In(1).Item(), seed, calls++);
}

// The inputs are (x, mask, probability of keeping).
JUMAR_ACLOP(DropOutDoMask) { op.Output(0).Write(Masked(op.In(0), op.In(1), op.In(2).Item())); }

}  // namespace jumar::sim
