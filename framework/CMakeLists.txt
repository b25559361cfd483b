find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# One library serves Python and MindSpore's aot entries, so that they share the launch log.
pybind11_add_module(_core NO_EXTRAS
  array_library.cpp
  cpu_backend.cpp
  launch.cpp
  launch_log.cpp
  layer_guard.cpp
  mindspore_aot.cpp
  python_choice.cpp
  python_gil.cpp
  python_kernel.cpp
  python_module.cpp
  python_profiling.cpp
  sim_backend.cpp
  torch_shortcut.cpp)
# pybind11 is slow to compile, so its users are compiled together. Only calls need to be fast.
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(array_library.cpp layer_guard.cpp python_choice.cpp python_gil.cpp
                            python_kernel.cpp python_module.cpp torch_shortcut.cpp
                            PROPERTIES UNITY_GROUP calls)
set_source_files_properties(launch.cpp python_profiling.cpp PROPERTIES COMPILE_OPTIONS -O1)
rewrite_launches(_core launch.cpp)
target_link_libraries(_core PRIVATE jumar_cpu jumar_op_host jumar_timing)
# Under `jumar sim` the runtime has a simulator of its own.
target_link_options(_core PRIVATE -Wl,--exclude-libs,ALL)

# MindSpore looks for exactly this path under each folder of ASCEND_CUSTOM_OPP_PATH.
add_library(jumar_bridge MODULE mindspore_ascend/forwarding.cpp mindspore_ascend/inference.cpp)
set_target_properties(jumar_bridge PROPERTIES OUTPUT_NAME cust_opapi
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/_bridge/op_api/lib)
# MindSpore's wheel has libstdc++'s old strings.
target_compile_definitions(jumar_bridge PRIVATE _GLIBCXX_USE_CXX11_ABI=0)
target_link_libraries(jumar_bridge PRIVATE jumar_op_host ${CMAKE_DL_LIBS})
