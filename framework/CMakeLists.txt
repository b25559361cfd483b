find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# One library serves Python and MindSpore's aot entries, so that they share the launch log.
pybind11_add_module(_core NO_EXTRAS
  array_library.cpp
  cpu_backend.cpp
  launch_log.cpp
  mindspore_aot.cpp
  python_kernel.cpp
  python_module.cpp
  sim_backend.cpp
  torch_shortcut.cpp)
target_link_libraries(_core PRIVATE jumar_cpu jumar_op_host jumar_sim)
