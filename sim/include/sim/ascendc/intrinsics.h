// Declares the few of the compiler's own built-ins that kernels use beside Ascend C.
#pragma once

#include "sim/ascendc/cores.h"

namespace jumar::sim::builtins {

struct BlockVariable {
  int64_t (*read)();

  operator int64_t() const { return read(); }
};

// A kernel may have its own variables of these names, so they cannot be macros.
constexpr BlockVariable block_idx{BlockIndex}, block_num{BlockCount};

inline int64_t get_block_idx() { return BlockIndex(); }
inline int64_t get_block_num() { return BlockCount(); }

inline void pipe_barrier(pipe_t pipe, JUMAR_SIM_SITE) {
  if (pipe == PIPE_ALL) BarrierAll();
  if (pipe < PIPE_ALL) Barrier(static_cast<Pipe>(pipe), site);
}

inline void set_flag(pipe_t from, pipe_t to, int64_t id, JUMAR_SIM_SITE) {
  if (from < PIPE_ALL && to < PIPE_ALL)
    SetFlag({static_cast<Pipe>(from), static_cast<Pipe>(to)}, id, site);
}

inline void wait_flag(pipe_t from, pipe_t to, int64_t id, JUMAR_SIM_SITE) {
  if (from < PIPE_ALL && to < PIPE_ALL)
    WaitFlag({static_cast<Pipe>(from), static_cast<Pipe>(to)}, id, site);
}

inline void set_mask_count() { SetCounterMode(true); }
inline void set_mask_norm() { SetCounterMode(false); }
inline void set_vector_mask(uint64_t high, uint64_t low) { SetMask(high, low); }
inline int64_t get_acc_val(JUMAR_SIM_SITE) { return LastSum(site); }

}  // namespace jumar::sim::builtins

using namespace jumar::sim::builtins;
