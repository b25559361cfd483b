# The kernel side of the operator project in op_host/aclnn.
#
# CANN wants a file and an entry named after each operator, at the top of a folder that holds every
# header too, and outside this folder's binary directory.
set(staged ${CMAKE_BINARY_DIR}/op_kernel)
file(GLOB shared_headers ${JUMAR_ROOT}/kernels/*.h)
file(GLOB ascend_headers ${JUMAR_ROOT}/kernels/ascend/*.h)
file(COPY ${shared_headers} DESTINATION ${staged})
file(COPY ${ascend_headers} DESTINATION ${staged}/ascend)

function(add_entries source)
  file(READ ${source} text)
  foreach(name ${ARGN})
    string(REPLACE JUMAR_ENTRY jumar_${name} entry "${text}")
    file(WRITE ${staged}/jumar_${name}.cpp "${entry}")
  endforeach()
endfunction()

add_entries(norm.cpp layer_norm layer_norm_gelu)
add_entries(norm_partial.cpp layer_norm_partial)
add_entries(norm_backward.cpp layer_norm_backward layer_norm_gelu_backward)
add_entries(norm_backward_partial.cpp layer_norm_backward_partial layer_norm_gelu_backward_partial)
add_entries(sum.cpp reduce_sum reduce_sum_partial)

npu_op_kernel_library(ascendc_kernels SRC_BASE ${staged} TILING_LIBRARY cust_optiling)
npu_op_package_add(jumar LIBRARY ascendc_kernels)
