file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
# Only an operator project has the headers that the registration needs.
list(FILTER sources EXCLUDE REGEX "/aclnn/registration.cpp$")
add_library(jumar_op_host STATIC ${sources})
# A unity build saves parsing the same standard headers, which is most of each file's time.
set_target_properties(jumar_op_host PROPERTIES UNITY_BUILD ON)
target_link_libraries(jumar_op_host PUBLIC ${CMAKE_DL_LIBS})
target_include_directories(jumar_op_host PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
