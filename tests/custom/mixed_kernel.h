// The first launch scales the rows, and the second adds up the cores' sums and does the integers.
// It is written to be short, and not fast.
#pragma once

#include "kernel_operator.h"
#include "mixed_tiling.h"

using namespace AscendC;

template <class T>
__aicore__ inline void Copy(bool load, const LocalTensor<T>& local, GM_ADDR data, int64_t row,
                            int32_t count) {
  GlobalTensor<T> global;
  global.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(data) + row * count);
  const DataCopyExtParams bytes(1, count * sizeof(T), 0, 0, 0);
  PipeBarrier<PIPE_ALL>();
  if (load) DataCopyPad(local, global, bytes, DataCopyPadExtParams<T>());
  if (!load) DataCopyPad(global, local, bytes);
  PipeBarrier<PIPE_ALL>();
}

template <class To, class From>
__aicore__ inline void Convert(const LocalTensor<To>& to, const LocalTensor<From>& from,
                               int32_t count) {
  if constexpr (sizeof(To) == sizeof(From)) {
    Muls(to, from, 1.0f, count);
  } else {
    Cast(to, from, sizeof(To) == 4 ? RoundMode::CAST_NONE : RoundMode::CAST_RINT, count);
  }
  PipeBarrier<PIPE_V>();
}

template <class T>
__aicore__ inline void Kernel(GM_ADDR x, GM_ADDR weight, GM_ADDR offsets, GM_ADDR places,
                              GM_ADDR ids, GM_ADDR y, GM_ADDR codes, GM_ADDR totals, GM_ADDR picked,
                              GM_ADDR products, GM_ADDR workspace, const Tiling& tiling,
                              int32_t launch) {
  TPipe pipe;
  TBuf<> buffer;
  pipe.InitBuffer(buffer, 5 * kWidest * sizeof(float));
  const LocalTensor<float> sums = buffer.Get<float>(), a = sums[kWidest], b = sums[2 * kWidest],
                           c = sums[3 * kWidest], d = sums[4 * kWidest];
  const int32_t n = tiling.n;
  Duplicate(sums, 0.0f, n);
  if (launch == 0) {
    Copy(true, b, weight, 0, n);
    for (int64_t row = GetBlockIdx(); row < tiling.rows; row += GetBlockNum()) {
      Copy(true, c.ReinterpretCast<T>(), x, row, n);
      Convert(a, c.ReinterpretCast<T>(), n);
      Mul(a, a, b, n);
      PipeBarrier<PIPE_V>();
      Muls(a, a, tiling.scale, n);
      PipeBarrier<PIPE_V>();
      Add(sums, sums, a, n);
      Convert(c.ReinterpretCast<T>(), a, n);
      Copy(false, c.ReinterpretCast<T>(), y, row, n);
      Convert(c.ReinterpretCast<half>(), a, n);
      Convert(d.ReinterpretCast<int8_t>(), c.ReinterpretCast<half>(), n);
      Copy(false, d.ReinterpretCast<int8_t>(), codes, row, n);
    }
    Copy(false, sums, workspace, GetBlockIdx(), n);
  } else if (GetBlockIdx() == 0) {
    for (int64_t core = 0; core < GetBlockNum(); ++core) {
      Copy(true, a, workspace, core, n);
      Add(sums, sums, a, n);
    }
    Copy(false, sums, totals, 0, n);
    const LocalTensor<int8_t> table = b.ReinterpretCast<int8_t>();
    const LocalTensor<int32_t> narrow = c.ReinterpretCast<int32_t>();
    const LocalTensor<int64_t> wide = d.ReinterpretCast<int64_t>();
    Copy(true, table, offsets, 0, n);
    Copy(true, narrow, places, 0, tiling.k);
    Copy(true, wide, ids, 0, tiling.k);
    for (int32_t k = 0; k < tiling.k; ++k) {
      narrow.SetValue(k, table.GetValue(narrow.GetValue(k)));
      wide.SetValue(k, wide.GetValue(k) * tiling.step);
    }
    Copy(false, narrow, picked, 0, tiling.k);
    Copy(false, wide, products, 0, tiling.k);
  }
}
