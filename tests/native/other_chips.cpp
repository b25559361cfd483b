// Each case makes one call that the 910B, the 310P and the 950 do not all treat alike.
#include "kernel_operator.h"

using namespace AscendC;

enum Case {
  kPaddedLoad,
  kPaddedStore,
  kCopy,
  kShift,
  kToBFloat16,
  kRoundToHalf,
  kCeiling,
  kMaximumAlone,
  kNoElements,
  kLargeBuffer,
  kRoots,
  kMaskedBlocks,
};

extern "C" __global__ __aicore__ void other_chips(GM_ADDR x, GM_ADDR y, int32_t which) {
  TPipe pipe;
  GlobalTensor<float> in, out;
  in.SetGlobalBuffer((__gm__ float*)x);
  out.SetGlobalBuffer((__gm__ float*)y);
  TBuf<> first, second;
  pipe.InitBuffer(first, 256);
  pipe.InitBuffer(second, which == kLargeBuffer ? 240 << 10 : 256);
  const LocalTensor<float> a = first.Get<float>(), b = second.Get<float>();
  DataCopy(a, in, 8);
  Duplicate(b, 7.f, 8);
  PipeBarrier<PIPE_ALL>();
  const DataCopyExtParams few(1, 12, 0, 0, 0);
  if (which == kPaddedLoad) DataCopyPad(b, in, few, DataCopyPadExtParams<float>(false, 0, 0, 0));
  if (which == kPaddedStore) DataCopyPad(out, a, few);
  if (which == kCopy) Copy(b, a, 8, 1, {1, 1, 8, 8});
  if (which == kShift)
    ShiftLeft(b.ReinterpretCast<uint32_t>(), a.ReinterpretCast<uint32_t>(), 1u, 8);
  if (which == kToBFloat16) Cast(b.ReinterpretCast<bfloat16_t>(), a, RoundMode::CAST_RINT, 8);
  if (which == kRoundToHalf) Cast(b.ReinterpretCast<half>(), a, RoundMode::CAST_RINT, 8);
  if (which == kCeiling) Cast(b, a, RoundMode::CAST_CEIL, 8);
  if (which == kMaximumAlone) WholeReduceMax(b, a, 8, 1, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
  if (which == kNoElements) Adds(b, a, 1.f, 0);
  if (which == kRoots) Sqrt(b, a, 8);
  if (which == kMaskedBlocks) BlockReduceSum(b, a, 1, 8, 1, 1, 8);
  PipeBarrier<PIPE_ALL>();
  DataCopy(out, b, 8);
}
