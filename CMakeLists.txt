cmake_minimum_required(VERSION 3.20)
project(jumar LANGUAGES CXX)

option(JUMAR_WARNINGS_AS_ERRORS "Fail on any compiler warning" OFF)
option(JUMAR_TEST_PROGRAMS "Build the programs of the tests and benchmarks, instead of the module" OFF)
option(JUMAR_PORTABLE_ONLY "Build the CPU kernels without SIMD levels, which is much quicker" OFF)
set(JUMAR_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# Only the multiply-adds that the source asks for are fused, so equal arithmetic gives equal bits
# wherever it is inlined. The simulator's messages name kernel files relative to the project.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno
                    "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
if(JUMAR_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()

if(JUMAR_SANITIZE)
  add_compile_options(-fsanitize=${JUMAR_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=${JUMAR_SANITIZE})
endif()

# The simulator runs the file that CANN compiles, once its launches are plain C++.
function(rewrite_launches target output)
  set(launch ${PROJECT_SOURCE_DIR}/kernels/ascend/generated/launch.asc)
  set(rewriter ${PROJECT_SOURCE_DIR}/sim/cann/compiler/launches.py)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  add_custom_command(OUTPUT ${output} COMMAND ${Python_EXECUTABLE} ${rewriter} ${launch} ${output}
                     DEPENDS ${launch} ${rewriter} VERBATIM)
  set_property(SOURCE ${output} APPEND PROPERTY COMPILE_DEFINITIONS JUMAR_SIM_STRICT JUMAR_SIM_FRESH_TENSORS)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/kernels/ascend/generated)
endfunction()

add_subdirectory(kernels/cpu)
add_subdirectory(op_host)
add_subdirectory(sim)
if(JUMAR_TEST_PROGRAMS)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  # They run briefly, so time spent on optimising them would be lost.
  foreach(library jumar_op_host jumar_sim)
    target_compile_options(${library} PRIVATE -O1)
  endforeach()
  add_subdirectory(tests/cuda_on_host EXCLUDE_FROM_ALL)
  add_subdirectory(tests/native)
  add_subdirectory(benchmarks/ascend/published)
else()
  add_subdirectory(framework)
endif()
