# Adds the host side of an operator project. REGISTRATION defines the operators, with the SHARED
# sources of op_host. API sources join the functions that CANN generates.
macro(add_operator_project package)
  cmake_parse_arguments(ARG "" REGISTRATION "SHARED;API" ${ARGN})
  set(CMAKE_CXX_STANDARD 17)
  set(CMAKE_INSTALL_LIBDIR lib)
  set(includes ${JUMAR_ROOT} ${JUMAR_ROOT}/own ${JUMAR_ROOT}/op_host/include)
  include_directories(${includes} ${ASCEND_AUTOGEN_PATH})
  list(TRANSFORM includes PREPEND -I)
  set(definitions)
  if(ascend950 IN_LIST ASCEND_COMPUTE_UNIT)
    set(definitions -DJUMAR_BUILDS_FOR_950)
  endif()
  add_compile_options(${definitions})

  # A library with the kernels inside needs no installer.
  npu_op_package(${package} TYPE SHARED CONFIG INSTALL_PATH ${CMAKE_INSTALL_PREFIX})

  # The shared sources compile several times faster as one file.
  list(TRANSFORM ARG_SHARED REPLACE ".+" "#include \"op_host/\\0\"\n")
  file(WRITE ${CMAKE_BINARY_DIR}/shared.cpp ${ARG_SHARED})
  # The tiling and graph libraries end up in one file, so what they share is linked, not listed twice.
  add_library(jumar_shared STATIC ${CMAKE_BINARY_DIR}/shared.cpp)
  target_link_libraries(jumar_shared PRIVATE intf_pub ${CMAKE_DL_LIBS})
  set(registration ${CMAKE_CURRENT_SOURCE_DIR}/${ARG_REGISTRATION})
  set(api_sources ${ARG_API})

  npu_op_code_gen(SRC ${registration} ${CMAKE_BINARY_DIR}/shared.cpp PACKAGE ${package}
                  OUT_DIR ${ASCEND_AUTOGEN_PATH} COMPILE_OPTIONS -std=c++17 ${includes} ${definitions})
  file(GLOB generated_api ${ASCEND_AUTOGEN_PATH}/aclnn_*.cpp)
  file(GLOB generated_prototypes ${ASCEND_AUTOGEN_PATH}/op_proto.cc)
  set_source_files_properties(${generated_api} ${generated_prototypes} PROPERTIES GENERATED TRUE)

  npu_op_library(cust_opapi ACLNN ${generated_api} ${api_sources})
  npu_op_library(cust_optiling TILING ${registration})
  npu_op_library(cust_op_proto GRAPH ${registration} ${generated_prototypes})
  target_link_libraries(cust_optiling PRIVATE jumar_shared)
  target_link_libraries(cust_op_proto PRIVATE jumar_shared)
  npu_op_package_add(${package} LIBRARY cust_optiling cust_opapi cust_op_proto)
endmacro()

# Adds the kernel side, from a folder that holds the entries and their headers. JUMAR_KERNEL_FLAGS
# is a list of the user's options for the device's compiler.
macro(add_operator_kernels package folder)
  npu_op_kernel_library(ascendc_kernels SRC_BASE ${folder} TILING_LIBRARY cust_optiling)
  if(JUMAR_KERNEL_FLAGS)
    npu_op_kernel_options(ascendc_kernels ALL OPTIONS ${JUMAR_KERNEL_FLAGS})
  endif()
  npu_op_package_add(${package} LIBRARY ascendc_kernels)
endmacro()
