// As much of Ascend C as TileWalk needs, so that tiling_sweep.cpp can be any core.
#pragma once

#include <cstdint>

#define __aicore__

namespace AscendC {

inline int64_t block_index, block_count;

inline int64_t GetBlockIdx() { return block_index; }
inline int64_t GetBlockNum() { return block_count; }

}  // namespace AscendC
