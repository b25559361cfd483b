// The elementwise functions, and their driver.
#pragma once

#include "kernels/arguments.h"
#include "kernels/cpu/gelu.h"
#include "kernels/cpu/writer.h"

namespace jumar::cpu {
namespace {

// out = formula(x), or if kBackward that times dy. `cost` is in the units of WorkersFor.
template <class T, bool kBackward, class Formula>
const char* Elementwise(const MapProblem& p, const MapArgs& args, int cost, int threads,
                        Formula formula) {
  const Workers workers = WorkersFor(p.n * cost, threads);
  ParallelFor(workers, PartsOf(p.n, kBlock), [&](int64_t begin, int64_t end, int) {
    const Pointer<T> x = PointerTo<T>(args.x, p.dtype), dy = PointerTo<T>(args.dy, p.dtype);
    const Writer<T> out(args.out, p.out_dtype, 1, p.n, workers);
    out.Write(0, begin * kBlock, Smaller(end * kBlock, p.n),
              [&](int64_t i, auto piece) JUMAR_LAMBDA {
                Prefetch(x + (i + kBlock), piece);
                const auto value = formula(Load(x + i, piece));
                return kBackward ? value * Load(dy + i, piece) : value;
              });
  });
  return "elementwise";
}

template <bool kBackward>
const char* Gelu(const MapProblem& p, const MapArgs& args, int threads) {
  return WithStorage(p.dtype, [&](auto type) {
    using T = InAnyOrder<decltype(type)>;
    return WithGelu<kIsSixteenBit<T>>(p.activation, [&](auto gelu) {
      using Act = decltype(gelu);
      return Elementwise<T, kBackward>(p, args, 2 + Act::kCost, threads, [](auto x) JUMAR_LAMBDA {
        return kBackward ? Act::Slope(x) : Act::Value(x);
      });
    });
  });
}

}  // namespace
}  // namespace jumar::cpu
