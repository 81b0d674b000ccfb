# A target's CUDA sources inherit C++20 from joinery::joinery, but CMake learned nvcc's flag for it only in 3.25.2, and
# Debian 12 has 3.25.1. These go in the cache to reach a project that has added Joinery as a subdirectory.
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
endif()
