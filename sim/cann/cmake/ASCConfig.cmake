# In the simulated CANN, find_package(ASC) defines the ASC language and an operator project's functions,
# with the arguments that the vendor documents. They build against the simulator.
list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})
set(ASCEND_CANN_PACKAGE_PATH $ENV{ASCEND_HOME_PATH})
set(ASCEND_AUTOGEN_PATH ${CMAKE_BINARY_DIR}/autogen)
set(SIM_RUNTIME ${ASCEND_CANN_PACKAGE_PATH}/lib64/libascendcl.so)
# As CANN's own does, this leaves optimisation to the targets.
set(CMAKE_CXX_FLAGS_RELEASE "")

if(NOT TARGET intf_pub)
  add_library(intf_pub INTERFACE)
  target_compile_options(intf_pub INTERFACE -fPIC -fvisibility=hidden)
  target_compile_definitions(intf_pub INTERFACE _GLIBCXX_USE_CXX11_ABI=0)
  target_include_directories(intf_pub INTERFACE ${ASCEND_CANN_PACKAGE_PATH}/include)
endif()

function(npu_op_package name)
  cmake_parse_arguments(ARG "" "TYPE" "CONFIG" ${ARGN})
  if(NOT ARG_TYPE STREQUAL SHARED OR NOT ASCEND_COMPUTE_UNIT MATCHES "^ascend(910b|910_93|950)$")
    message(FATAL_ERROR "The simulator builds TYPE SHARED, for ascend910b, ascend910_93 or ascend950.")
  endif()
  add_library(${name} SHARED)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME cust_opapi LINKER_LANGUAGE CXX)
  target_link_libraries(${name} PRIVATE ${SIM_RUNTIME})
  target_link_options(${name} PRIVATE -Wl,--no-undefined)
  install(TARGETS ${name} DESTINATION lib)
  install(DIRECTORY ${ASCEND_AUTOGEN_PATH}/ DESTINATION include FILES_MATCHING PATTERN aclnn_*.h)
  add_custom_target(binary)
endfunction()

function(npu_op_code_gen)
  cmake_parse_arguments(ARG "" "PACKAGE;OUT_DIR" "SRC;COMPILE_OPTIONS" ${ARGN})
  file(MAKE_DIRECTORY ${ARG_OUT_DIR})
  execute_process(
    COMMAND ${CMAKE_CXX_COMPILER} -D_GLIBCXX_USE_CXX11_ABI=0 -std=c++11 ${ARG_COMPILE_OPTIONS}
            -I${ASCEND_CANN_PACKAGE_PATH}/include ${ARG_SRC} ${ASCEND_CANN_PACKAGE_PATH}/op_build.cpp
            ${SIM_RUNTIME} -ldl -o ${ARG_OUT_DIR}/op_build
    RESULT_VARIABLE failed)
  if(NOT failed)
    execute_process(COMMAND ${ARG_OUT_DIR}/op_build ${ARG_OUT_DIR} ${ASCEND_COMPUTE_UNIT}
                    RESULT_VARIABLE failed)
  endif()
  if(failed)
    message(FATAL_ERROR "The operator definitions did not compile, or did not run: ${failed}")
  endif()
endfunction()

function(npu_op_library name type)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE intf_pub)
endfunction()

function(npu_op_kernel_library name)
  cmake_parse_arguments(ARG "" "SRC_BASE;TILING_LIBRARY" "" ${ARGN})
  add_library(${name} OBJECT ${ASCEND_AUTOGEN_PATH}/kernels.cpp)
  target_include_directories(${name} PRIVATE ${ARG_SRC_BASE} ${ASCEND_CANN_PACKAGE_PATH}/include)
  target_compile_options(${name} PRIVATE -std=c++17 -O0 -ffp-contract=off -fPIC -fvisibility=hidden)
  # CANN compiles the binaries again whenever a target that needs them is built. This lists them.
  add_custom_target(${name}_binaries COMMAND cat ${ASCEND_AUTOGEN_PATH}/binaries.txt VERBATIM)
  add_dependencies(${name} ${name}_binaries)
  add_dependencies(binary ${name})
endfunction()

function(npu_op_kernel_options name op_type)
  cmake_parse_arguments(ARG "" "" "COMPUTE_UNIT;OPTIONS" ${ARGN})
  if(NOT op_type STREQUAL ALL OR NOT DEFINED ARG_OPTIONS)
    message(FATAL_ERROR "The simulator needs OPTIONS, and applies them to ALL operators.")
  endif()
  # The host's compiler does not know the options that steer the device's code generator.
  string(REGEX REPLACE ";(-mllvm;|--cce-)[^;]*" "" options ";${ARG_OPTIONS}")
  set_property(SOURCE ${ASCEND_AUTOGEN_PATH}/kernels.cpp APPEND PROPERTY COMPILE_OPTIONS ${options})
endfunction()

cmake_policy(SET CMP0079 NEW)
function(npu_op_package_add name)
  cmake_parse_arguments(ARG "" "" "LIBRARY" ${ARGN})
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARY})
endfunction()
