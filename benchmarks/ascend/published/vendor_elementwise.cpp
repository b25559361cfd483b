// These stand for the vendor's Add and Cast. Those are generated and have no public source, so the
// replicas are the plainest kernels that do the job on as many cores.
#include "replica.h"

namespace {

int64_t BytesOf(const std::string& dtype) {
  return dtype == "bool" ? 1 : dtype == "int64" ? 8 : dtype.find("16") == std::string::npos ? 4 : 2;
}

// The formula gets the inputs, the output, two scratch tiles and the number of elements.
template <class Formula>
Replica Elementwise(const Configuration& c, int inputs, int64_t out_bytes, Formula formula) {
  const int64_t in_bytes = BytesOf(c.dtype);
  const auto kernel = [=] {
    constexpr int64_t kUnit = 64, kBufferBytes = 16 << 10;
    const int64_t length = kBufferBytes / std::max<int64_t>({in_bytes, out_bytes, 2});
    const Range units = EvenShare(CeilDiv(c.rows * c.columns, kUnit));
    const int64_t first = units.begin * kUnit,
                  total = std::min(units.end * kUnit, c.rows * c.columns) - first;
    const auto count = [&](int64_t tile) { return std::min(length, total - tile * length); };
    const auto buffer = [](int index) {
      return At<uint8_t>(index * (kBufferBytes + 256), 2 * kBufferBytes);
    };
    Pipeline(
        CeilDiv(total, length), 2,
        [&](int64_t tile, int32_t id) {
          for (int k = 0; k < inputs; ++k) {
            Load(buffer(2 * id + k), k, (first + tile * length) * in_bytes, count(tile) * in_bytes);
          }
        },
        [&](int64_t tile, int32_t id) {
          formula(buffer(2 * id), buffer(2 * id + 1), buffer(4 + id), buffer(6), buffer(9),
                  count(tile));
        },
        [&](int64_t tile, int32_t id) {
          Store(2, (first + tile * length) * out_bytes, buffer(4 + id), count(tile) * out_bytes);
        });
  };
  return WithArguments(c.blocks, inputs + 1, 32, kernel);
}

using Bytes = LocalTensor<uint8_t>;

Floats AsFloats(const Bytes& bytes) { return bytes.ReinterpretCast<float>(); }

}  // namespace

// The variant is the number of inputs. The vector unit has no bfloat16 arithmetic.
FAMILY(vendor_add) {
  const auto formula = [c](Bytes x, Bytes y, Bytes z, Bytes a, Bytes b, int64_t n) {
    if (c.dtype != "bfloat16") return Add(AsFloats(z), AsFloats(x), AsFloats(y), n);
    Cast(AsFloats(a), x.ReinterpretCast<bfloat16_t>(), RoundMode::CAST_NONE, n);
    if (c.variant == 2) Cast(AsFloats(b), y.ReinterpretCast<bfloat16_t>(), RoundMode::CAST_NONE, n);
    Add(AsFloats(a), AsFloats(a), AsFloats(b), n);
    Cast(z.ReinterpretCast<bfloat16_t>(), AsFloats(a), RoundMode::CAST_RINT, n);
  };
  return Elementwise(c, c.variant, BytesOf(c.dtype), formula);
}

// The variant is the size of a result. Any conversion stands as one instruction of the same length.
FAMILY(vendor_cast) {
  const int64_t widest = std::max(BytesOf(c.dtype), c.variant);
  return Elementwise(c, 1, c.variant, [=](Bytes x, Bytes, Bytes z, Bytes, Bytes, int64_t n) {
    Cast(AsFloats(z), AsFloats(x), RoundMode::CAST_RINT, CeilDiv(n * widest, 4));
  });
}
