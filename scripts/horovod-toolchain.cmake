# Horovod 0.28.1 asks for C++14 and drops -std from CXXFLAGS, but current torch headers need C++20.
# These are flags of the C++ compiler, which nvcc would refuse.
foreach(flag -std=c++20 -g0 -O1 -Wno-template-body -includestring -includecstdint)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:${flag}>)
endforeach()
# A CPU build: do not pick up a CUDA toolkit that happens to be installed.
if(NOT DEFINED ENV{HOROVOD_GPU_OPERATIONS})
  set(CMAKE_CUDA_COMPILER NOTFOUND CACHE FILEPATH "")
  set(CMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit ON)
endif()
