# Horovod 0.28.1 asks for C++14 and drops -std from CXXFLAGS, but current torch headers need C++20.
# These are flags of the C++ compiler, which nvcc would refuse.
foreach(flag -std=c++20 -g0 -O1 -Wno-template-body -includestring -includecstdint)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:${flag}>)
endforeach()
if(DEFINED ENV{HOROVOD_GPU_OPERATIONS})
  # CMake's own search for the CUDA toolkit knows current layouts, and Horovod's old copy does not.
  set(CMAKE_MODULE_PATH "${CMAKE_ROOT}/Modules")
else()
  # A CPU build: do not pick up a CUDA toolkit that happens to be installed.
  set(CMAKE_CUDA_COMPILER NOTFOUND CACHE FILEPATH "")
  set(CMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit ON)
endif()
