// A replica stands for a kernel whose time is published. It issues the copies, vector instructions
// and flags of its original, at the same UB addresses, for the timing model. It runs on no data.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <string>

#include "kernel_operator.h"

using namespace AscendC;

struct Configuration {
  int64_t variant;  // This is the number that ends the row's id.
  int64_t rows;
  int64_t columns;
  std::string dtype;
  int64_t blocks;  // This is as published, or else the chip's cores.
};

struct Replica {
  int64_t blocks;
  std::function<void()> kernel;
  double scale = 1;           // The original does this many times the work.
  bool timed_inside = false;  // If so, the published time leaves out the launch.
  int64_t argument_bytes = 0;
};

// Returns the replica of a kernel that reads so many addresses, and tiling data of that size.
inline Replica WithArguments(int64_t blocks, int64_t addresses, int64_t tiling_bytes,
                             std::function<void()> kernel) {
  return {blocks, kernel, 1, false, addresses * 8 + tiling_bytes};
}

using Family = Replica (*)(const Configuration&);

inline std::map<std::string, Family>& Families() {
  static std::map<std::string, Family> families;
  return families;
}

#define FAMILY(name)                                                        \
  static Replica name(const Configuration&);                                \
  static const bool name##_listed = Families().emplace(#name, name).second; \
  static Replica name(const Configuration& c)

using Floats = LocalTensor<float>;
using Input = TQue<TPosition::VECIN, 2>;
using Output = TQue<TPosition::VECOUT, 1>;

inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Returns the kernel's argument of this index.
template <class T>
GlobalTensor<T> Argument(int index) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<T*>(uintptr_t(index + 1) << 40));
  return tensor;
}

template <class T>
LocalTensor<T> At(int64_t address, int64_t elements) {
  return LocalTensor<T>(TPosition::VECCALC, address, elements);
}

template <class T = float>
LocalTensor<T> Scratch(TPipe& pipe, int64_t elements) {
  TBuf<> buffer;
  pipe.InitBuffer(buffer, elements * sizeof(T));
  return buffer.Get<T>();
}

template <class T>
void Load(const LocalTensor<T>& to, int argument, int64_t offset, int64_t length, int64_t rows = 1,
          int64_t gap = 0) {
  DataCopyPad(to, Argument<T>(argument)[offset],
              DataCopyExtParams(rows, length * sizeof(T), gap * sizeof(T), 0, 0), {});
}

template <class T>
void Store(int argument, int64_t offset, const LocalTensor<T>& from, int64_t length,
           int64_t rows = 1) {
  DataCopyPad(Argument<T>(argument)[offset], from,
              DataCopyExtParams(rows, length * sizeof(T), 0, 0, 0));
}

template <class T>
LocalTensor<T> Fetch(Input& queue, int argument, int64_t offset, int64_t length, int64_t rows = 1) {
  const LocalTensor<T> tensor = queue.AllocTensor<T>();
  Load(tensor, argument, offset, length, rows);
  queue.EnQue(tensor);
  return queue.DeQue<T>();
}

template <class T>
void Deliver(Output& queue, LocalTensor<T> tensor, int argument, int64_t offset, int64_t length,
             int64_t rows = 1) {
  queue.EnQue(tensor);
  Store(argument, offset, queue.DeQue<T>(), length, rows);
  queue.FreeTensor(tensor);
}

template <HardEvent kEvent>
void Sync(int32_t id = 5) {
  SetFlag<kEvent>(id);
  WaitFlag<kEvent>(id);
}

// The tiles take turns at `buffers` sets of tensors, under hand-written flags.
template <class In, class Work, class Out>
void Pipeline(int64_t tiles, int32_t buffers, In load, Work compute, Out store) {
  for (int64_t tile = 0; tile < tiles; ++tile) {
    const int32_t id = tile % buffers;
    const bool reused = tile + buffers < tiles;
    if (tile >= buffers) WaitFlag<HardEvent::V_MTE2>(id);
    load(tile, id);
    Sync<HardEvent::MTE2_V>(id);
    if (tile >= buffers) WaitFlag<HardEvent::MTE3_V>(id);
    compute(tile, id);
    if (reused) SetFlag<HardEvent::V_MTE2>(id);
    Sync<HardEvent::V_MTE3>(id);
    store(tile, id);
    if (reused) SetFlag<HardEvent::MTE3_V>(id);
  }
}

struct Range {
  int64_t begin;
  int64_t end;
};

// Returns this block's items, when the first blocks take one more than the others.
inline Range EvenShare(int64_t items, int64_t blocks = GetBlockNum(),
                       int64_t block = GetBlockIdx()) {
  const auto start = [&](int64_t b) { return b * (items / blocks) + std::min(b, items % blocks); };
  return {start(block), start(block + 1)};
}

// Returns this block's items, when all blocks but the last take equally many.
inline Range RoundedShare(int64_t items, int64_t blocks) {
  const int64_t each = CeilDiv(items, blocks);
  return {GetBlockIdx() * each, std::min(items, (GetBlockIdx() + 1) * each)};
}

inline int64_t BlocksUsed(int64_t items, int64_t blocks) {
  return CeilDiv(items, CeilDiv(items, blocks));
}
