// These kernels try the instructions that move elements, the sorts, and the ways to get a tensor.
#include "probe.h"

KERNEL(padded_copies_with_short_fields) {
  Probe t(args);
  constexpr uint64_t kBitsOfSeven = 0x40e00000;
  DataCopyPad(t.c, args.x, DataCopyParams(2, 8, 4, 0), DataCopyPadParams(true, 1, 0, kBitsOfSeven));
  t.Emit(12);
  // Gives: 7, 1, 2, *[7] * 5, 7, 4, 5, 7
  SetPadValue(6.0f);
  DataCopyPad(t.c, args.x, DataCopyExtParams(1, 4, 0, 0, 0), {false, 0, 1, 0.0f});
  t.Emit(2);
  // Gives: 1, 6
  DataCopyPad(args.y[14], t.a, DataCopyParams(2, 4, 1, 4));
  // Gives: 1, 0, 17
}

KERNEL(strided_copy_within_ub) {
  Probe t(args);
  DataCopy(t.c, t.a, DataCopyParams(2, 1, 2, 1));
  t.Show(t.c[7], 10);
  // Gives: 8, *[-1] * 8, 25
}

KERNEL(gather_with_a_mask) {
  Probe t(args);
  const auto offsets = As<uint32_t>(t.b);
  t.Set(offsets, {8, 0});
  t.Set(offsets[64], {40, 4});
  Gather(t.c, t.a, offsets, 4, 2, 2, 1);
  t.Emit(10);
  // Gives: 4, 2, *[-1] * 6, 12, 3
}

KERNEL(gather_of_blocks) {
  Probe t(args);
  t.Set(As<uint32_t>(t.b), {64, 0, 0, 0, 0, 0, 0, 992});
  Gatherb(As<uint32_t>(t.c), As<uint32_t>(t.a), As<uint32_t>(t.b), 1, {2, 8});
  t.Show(t.c[7], 2);
  t.Show(t.c[112], 1);
  // Gives: 24, -1, 249
}

KERNEL(gather_mask_packs_what_it_keeps) {
  Probe t(args);
  uint64_t kept = 0;
  GatherMask(t.c, t.a, 2, false, 0, {1, 2, 16, 0}, kept);
  t.Show(t.c[31], 2);
  t.Set(t.c, {double(kept)});
  t.Emit(1);
  // Gives: 64, 130, 64
  GatherMask(t.c, t.a, 5, true, 8, {1, 1, 8, 0}, kept);
  t.Emit(2);
  // Gives: 3, 7
  t.Clear();
  t.Set(As<uint32_t>(t.b), {0b11001});
  GatherMask(t.c, t.a, As<uint32_t>(t.b), true, 4, {1, 2, 1, 0}, kept);
  t.Emit(5);
  // Gives: 1, 4, 9, 12, -1
}

KERNEL(transpose_of_a_square) {
  Probe t(args);
  const auto square = As<int16_t>(t.b);
  CreateVecIndex(square, int16_t{0}, 256);
  t.Done();
  Transpose(square, square);
  t.Show(square[15], 3);
  // Gives: 240, 1, 17
}

KERNEL(transpose_of_listed_blocks) {
  Probe t(args);
  uint64_t from[16], to[16];
  for (int k = 0; k < 16; ++k) {
    from[k] = t.a[16 * k].GetPhyAddr();
    to[k] = t.c[8 * k].GetPhyAddr();
  }
  TransDataTo5HD<float>(to, from, {false, false, 2, 16, 1});
  t.Show(t.c[14], 4);
  t.Show(t.c[128], 2);
  // Gives: 225, 241, 2, 18, 9, 25
  LocalTensor<uint8_t> bytes[16], halves[16];
  for (int k = 0; k < 16; ++k) {
    bytes[k] = As<uint8_t>(t.a)[32 * k];
    halves[k] = As<uint8_t>(t.b)[32 * k];
    for (int i = 0; i < 32; ++i) bytes[k].SetValue(i, k + 4 * i);
  }
  t.Done();
  TransDataTo5HD(halves, bytes, {true, true, 1, 0, 0});
  t.Show(halves[1][16], 2);
  // Gives: 4 * 17, 4 * 17 + 1
}

KERNEL(sort_and_merge) {
  Probe t(args);
  const auto indices = As<uint32_t>(t.b);
  CreateVecIndex(As<int32_t>(t.b), 0, 64);
  t.Set(t.a, {50, 50});
  Sort32(t.c, t.a, indices, 2);
  t.Done();
  // Of equal scores, the one that came first stays first.
  const uint16_t lengths[4] = {32, 32};
  MrgSort(t.a, {t.c, t.c[64], t.c, t.c}, {lengths, false, 0b11, 1});
  t.Done();
  MrgSort(t.b, {t.c, t.c[64], t.c, t.c}, {lengths, true, 0b11, 1});
  uint16_t taken[4];
  GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
  t.Set(t.c, {double(taken[0]), double(taken[1])});
  t.Emit(2);
  // Gives: 2, 32
  Extract(t.c, indices, t.a, 2);
  t.Show(t.c[13], 5);
  t.Show(indices[13], 5);
  // Gives: 51, 50, 50, 50, 49, 50, 0, 1, 49, 48
}

KERNEL(sort_of_several_groups) {
  Probe t(args);
  CreateVecIndex(As<int32_t>(t.b), 0, 96);
  t.Done();
  LocalTensor<float> scores;
  Concat(scores, t.a, t.b[128], 3);
  Sort<float, true>(t.c, scores, As<uint32_t>(t.b), t.b[128], 3);
  t.Show(As<uint32_t>(t.c)[GetSortOffset<float>(40) + 1], 1);
  // Gives: 55
}

KERNEL(one_queue_in_and_out) {
  TPipe pipe;
  TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue;
  pipe.InitBuffer(queue, 1, 32);
  for (int turn = 0; turn < 2; ++turn) {
    LocalTensor<float> tensor = queue.AllocTensor<float>();
    DataCopy(tensor, args.x[16 * turn], 8);
    queue.EnQue(tensor);
    tensor = queue.DeQue<float>();
    DataCopy(args.y[8 * turn], tensor, 8);
    queue.FreeTensor(tensor);
  }
  // Gives: *range(1, 9), *range(17, 25)
}

KERNEL(pools_share_memory_and_a_reset_frees_it) {
  TPipe pipe;
  TBufPool<TPosition::VECCALC> first, second;
  TBuf<> written, read, again;
  pipe.InitBufPool(first, 100 << 10);
  pipe.InitBufPool(second, 32, first);
  first.InitBuffer(written, 32);
  second.InitBuffer(read, 32);
  DataCopy(written.Get<float>(), args.x, 8);
  PipeBarrier<PIPE_ALL>();
  DataCopy(args.y, read.AllocTensor<float>(), 8);
  // Gives: *range(1, 9)
  pipe.Reset();
  pipe.InitBuffer(again, 100 << 10);
}

KERNEL(allocator_places_tensors_in_turn) {
  InitSocState();
  LocalMemAllocator<> allocator;
  const auto first = allocator.Alloc<float, 8>(),
             second = allocator.Alloc<TPosition::VECIN, float>(16);
  second(1) = allocator.GetCurAddr();
  first(0) = second.GetPhyAddr() - first.GetPhyAddr();
  args.y(0) = first(0);
  args.y.SetValue(1, second(1));
  args.y.SetValue(2, args.x.GetValue(4) + second[8].GetSize());
  // Gives: 32, 96, 13
}
