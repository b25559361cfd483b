# The CANN operator project, which yields aclnnJumar* in libcust_opapi.so. `jumar build ascend` runs:
#
#   cmake -S op_host/aclnn -B BUILD -DASCEND_COMPUTE_UNIT=ascend910b -DCMAKE_INSTALL_PREFIX=DIR
#   cmake --build BUILD --target binary
#   cmake --build BUILD --target install
cmake_minimum_required(VERSION 3.16)
project(jumar_aclnn)
find_package(ASC REQUIRED)

get_filename_component(JUMAR_ROOT ../.. ABSOLUTE)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_INSTALL_LIBDIR lib)

# A library with the kernels inside needs no installer, and can be loaded at any time.
npu_op_package(jumar TYPE SHARED CONFIG INSTALL_PATH ${CMAKE_INSTALL_PREFIX})

# The tiling and graph libraries end up in one file, so what they share is linked, not listed twice.
add_subdirectory(.. op_host EXCLUDE_FROM_ALL)
target_link_libraries(jumar_op_host PRIVATE intf_pub)
get_target_property(shared_sources jumar_op_host SOURCES)
list(TRANSFORM shared_sources PREPEND ${JUMAR_ROOT}/op_host/)
set(registration ${CMAKE_CURRENT_SOURCE_DIR}/registration.cpp)

npu_op_code_gen(SRC ${registration} ${shared_sources} PACKAGE jumar OUT_DIR ${ASCEND_AUTOGEN_PATH}
                COMPILE_OPTIONS -std=c++17 -I${JUMAR_ROOT})
file(GLOB generated_api ${ASCEND_AUTOGEN_PATH}/aclnn_*.cpp)
file(GLOB generated_prototypes ${ASCEND_AUTOGEN_PATH}/op_proto.cc)
set_source_files_properties(${generated_api} ${generated_prototypes} PROPERTIES GENERATED TRUE)

npu_op_library(cust_opapi ACLNN ${generated_api})
npu_op_library(cust_optiling TILING ${registration})
npu_op_library(cust_op_proto GRAPH ${registration} ${generated_prototypes})
target_link_libraries(cust_optiling PRIVATE jumar_op_host)
target_link_libraries(cust_op_proto PRIVATE jumar_op_host)
npu_op_package_add(jumar LIBRARY cust_optiling cust_opapi cust_op_proto)

add_subdirectory(${JUMAR_ROOT}/kernels/ascend/aclnn kernels)
