// test_launch.py runs these kernels through jumar.sim.launch.
#include <cassert>

#include "kernel_operator.h"

using namespace AscendC;

struct Settings {
  int8_t mode;
  float factors[2];
  struct {
    uint64_t count;
  } inner;
};

namespace scaling {

// It leaves out its barriers, as kernels that count on the compiler's do.
template <class T>
__global__ __vector__ void scale(__gm__ T* x, GM_ADDR unused, __gm__ T* y, T offset,
                                 Settings settings) {
  TPipe pipe;
  TBuf<> buffer;
  pipe.InitBuffer(buffer, 1024);
  const LocalTensor<T> tile = buffer.Get<T>();
  GlobalTensor<T> from, to;
  from.SetGlobalBuffer(x);
  to.SetGlobalBuffer(y);
  DataCopy(tile, from, settings.inner.count);
  PipeBarrier<PIPE_ALL>();
  Muls(tile, tile, T(settings.factors[1]), settings.inner.count);
  Adds(tile, tile, offset, settings.inner.count);
  if (settings.mode == 1) Tanh(tile, tile, settings.inner.count);
  if (settings.mode != 2) PipeBarrier<PIPE_ALL>();
  DataCopy(to, tile, settings.mode == 5 ? 32 : settings.inner.count);
  if (settings.mode == 3) {
    printf("core %d has %d and %.1f at %s\n", GetBlockIdx(), -(int64_t{1} << 40), tile.GetValue(0),
           "first");
    DumpTensor(tile, 7, 3);
    assert(unused != nullptr, "it was given %u", settings.inner.count);
  }
  if (settings.mode == 4) *unused = 0;
}

}  // namespace scaling

// Each block waits for the others, after it has stored a number of rows that grows with its index.
__global__ __mix__(0, 1) void staggered(GM_ADDR workspace, int32_t waits) {
  TPipe pipe;
  TBuf<> buffer;
  pipe.InitBuffer(buffer, 32768);
  GlobalTensor<float> rows;
  rows.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(GetUserWorkspace(workspace)));
  for (int half_of_work = 0; half_of_work < 2; ++half_of_work) {
    for (int row = 0; row < 32 * (GetBlockIdx() == half_of_work); ++row) {
      DataCopy(rows[(32 * half_of_work + row) * 8192], buffer.Get<float>(), 8192);
    }
    if (waits) SyncAll();
  }
}

void SomeLibraryThatIsNotHere();

int main() { SomeLibraryThatIsNotHere(); }
