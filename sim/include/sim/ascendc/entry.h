// Declares a kernel's entry and its launch, which is direct or through an operator project.
#pragma once

#include <cstring>
#include <functional>
#include <tuple>
#include <vector>

#include "sim/ascendc/types.h"

#define __vector__

enum KernelMetaType { KERNEL_TYPE_AIV_ONLY };

#define KERNEL_TASK_TYPE_DEFAULT(type) static_assert(type == KERNEL_TYPE_AIV_ONLY)
#define REGISTER_TILING_DEFAULT(type) using JumarSimTiling = type
#define GET_TILING_DATA(name, address) \
  const auto name = ::jumar::sim::ReadTiling<JumarSimTiling>(address)
#define TILING_KEY_IS(key)                                                   \
  (::jumar::sim::TilingKey() == [] {                                         \
    static_assert(#key[0] >= '0' && #key[0] <= '9',                          \
                  "CANN finds only a tiling key that is written in digits"); \
    return key;                                                              \
  }())

namespace jumar::sim {

// These read what the tiling function gave the operator that this thread is running.
uint64_t TilingKey();
void CopyTiling(const uint8_t* address, void* to, size_t bytes);

template <class Tiling>
Tiling ReadTiling(const uint8_t* address) {
  Tiling tiling;
  CopyTiling(address, &tiling, sizeof tiling);
  return tiling;
}

struct DirectLaunch {
  Site site;
  int64_t blocks;
  std::vector<const void*> addresses;
  std::function<void()> kernel;
  int64_t argument_bytes;
};

// The library that links the simulator defines this function, and so decides what a stream is.
void LaunchOn(void* stream, DirectLaunch);

// C++ has no kernel<<<blocks, 0, stream>>>(arguments), so the simulated compiler rewrites that as
// kernel->*Chevrons(blocks, 0, stream)(arguments).
struct Chevrons {
  template <class... Arguments>
  struct Bound {
    const Chevrons& chevrons;
    std::tuple<Arguments...> arguments;

    template <class... Parameters>
    friend void operator->*(void (*kernel)(Parameters...), const Bound& bound) {
      static_assert(
          ((std::is_trivial_v<Parameters> && std::is_standard_layout_v<Parameters>) && ...),
          "a kernel takes numbers, pointers to global memory and plain structs");
      const std::tuple<Parameters...> values = bound.arguments;
      DirectLaunch launch{bound.chevrons.site,
                          bound.chevrons.blocks,
                          {},
                          [=] { std::apply(kernel, values); },
                          sizeof values};
      const auto note = [&](auto value) {
        if constexpr (std::is_pointer_v<decltype(value)>) launch.addresses.push_back(value);
      };
      std::apply([&](auto... value) { (note(value), ...); }, values);
      LaunchOn(bound.chevrons.stream, std::move(launch));
    }
  };

  Chevrons(int64_t blocks, std::nullptr_t = nullptr, void* stream = nullptr, JUMAR_SIM_SITE)
      : blocks(blocks), stream(stream), site(site) {}

  template <class... Arguments>
  Bound<Arguments...> operator()(Arguments... arguments) const {
    return {*this, {arguments...}};
  }

  int64_t blocks;
  void* stream;
  Site site;
};

}  // namespace jumar::sim
