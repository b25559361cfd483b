// y = x * weight + shift, and the largest y of each row. It is written to be short, and not fast.
#pragma once

#include "kernel_operator.h"
#include "weighted_tiling.h"

using namespace AscendC;

template <class T>
__aicore__ inline void Move(bool load, const LocalTensor<float>& floats, const LocalTensor<T>& raw,
                            GM_ADDR data, int64_t at, int32_t count) {
  GlobalTensor<T> global;
  global.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(data) + at);
  const DataCopyExtParams bytes(1, count * sizeof(T), 0, 0, 0);
  PipeBarrier<PIPE_ALL>();
  if (load) DataCopyPad(raw, global, bytes, DataCopyPadExtParams<T>());
  PipeBarrier<PIPE_ALL>();
  if constexpr (sizeof(T) == sizeof(float)) {
    Muls(load ? floats : raw, load ? raw : floats, 1.0f, count);
  } else if (load) {
    Cast(floats, raw, RoundMode::CAST_NONE, count);
  } else {
    Cast(raw, floats, RoundMode::CAST_RINT, count);
  }
  PipeBarrier<PIPE_ALL>();
  if (!load) DataCopyPad(global, raw, bytes);
}

template <class T>
__aicore__ inline void Kernel(GM_ADDR x, GM_ADDR weight, GM_ADDR y, GM_ADDR largest,
                              const Tiling& tiling) {
  constexpr int32_t kTile = 4096;
  TPipe pipe;
  TBuf<> buffer;
  pipe.InitBuffer(buffer, 4 * kTile * sizeof(float));
  const LocalTensor<float> a = buffer.Get<float>(), b = a[kTile], best = a[2 * kTile];
  const LocalTensor<T> raw = a[3 * kTile].ReinterpretCast<T>();
  for (int64_t row = GetBlockIdx(); row < tiling.rows; row += GetBlockNum()) {
    for (int32_t at = 0; at < tiling.n; at += kTile) {
      const int32_t count = tiling.n - at < kTile ? tiling.n - at : kTile;
      Move(true, a, raw, x, row * tiling.n + at, count);
      Move(true, b, raw, weight, at, count);
      Mul(a, a, b, count);
      PipeBarrier<PIPE_V>();
      Adds(a, a, tiling.shift, count);
      Move(false, a, raw, y, row * tiling.n + at, count);
      ReduceMax(at == 0 ? best : best[8], a, b, count);
      if (at > 0) Max(best, best, best[8], 1);
    }
    Move(false, best, raw, largest, row, 1);
  }
}
