# This builds a custom operator for direct launch. jumar/_toolchains/custom_sources.py copies the
# user's files to own/, and fills in the CUSTOM_ placeholders in this folder's files.
cmake_minimum_required(VERSION 3.16)
find_package(ASC REQUIRED)
project(jumar_own LANGUAGES ASC CXX)

get_filename_component(JUMAR_ROOT ../.. ABSOLUTE)
set(CMAKE_CXX_STANDARD 17)
include_directories(${JUMAR_ROOT}/own ${JUMAR_ROOT}/op_host/include)

# Neither library links to the other, because every custom operator's libraries have these names.
include(../../kernels/ascend/direct_launch.cmake)
add_kernels(jumar_own_kernel launch.asc)
add_library(jumar_own_tiling SHARED tile.cpp)
target_compile_options(jumar_own_tiling PRIVATE -O2 -fvisibility=hidden)
install(TARGETS jumar_own_tiling LIBRARY DESTINATION lib)
