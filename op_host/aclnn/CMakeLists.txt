# This CANN operator project builds aclnnJumar* into libcust_opapi.so. `jumar build ascend` runs:
#
#   cmake -S op_host/aclnn -B BUILD -DASCEND_COMPUTE_UNIT=ascend910b -DCMAKE_INSTALL_PREFIX=DIR \
#         -DCMAKE_PREFIX_PATH=$ASCEND_HOME_PATH/lib64/cmake
#   cmake --build BUILD --target install
cmake_minimum_required(VERSION 3.16)
project(jumar_aclnn)
find_package(ASC REQUIRED)

get_filename_component(JUMAR_ROOT ../.. ABSOLUTE)
file(GLOB_RECURSE sources RELATIVE ${JUMAR_ROOT}/op_host ${JUMAR_ROOT}/op_host/*.cpp)
list(REMOVE_ITEM sources aclnn/registration.cpp)
include(project.cmake)
add_operator_project(jumar REGISTRATION registration.cpp SHARED ${sources})

# CANN wants a file named after each operator, at the top of a folder that holds every header too.
set(staged ${CMAKE_BINARY_DIR}/op_kernel)
file(COPY ${JUMAR_ROOT}/kernels/ DESTINATION ${staged} FILES_MATCHING PATTERN *.h
     REGEX "/(cpu|cuda)$" EXCLUDE)
file(COPY ${JUMAR_ROOT}/kernels/ascend/generated/aclnn/ DESTINATION ${staged})
add_operator_kernels(jumar ${staged})
