# This builds the direct-launch kernels and the torch_npu extension. `jumar build ascend` runs:
#
#   cmake -S framework/torch/npu -B BUILD -DTORCH_DIR=... -DTORCH_NPU_DIR=... \
#         -DCMAKE_PREFIX_PATH=CANN/lib64/cmake -DCMAKE_INSTALL_PREFIX=DIR -DJUMAR_NPU_ARCH=dav-2201
#   cmake --build BUILD --target install
cmake_minimum_required(VERSION 3.16)
find_package(ASC REQUIRED)
project(jumar_torch_npu LANGUAGES ASC CXX)

get_filename_component(JUMAR_ROOT ../../.. ABSOLUTE)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INSTALL_RPATH $ORIGIN)

include(${JUMAR_ROOT}/kernels/ascend/direct_launch.cmake)
add_kernels(jumar_kernels ${JUMAR_ROOT}/kernels/ascend/generated/launch.asc)

add_subdirectory(${JUMAR_ROOT}/op_host op_host EXCLUDE_FROM_ALL)
target_compile_options(jumar_op_host PRIVATE -O2 -fvisibility=hidden)

# A wheel has its headers inside the package. conda has them beside the libraries' real path.
get_filename_component(torch_library ${TORCH_DIR}/lib/libtorch_cpu.so REALPATH)
get_filename_component(torch_libraries ${torch_library} DIRECTORY)
find_path(TORCH_HEADERS ATen/core/Tensor.h PATHS ${TORCH_DIR}/include ${torch_libraries}/../include
          NO_DEFAULT_PATH)
if(NOT TORCH_HEADERS)
  message(FATAL_ERROR "The torch in ${TORCH_DIR} has no C++ headers. Cure: install it from its wheel.")
endif()

add_library(jumar_torch_npu SHARED extension.cpp)
# torch's headers need C++20 from release 2.14. Earlier ones get C++17, for old compilers.
file(STRINGS ${TORCH_DIR}/version.py torch_version REGEX "^__version__")
string(REGEX MATCH "[0-9]+\\.[0-9]+" torch_version "${torch_version}")
if(torch_version VERSION_GREATER_EQUAL 2.14)
  set_target_properties(jumar_torch_npu PROPERTIES CXX_STANDARD 20)
endif()
target_compile_options(jumar_torch_npu PRIVATE -O1 -fvisibility=hidden -Wall -Wextra)
target_include_directories(jumar_torch_npu SYSTEM PRIVATE ${TORCH_HEADERS} ${TORCH_NPU_DIR}/include
                           ${TORCH_NPU_DIR}/include/third_party/acl/inc)
target_link_directories(jumar_torch_npu PRIVATE ${TORCH_DIR}/lib ${TORCH_NPU_DIR}/lib $ENV{ASCEND_HOME_PATH}/lib64)
# `import torch_npu` has loaded the last four by the time that this is loaded.
target_link_libraries(jumar_torch_npu PRIVATE jumar_op_host jumar_kernels c10 torch_cpu torch_npu ascendcl)

install(TARGETS jumar_torch_npu LIBRARY DESTINATION lib)
