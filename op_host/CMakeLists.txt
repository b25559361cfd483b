add_library(jumar_op_host STATIC
  aclnn/map.cpp
  aclnn/norm.cpp
  aclnn/operators.cpp
  aclnn/reduce_sum.cpp
  arithmetic.cpp
  arithmetic_tiling.cpp
  ascend_backend.cpp
  declared.cpp
  map.cpp
  map_tiling.cpp
  norm.cpp
  norm_tiling.cpp
  operators.cpp
  own.cpp
  reduce_sum.cpp
  sum_tiling.cpp
  tiling_common.cpp
  tuning.cpp)
# Most of each file's time would go on the same standard headers.
set_target_properties(jumar_op_host PROPERTIES UNITY_BUILD ON)
target_include_directories(jumar_op_host PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
