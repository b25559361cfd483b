// This kernel sets the roofline. It moves aligned bytes through UB, and computes nothing.
#include <algorithm>
#include <limits>

#include "kernel_operator.h"
#include "sim/simulator.h"
#include "sim/timing.h"

namespace jumar::sim {
namespace {

using AscendC::DataCopyExtParams, AscendC::DataCopyPadExtParams, AscendC::HardEvent;

constexpr int64_t kLineBytes = 512;
constexpr int32_t kBuffers = 4;

struct Stream {
  AscendC::GlobalTensor<uint8_t> tensor;
  int64_t bytes;

  // Returns the byte at which one of `pieces` equal pieces starts.
  int64_t Start(int64_t piece, int64_t pieces) const {
    const int64_t lines = (bytes + kLineBytes - 1) / kLineBytes;
    return std::min(bytes, static_cast<int64_t>(__int128_t{lines} * piece / pieces) * kLineBytes);
  }
};

void PlainCopy(const Stream& in, const Stream& out, int64_t tiles, int64_t tile_bytes) {
  const int64_t room = tile_bytes + kLineBytes;  // Fixed addresses spare it a TPipe's set-up.
  const int64_t pieces = AscendC::GetBlockNum() * tiles;
  for (int64_t tile = 0; tile < tiles; ++tile) {
    const int32_t id = tile % kBuffers;
    const AscendC::LocalTensor<uint8_t> local(AscendC::TPosition::VECCALC, id * room, room);
    const int64_t piece = AscendC::GetBlockIdx() * tiles + tile;
    const int64_t from = in.Start(piece, pieces), to = out.Start(piece, pieces);
    if (tile >= kBuffers) AscendC::WaitFlag<HardEvent::MTE3_MTE2>(id);
    DataCopyPad(local, in.tensor[from],
                DataCopyExtParams(1, in.Start(piece + 1, pieces) - from, 0, 0, 0),
                DataCopyPadExtParams<uint8_t>());
    AscendC::SetFlag<HardEvent::MTE2_MTE3>(id);
    AscendC::WaitFlag<HardEvent::MTE2_MTE3>(id);
    DataCopyPad(out.tensor[to], local,
                DataCopyExtParams(1, out.Start(piece + 1, pieces) - to, 0, 0, 0));
    if (tile + kBuffers < tiles) AscendC::SetFlag<HardEvent::MTE3_MTE2>(id);
  }
}

}  // namespace

double CopyTimeNs(int64_t loaded_bytes, int64_t stored_bytes, const Hardware& hardware,
                  const Conditions& conditions) {
  Stream in{{}, loaded_bytes}, out{{}, stored_bytes};
  in.tensor.SetGlobalBuffer(reinterpret_cast<uint8_t*>(uintptr_t{1} << 56));
  out.tensor.SetGlobalBuffer(reinterpret_cast<uint8_t*>(uintptr_t{2} << 56));
  const int64_t larger = std::max<int64_t>({loaded_bytes, stored_bytes, 1});
  const auto cores = static_cast<int64_t>(hardware.cores);
  // Beyond this, starting every core is no loss, and nothing is gained by a search.
  const bool large = larger > cores * (256 << 10);

  Conditions without_timeline = conditions;
  without_timeline.timeline_steps = 0;
  double best_ns = std::numeric_limits<double>::infinity();
  for (int64_t blocks = cores; blocks >= (large ? cores : 1); blocks -= (blocks + 4) / 5) {
    for (int64_t tile_bytes = large ? 16 << 10 : 4 << 10; tile_bytes <= 16 << 10; tile_bytes *= 4) {
      const int64_t tiles = (larger + blocks * tile_bytes - 1) / (blocks * tile_bytes);
      Trace trace;
      Simulator({Mode::kDry, &trace})
          .Launch(blocks, [&] { PlainCopy(in, out, tiles, tile_bytes); }, 2 * sizeof(void*));
      best_ns = std::min(best_ns, Replay(trace, hardware, without_timeline).time_ns);
    }
  }
  return best_ns;
}

}  // namespace jumar::sim
