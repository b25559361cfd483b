add_executable(sim_kernels broken_kernels.cpp broken_sync_kernels.cpp broken_vector_kernels.cpp
               cast_kernels.cpp high_level_kernels.cpp instruction_kernels.cpp mask_kernels.cpp
               movement_kernels.cpp multicore_kernels.cpp sim_main.cpp)
set_target_properties(sim_kernels PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(sim_kernels PRIVATE -O0)
target_compile_definitions(sim_kernels PRIVATE JUMAR_SIM_FRESH_TENSORS)
target_link_libraries(sim_kernels PRIVATE jumar_sim)

add_executable(tiling_sweep tiling_sweep.cpp)
target_include_directories(tiling_sweep PRIVATE tile_walk)
target_link_libraries(tiling_sweep PRIVATE jumar_op_host)

add_executable(cpu_driver cpu_driver.cpp ../../framework/backends/cpu.cpp
               ../../framework/backends/launch_log.cpp)
target_link_libraries(cpu_driver PRIVATE jumar_cpu jumar_op_host)

add_executable(stress stress.cpp plain_threads.cpp ${PROJECT_BINARY_DIR}/launch.cpp
               ../../framework/backends/cpu.cpp ../../framework/backends/launch_log.cpp
               ../../framework/backends/simulator.cpp)
rewrite_launches(stress ${PROJECT_BINARY_DIR}/launch.cpp)
target_link_libraries(stress PRIVATE jumar_cpu jumar_op_host jumar_sim)
