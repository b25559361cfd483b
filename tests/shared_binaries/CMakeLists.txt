cmake_minimum_required(VERSION 3.16)
project(shared_binaries CXX)
set(CMAKE_CXX_STANDARD 17)
set(ASCEND_COMPUTE_UNIT ascend910b)
find_package(ASC REQUIRED)

npu_op_package(package TYPE SHARED)
npu_op_code_gen(SRC ${PROJECT_SOURCE_DIR}/definition.cpp PACKAGE package OUT_DIR ${ASCEND_AUTOGEN_PATH}
                COMPILE_OPTIONS -std=c++17)
npu_op_library(host ACLNN definition.cpp ${ASCEND_AUTOGEN_PATH}/aclnn_probe.cpp)
npu_op_package_add(package LIBRARY host)

include(../../op_host/aclnn/project.cmake)
set(JUMAR_KERNEL_FLAGS -mllvm -cce-aicore-jump-expand=true "-DWORDS=a b" --cce-auto-sync=off)
add_operator_kernels(package ${PROJECT_SOURCE_DIR})

add_executable(caller caller.cpp)
target_include_directories(caller PRIVATE ${ASCEND_AUTOGEN_PATH})
target_link_libraries(caller PRIVATE package intf_pub ${SIM_RUNTIME})
