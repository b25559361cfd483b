add_library(jumar_sim STATIC
  src/copies.cpp
  src/core.cpp
  src/fault.cpp
  src/global_memory.cpp
  src/ordering.cpp
  src/queues.cpp
  src/unified_buffer.cpp
  src/vector_arithmetic.cpp
  src/vector_checks.cpp)
target_include_directories(jumar_sim PUBLIC include)
# UB is untyped memory, and nothing here reads the floating-point status flags.
target_compile_options(jumar_sim PRIVATE -fno-strict-aliasing -fno-trapping-math)
