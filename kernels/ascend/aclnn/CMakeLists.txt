# The kernel side of the operator project in op_host/aclnn.
#
# CANN wants a file and an entry named after each operator, at the top of a folder that holds every
# header too, and outside this folder's binary directory.
set(staged ${CMAKE_BINARY_DIR}/op_kernel)
file(GLOB shared_headers ${JUMAR_ROOT}/kernels/*.h)
file(GLOB ascend_headers ${JUMAR_ROOT}/kernels/ascend/*.h)
file(COPY ${shared_headers} DESTINATION ${staged})
file(COPY ${ascend_headers} DESTINATION ${staged}/ascend)

# TENSORS are the entry's parameters, in the order of the OpDef. ABSENT are the others that the
# source names.
function(add_entries source)
  cmake_parse_arguments(ARG "" "FUNCTION" "TENSORS;ABSENT" ${ARGN})
  list(TRANSFORM ARG_TENSORS PREPEND "GM_ADDR ")
  list(JOIN ARG_TENSORS ", " tensors)
  list(TRANSFORM ARG_ABSENT REPLACE ".+" "GM_ADDR \\0 = nullptr")
  file(READ ${source} text)
  string(REPLACE JUMAR_TENSORS "${tensors}" text "${text}")
  string(REPLACE JUMAR_ABSENT "${ARG_ABSENT}" text "${text}")
  string(REPLACE JUMAR_FUNCTION "jumar::Function::${ARG_FUNCTION}" text "${text}")
  foreach(name ${ARG_UNPARSED_ARGUMENTS})
    string(REPLACE JUMAR_ENTRY jumar_${name} entry "${text}")
    file(WRITE ${staged}/jumar_${name}.cpp "${entry}")
  endforeach()
endfunction()

add_entries(norm.cpp layer_norm layer_norm_gelu TENSORS x weight bias y stats ABSENT residual sum)
add_entries(norm.cpp rms_norm TENSORS x weight y stats ABSENT residual bias sum)
add_entries(norm.cpp add_layer_norm add_layer_norm_gelu TENSORS x residual weight bias y sum stats)
add_entries(norm.cpp add_rms_norm TENSORS x residual weight y sum stats ABSENT bias)
add_entries(norm_backward.cpp layer_norm_backward layer_norm_gelu_backward
            TENSORS dy x weight bias stats partials dx dweights dbiases ABSENT dsum)
add_entries(norm_backward.cpp rms_norm_backward
            TENSORS dy x weight stats partials dx dweights ABSENT dsum bias dbiases)
add_entries(norm_backward.cpp add_layer_norm_backward
            TENSORS dy dsum x weight bias stats partials dx dweights dbiases)
add_entries(norm_backward.cpp add_rms_norm_backward
            TENSORS dy dsum x weight stats partials dx dweights ABSENT bias dbiases)
add_entries(norm_backward_partial.cpp layer_norm_backward_partial layer_norm_gelu_backward_partial
            TENSORS dy x weight bias stats partials)
add_entries(norm_backward_partial.cpp rms_norm_backward_partial
            TENSORS dy x weight stats partials ABSENT bias)
add_entries(sum.cpp reduce_sum reduce_sum_partial)
add_entries(map.cpp softmax FUNCTION kSoftmax TENSORS x out ABSENT dy)
add_entries(map.cpp softmax_backward FUNCTION kSoftmaxBackward TENSORS dy x out)
add_entries(elementwise.cpp gelu FUNCTION kGelu TENSORS x out ABSENT dy)
add_entries(elementwise.cpp gelu_backward FUNCTION kGeluBackward TENSORS dy x out)

add_operator_kernels(jumar ${staged})
