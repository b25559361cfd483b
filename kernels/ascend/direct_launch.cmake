# A library of kernels for direct launch. Only plain data passes from g++'s code to bisheng's.
function(add_kernels name source)
  add_library(${name} SHARED ${source})
  # The 910B and the A3 are both dav-2201.
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:ASC>:--npu-arch=dav-2201 -std=c++17 -O3 -fPIC>)
  # The user's options go as one group, or CMake would drop a repeated one, such as -mllvm.
  if(JUMAR_KERNEL_FLAGS)
    list(JOIN JUMAR_KERNEL_FLAGS "' '" flags)
    target_compile_options(${name} PRIVATE "SHELL:'${flags}'")
  endif()
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE ASC)
  install(TARGETS ${name} LIBRARY DESTINATION lib)
endfunction()
