find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# One library serves Python and MindSpore's aot entries, so that they share the launch log.
set(calls python/array_library.cpp python/choice.cpp python/gil.cpp python/kernel.cpp
          python/layer_guard.cpp python/module.cpp torch/shortcut.cpp)
set(tools python/chains.cpp python/profiling.cpp)
pybind11_add_module(_core NO_EXTRAS ${calls} ${tools} launch.cpp mindspore/aot.cpp
                    backends/cpu.cpp backends/launch_log.cpp backends/simulator.cpp)
# pybind11 is slow to compile, so its users are compiled together. Only calls need to be fast.
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(${calls} PROPERTIES UNITY_GROUP calls)
set_source_files_properties(launch.cpp ${tools} PROPERTIES COMPILE_OPTIONS -O1)
rewrite_launches(_core launch.cpp)
target_link_libraries(_core PRIVATE jumar_cpu jumar_op_host jumar_timing)
# Static libraries stay hidden, because under `jumar sim` the runtime has a second simulator.
target_link_options(_core PRIVATE -Wl,--exclude-libs,ALL)

# MindSpore looks for exactly this path under each folder of ASCEND_CUSTOM_OPP_PATH.
add_library(jumar_bridge MODULE mindspore/ascend/forwarding.cpp mindspore/ascend/inference.cpp)
set_target_properties(jumar_bridge PROPERTIES OUTPUT_NAME cust_opapi
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/_bridge/op_api/lib)
# MindSpore's wheel is built with libstdc++'s old string ABI, so the bridge must be too.
target_compile_definitions(jumar_bridge PRIVATE _GLIBCXX_USE_CXX11_ABI=0)
target_link_libraries(jumar_bridge PRIVATE jumar_op_host ${CMAKE_DL_LIBS})
# A kernel that has no tiling then fails the build, and not the first call.
target_link_options(jumar_bridge PRIVATE -Wl,--no-undefined)
