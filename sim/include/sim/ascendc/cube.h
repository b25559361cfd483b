// Declares the cube unit's calls, only so that a kernel which uses one is told that it is left out.
#pragma once

namespace jumar::sim {

template <class... Anything>
struct CubeUnit {
  static_assert(sizeof...(Anything) < 0,
                "Jumar's simulator has no cube unit. It runs only vector kernels.");
};

}  // namespace jumar::sim

#define JUMAR_SIM_CUBE_CALL(Name)                  \
  template <class... Explicit, class... Arguments> \
  void Name(Arguments&&...) {                      \
    jumar::sim::CubeUnit<Arguments...>();          \
  }

namespace AscendC {

JUMAR_SIM_CUBE_CALL(Mmad)
JUMAR_SIM_CUBE_CALL(LoadData)
JUMAR_SIM_CUBE_CALL(Fixpipe)

}  // namespace AscendC

// Many vector kernels open this namespace, and use nothing in it.
namespace matmul {}
