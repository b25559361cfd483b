# This builds a custom operator as a CANN operator project, for MindSpore and C++.
cmake_minimum_required(VERSION 3.16)
project(jumar_own_aclnn)
find_package(ASC REQUIRED)

get_filename_component(JUMAR_ROOT ../../.. ABSOLUTE)
include(${JUMAR_ROOT}/op_host/aclnn/project.cmake)
add_operator_project(jumar_CUSTOM_FILE REGISTRATION registration.cpp API callback.cpp
                     SHARED aclnn/operators.cpp chip.cpp operators/custom.cpp tiling/tuning.cpp
                            ../framework/custom/tile.cpp)

# CANN wants the entry in a file named after the operator, in a folder that holds every header too.
set(staged ${CMAKE_BINARY_DIR}/op_kernel)
file(COPY ${JUMAR_ROOT}/own/ ../enter.h DESTINATION ${staged} PATTERN *.cpp EXCLUDE)
configure_file(entry.cpp ${staged}/jumar_CUSTOM_FILE.cpp COPYONLY)
add_operator_kernels(jumar_CUSTOM_FILE ${staged})
