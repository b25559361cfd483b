// Small kernels that exercise the simulator. sim_main.cpp runs one by name.
#pragma once

#include <map>
#include <string>

#include "kernel_operator.h"

using namespace AscendC;

using InQueue = TQue<TPosition::VECIN, 1>;
using OutQueue = TQue<TPosition::VECOUT, 1>;

// Each tensor has kFloats floats. `x` holds 1, 2, 3...; `y` starts as zeros; `scratch` as garbage.
constexpr int kFloats = 256;

struct Arguments {
  GlobalTensor<float> x;
  GlobalTensor<float> y;
  GlobalTensor<float> scratch;
  bool broken;
};

using Kernel = void (*)(const Arguments&);

inline std::map<std::string, Kernel>& Kernels() {
  static std::map<std::string, Kernel> kernels;
  return kernels;
}

#define KERNEL(name)                                                       \
  static void name(const Arguments&);                                      \
  static const bool name##_listed = Kernels().emplace(#name, name).second; \
  static void name([[maybe_unused]] const Arguments& args)

// A TPipe with three tensors of kFloats: `a` holds x, `b` holds ones, and `c` holds garbage.
struct Bench {
  explicit Bench(const Arguments& args) {
    for (auto& buffer : buffers) pipe.InitBuffer(buffer, kFloats * sizeof(float));
    a = buffers[0].Get<float>();
    b = buffers[1].Get<float>();
    c = buffers[2].Get<float>();
    DataCopy(a, args.x, kFloats);
    Duplicate(b, 1.0f, kFloats);
    PipeBarrier<PIPE_ALL>();
  }

  template <HardEvent kEvent>
  void Sync() {
    const TEventID id = pipe.FetchEventID(kEvent);
    SetFlag<kEvent>(id);
    WaitFlag<kEvent>(id);
  }

  TPipe pipe;
  TBuf<TPosition::VECCALC> buffers[3];
  LocalTensor<float> a, b, c;
};
