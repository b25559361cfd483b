add_library(jumar_cpu STATIC levels.cpp runtime.cpp)
target_include_directories(jumar_cpu PUBLIC ${PROJECT_SOURCE_DIR})

find_package(OpenMP)
if(OpenMP_CXX_FOUND)
  target_link_libraries(jumar_cpu PRIVATE OpenMP::OpenMP_CXX)
else()
  message(WARNING "This compiler has no OpenMP, so the CPU kernels will use one thread.")
endif()

set(optimisation -O2)
if(JUMAR_SANITIZE)
  # Instrumenting every inlined copy would take twenty times as long.
  set(optimisation -O0 -Dalways_inline=)
endif()

function(add_simd_level name)
  add_library(jumar_cpu_${name} OBJECT level.cpp)
  target_include_directories(jumar_cpu_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(jumar_cpu_${name} PRIVATE JUMAR_SIMD_${name} JUMAR_SIMD_LEVEL=${name})
  # The loops are vectorised and unrolled by hand; -O3 would only add size and build time.
  target_compile_options(jumar_cpu_${name} PRIVATE ${optimisation} ${ARGN})
  target_sources(jumar_cpu PRIVATE $<TARGET_OBJECTS:jumar_cpu_${name}>)
endfunction()

add_simd_level(portable)
if(JUMAR_PORTABLE_ONLY)
  target_compile_definitions(jumar_cpu PRIVATE JUMAR_PORTABLE_ONLY)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_simd_level(avx2 -mavx2 -mfma -mf16c)
  add_simd_level(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_simd_level(neon)
endif()
