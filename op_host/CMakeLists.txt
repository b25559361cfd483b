add_library(jumar_op_host STATIC
  ascend_backend.cpp
  norm.cpp
  norm_tiling.cpp
  operators.cpp
  reduce_sum.cpp
  sum_tiling.cpp)
target_include_directories(jumar_op_host PUBLIC ${PROJECT_SOURCE_DIR})
