# A project of your own that uses Joinery. It finds an installed copy:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX
# or fetches one:
#   cmake -S . -B build -DJOINERY_GIT_URL=URL
cmake_minimum_required(VERSION 4.4)
project(consumer LANGUAGES CXX)

set(JOINERY_GIT_URL "" CACHE STRING "Fetch Joinery from this repository, instead of finding an installed copy")
set(JOINERY_GIT_TAG main CACHE STRING "The branch, tag or commit to fetch")
option(WITH_CUDA "Also build the program for the GPU" OFF)

if(JOINERY_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(joinery GIT_REPOSITORY ${JOINERY_GIT_URL} GIT_TAG ${JOINERY_GIT_TAG})
  FetchContent_MakeAvailable(joinery)
else()
  find_package(joinery 0.1 REQUIRED)
endif()

add_executable(consumer_cpu main.cpp)
target_link_libraries(consumer_cpu PRIVATE joinery::joinery)
target_compile_options(consumer_cpu PRIVATE -Wall -Wextra -Wconversion -Werror)

if(WITH_CUDA)
  set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "The GPUs to compile for")
  enable_language(CUDA)
  add_executable(consumer_gpu main.cu)
  target_link_libraries(consumer_gpu PRIVATE joinery::cuda)
  target_compile_options(consumer_gpu PRIVATE -Werror=all-warnings -Xcompiler=-Wall,-Wextra,-Wconversion,-Werror)
endif()
