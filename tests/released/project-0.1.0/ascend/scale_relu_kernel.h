// Runs on each core: y = max(x * scale, 0), in float32, one tile at a time.
#pragma once

#include "kernel_operator.h"
#include "scale_relu_tiling.h"

__aicore__ inline void Compute(const AscendC::LocalTensor<float>& y,
                               const AscendC::LocalTensor<float>& x, float scale, int32_t count) {
  AscendC::Muls(y, x, scale, count);
  AscendC::PipeBarrier<PIPE_V>();  // Relu reads what Muls writes
  AscendC::Relu(y, y, count);
  AscendC::PipeBarrier<PIPE_V>();
}

// Jumar calls this with T as float, half or bfloat16_t: the inputs, the results and the tiling.
template <class T>
__aicore__ inline void Kernel(GM_ADDR x, GM_ADDR y, const Tiling& tiling) {
  using namespace AscendC;
  GlobalTensor<T> x_global, y_global;
  x_global.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(x), tiling.elements);
  y_global.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(y), tiling.elements);

  // The queues order the copies with the arithmetic. With two buffers each, the three overlap.
  TPipe pipe;
  TQue<TPosition::VECIN, 1> inputs;
  TQue<TPosition::VECOUT, 1> outputs;
  TBuf<TPosition::VECCALC> floats;
  const int32_t tile = tiling.tile_elements;
  pipe.InitBuffer(inputs, tiling.buffers, tile * sizeof(T));
  pipe.InitBuffer(outputs, tiling.buffers, tile * sizeof(T));
  pipe.InitBuffer(floats, tile * sizeof(float));

  const int64_t begin = GetBlockIdx() * tiling.core_elements;
  const int64_t share_end = begin + tiling.core_elements;
  const int64_t end = share_end < tiling.elements ? share_end : tiling.elements;
  for (int64_t at = begin; at < end; at += tile) {
    const int32_t count = end - at < tile ? static_cast<int32_t>(end - at) : tile;
    // DataCopyPad moves any number of bytes, and DataCopy only whole blocks of 32.
    const DataCopyExtParams bytes(1, count * sizeof(T), 0, 0, 0);

    LocalTensor<T> in = inputs.AllocTensor<T>();
    DataCopyPad(in, x_global[at], bytes, DataCopyPadExtParams<T>());
    inputs.EnQue(in);

    in = inputs.DeQue<T>();
    LocalTensor<T> out = outputs.AllocTensor<T>();
    if constexpr (sizeof(T) == sizeof(float)) {
      Compute(out, in, tiling.scale, count);
    } else {
      const LocalTensor<float> wide = floats.Get<float>();
      Cast(wide, in, RoundMode::CAST_NONE, count);
      PipeBarrier<PIPE_V>();
      Compute(wide, wide, tiling.scale, count);
      Cast(out, wide, RoundMode::CAST_RINT, count);
      PipeBarrier<PIPE_V>();
    }
    inputs.FreeTensor(in);
    outputs.EnQue(out);

    out = outputs.DeQue<T>();
    DataCopyPad(y_global[at], out, bytes);
    outputs.FreeTensor(out);
  }
}
