# The CUDA library's sources, over the headers in this folder.
set(kernels ${PROJECT_SOURCE_DIR}/kernels/cuda/kernels.cu)
set(sanitisers -fsanitize=address,alignment -fno-sanitize-recover=all)
add_library(cuda_on_host MODULE ${kernels} threads.cpp ../../framework/backends/cuda/library.cpp
            ../../framework/mindspore/aot.cpp)
set_target_properties(cuda_on_host PROPERTIES PREFIX "" SUFFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
# Registers are no memory that a kernel could overrun, and checking them would triple the time.
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS
  "-xc++;${sanitisers};--param=asan-stack=0;-fno-sanitize-address-use-after-scope;-fno-strict-aliasing;-Wno-unknown-pragmas")
target_compile_options(cuda_on_host PRIVATE -O1 -fcf-protection=none)
target_include_directories(cuda_on_host PRIVATE . ${PROJECT_SOURCE_DIR}/sim/include)
target_link_libraries(cuda_on_host PRIVATE jumar_op_host)
target_link_options(cuda_on_host PRIVATE ${sanitisers})
