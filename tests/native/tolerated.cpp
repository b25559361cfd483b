// Each case stands on one side of a line that the as-compiled mode draws. x has 256 floats.
#include "kernel_operator.h"

using namespace AscendC;

enum Case {
  kCountedCopy,
  kRefillTheSame,
  kRefillWithAnother,
  kGatherInPlace,
  kGatherOthers,
  kFoldToTheStart,
  kFoldToTheEnd,
  kLoadBeforeWorkspace,
  kLoadBeforeWorkspaceAndDrop,
  kLoadBeforeInput,
  kStoreBeforeWorkspace,
  kReadFromTheNextBuffer,
  kSetTwice,
  kRoundTheTailUp,
  kReadTheOtherName,
};

extern "C" __global__ __aicore__ void tolerated(GM_ADDR x, GM_ADDR y, GM_ADDR z, int32_t which,
                                                GM_ADDR workspace) {
  TPipe pipe;
  GlobalTensor<float> in, out, other, scratch;
  in.SetGlobalBuffer((__gm__ float*)x);
  out.SetGlobalBuffer((__gm__ float*)y);
  other.SetGlobalBuffer((__gm__ float*)z);
  scratch.SetGlobalBuffer((__gm__ float*)workspace);
  if (which == kRefillTheSame || which == kRefillWithAnother) {
    InitOutput<float>(out, 256, 5.f);
    InitOutput<float>(other, 256, which == kRefillTheSame ? 5.f : 6.f);
    return;
  }
  TBuf<> first, second;
  pipe.InitBuffer(first, 1024);
  pipe.InitBuffer(second, 1024);
  LocalTensor<float> a = first.Get<float>(), b = second.Get<float>();
  DataCopy(a, in, 256);
  Duplicate(b, 0.f, 256);
  PipeBarrier<PIPE_ALL>();
  if (which == kLoadBeforeWorkspace || which == kLoadBeforeWorkspaceAndDrop)
    DataCopy(scratch, a, 256);
  PipeBarrier<PIPE_ALL>();

  if (which == kCountedCopy) {
    SetMaskCount();
    SetVectorMask<float, MaskMode::COUNTER>(100);
    Copy<float, false>(b, a, MASK_PLACEHOLDER, 2, {1, 1, 16, 0});
    SetMaskNorm();
    ResetMask();
  } else if (which == kGatherInPlace || which == kGatherOthers) {
    const auto offsets = b.ReinterpretCast<uint32_t>();
    for (int k = 0; k < 64; ++k) offsets.SetValue(k, k / 8 * 32 + (which == kGatherOthers) * 4);
    PipeBarrier<PIPE_ALL>();
    DataCopyPad(other, a, DataCopyExtParams(8, 4, 0, 0, 0));
    Gather(a, a, offsets, 0, 64);
    b = a;
  } else if (which == kFoldToTheStart) {
    Max(a, a, a[8], 64, 1, {1, 2, 2, 8, 16, 16});
    b = a;
  } else if (which == kFoldToTheEnd) {
    Adds(a[8], a, 1.f, 64);
  } else if (which == kLoadBeforeWorkspace || which == kLoadBeforeInput) {
    DataCopy(b, (which == kLoadBeforeInput ? in : scratch)[-1], 256);
  } else if (which == kLoadBeforeWorkspaceAndDrop) {
    DataCopy(b, scratch[-1], 256);
    PipeBarrier<PIPE_ALL>();
    Duplicate(b, 0.f, 1);
  } else if (which == kStoreBeforeWorkspace) {
    DataCopy(scratch[-1], a, 256);
  } else if (which == kReadFromTheNextBuffer) {
    Adds(a, a[256], 1.f, 8);
  } else if (which == kSetTwice) {
    for (int k = 0; k < 2; ++k) SetFlag<HardEvent::MTE2_V>(0);
    for (int k = 0; k < 2; ++k) WaitFlag<HardEvent::MTE2_V>(0);
  } else if (which == kRoundTheTailUp) {
    DataCopy(other[253], a, 8);
  } else if (which == kReadTheOtherName) {
    DataCopy(other, a, 256);
    PipeBarrier<PIPE_ALL>();
    DataCopy(b, out, 256);
  }
  PipeBarrier<PIPE_ALL>();
  DataCopy(out, b, 256);
}
