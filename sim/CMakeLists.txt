add_library(jumar_sim STATIC
  src/architectures.cpp
  src/buffer_calls.cpp
  src/conversions.cpp
  src/copies.cpp
  src/core.cpp
  src/debugging.cpp
  src/fault.cpp
  src/global_memory.cpp
  src/high_level.cpp
  src/ordering.cpp
  src/permutations.cpp
  src/queues.cpp
  src/scalar_caches.cpp
  src/scalar_unit.cpp
  src/scheduler.cpp
  src/sorting.cpp
  src/synchronisation.cpp
  src/total_reductions.cpp
  src/unified_buffer.cpp
  src/vector_arithmetic.cpp
  src/vector_checks.cpp
  src/vector_layout.cpp
  src/vector_step.cpp
  timing/recorder.cpp
  timing/vector_cost.cpp)
target_include_directories(jumar_sim PUBLIC include)
find_package(Threads REQUIRED)
target_link_libraries(jumar_sim PUBLIC Threads::Threads)
# UB is untyped memory, and nothing here reads the floating-point status flags.
target_compile_options(jumar_sim PRIVATE -fno-strict-aliasing -fno-trapping-math
                       -fno-semantic-interposition)

add_library(jumar_timing STATIC
  timing/memory_system.cpp
  timing/plain_copy.cpp
  timing/replay.cpp
  timing/timed_core.cpp)
target_link_libraries(jumar_timing PUBLIC jumar_sim)
target_compile_options(jumar_timing PRIVATE -O2)

# These compute CANN's built-in operators on the host. They are compiled as one unit, because they
# share most of their templates.
add_library(jumar_builtins OBJECT
  runtime/builtins/aclnn.cpp
  runtime/builtins/aclop.cpp
  runtime/builtins/activations.cpp
  runtime/builtins/array.cpp
  runtime/builtins/copies.cpp
  runtime/builtins/device_tensor.cpp
  runtime/builtins/elementwise.cpp
  runtime/builtins/indexing.cpp
  runtime/builtins/losses.cpp
  runtime/builtins/norms.cpp
  runtime/builtins/optimisers.cpp
  runtime/builtins/products.cpp
  runtime/builtins/random.cpp
  runtime/builtins/reductions.cpp)
target_include_directories(jumar_builtins PRIVATE . include cann/include)
target_compile_options(jumar_builtins PRIVATE -O1)
set_target_properties(jumar_builtins PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# This is the simulated CANN runtime, with the simulator that runs its kernels. `jumar sim`
# links it into a libascendcl.so, with stubs for whatever else the installed frameworks import.
add_library(jumar_runtime STATIC $<TARGET_OBJECTS:jumar_sim> $<TARGET_OBJECTS:jumar_timing>
  $<TARGET_OBJECTS:jumar_builtins>
  runner/job.cpp
  runtime/copies.cpp
  runtime/custom_operators.cpp
  runtime/devices.cpp
  runtime/error.cpp
  runtime/float16.cpp
  runtime/graph_engine.cpp
  runtime/launches.cpp
  runtime/memory.cpp
  runtime/setting_names.cpp
  runtime/settings.cpp
  runtime/streams.cpp
  runtime/tensors.cpp)
target_include_directories(jumar_runtime PRIVATE . include cann/include)
target_compile_options(jumar_runtime PRIVATE -O1)
if(CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  set_target_properties(jumar_runtime PROPERTIES ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
endif()
set_target_properties(jumar_sim jumar_timing PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
set_target_properties(jumar_sim jumar_builtins jumar_runtime PROPERTIES CXX_VISIBILITY_PRESET default)
