// Declares the macros with which a kernel of an operator project reads its tiling.
#pragma once

#include "sim/ascendc/types.h"

namespace jumar::sim {

template <class Tiling>
Tiling ReadTiling(const void* address, Site site = Site::Here()) {
  Tiling tiling;
  CopyTiling(static_cast<const uint8_t*>(address), &tiling, sizeof tiling, site);
  return tiling;
}

}  // namespace jumar::sim

// CANN may take the struct from the host's definitions. jumar.sim.launch then defines this as its
// name.
#ifndef JUMAR_SIM_TILING
#define JUMAR_SIM_TILING JumarSimTiling
#endif

// The strict mode keeps a kernel from writing to its tiling, which CANN may place in read-only
// memory.
#if JUMAR_SIM_STRICT
#define JUMAR_SIM_TILING_CONST const
#else
#define JUMAR_SIM_TILING_CONST
#endif

#define REGISTER_TILING_DEFAULT(...) using JumarSimTiling [[maybe_unused]] = __VA_ARGS__
#define REGISTER_TILING_FOR_TILINGKEY(...)
#define REGISTER_NONE_TILING
#define GET_TILING_DATA_WITH_STRUCT(Struct, name, address) \
  JUMAR_SIM_TILING_CONST auto name = ::jumar::sim::ReadTiling<Struct>(address);
#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT(JUMAR_SIM_TILING, name, address)
#define GET_TILING_DATA_MEMBER(Struct, member, name, address) \
  JUMAR_SIM_TILING_CONST auto name = ::jumar::sim::ReadTiling<Struct>(address).member;
#define GET_TILING_DATA_PTR_WITH_STRUCT(Struct, name, address)       \
  auto jumar_sim_##name = ::jumar::sim::ReadTiling<Struct>(address); \
  Struct* name = &jumar_sim_##name;

// CANN compiles a kernel once for each key. An operator project here has one build for all of them.
#ifdef TILING_KEY_VAR
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#else
#define TILING_KEY_IS(key)                                                   \
  (::jumar::sim::TilingKey() == [&] {                                        \
    static_assert(!JUMAR_SIM_STRICT || (#key[0] >= '0' && #key[0] <= '9'),   \
                  "CANN finds only a tiling key that is written in digits"); \
    return static_cast<uint64_t>(key);                                       \
  }())
#endif
#define TILING_KEY_LIST(...) ::jumar::sim::IsAnyOf(::jumar::sim::TilingKey(), __VA_ARGS__)

// These list a kernel template's instances for CANN's build. jumar.sim.launch is told the one to
// run.
#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)

namespace jumar::sim {

template <class... Keys>
bool IsAnyOf(uint64_t key, Keys... keys) {
  return ((key == static_cast<uint64_t>(keys)) || ...);
}

}  // namespace jumar::sim
