# This builds the direct-launch kernels alone, for jumar.numpy. `jumar build ascend` runs:
#
#   cmake -S framework/backends/acl -B BUILD -DCMAKE_INSTALL_PREFIX=DIR \
#         -DCMAKE_PREFIX_PATH=$ASCEND_HOME_PATH/lib64/cmake -DJUMAR_NPU_ARCH=dav-2201
#   cmake --build BUILD --target install
cmake_minimum_required(VERSION 3.16)
find_package(ASC REQUIRED)
project(jumar_acl LANGUAGES ASC CXX)

include(../../../kernels/ascend/direct_launch.cmake)
add_kernels(jumar_acl ../../../kernels/ascend/generated/launch.asc)
