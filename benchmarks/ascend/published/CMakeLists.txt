add_executable(replicas main.cpp queues.cpp samples.cpp vendor_elementwise.cpp vendor_norms.cpp)
target_compile_options(replicas PRIVATE -O0)
target_link_libraries(replicas PRIVATE jumar_timing)
