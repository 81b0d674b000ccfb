cmake_minimum_required(VERSION 4.4)
project(joinery VERSION 0.1.0 DESCRIPTION "Hash tables for joins, on CPUs and GPUs" LANGUAGES CXX)

option(JOINERY_INSTALL "Generate the install rules" ${PROJECT_IS_TOP_LEVEL})
option(JOINERY_BUILD_TESTS "Build the tests (needs Catch2 and SQLite)" OFF)
option(JOINERY_BUILD_EXAMPLES "Build the examples" OFF)
option(JOINERY_BUILD_BENCHMARKS "Build the benchmarks (needs Google Benchmark and the peers)" OFF)

include(GNUInstallDirs)
include(cmake/JoineryCompilers.cmake)
find_package(Threads REQUIRED)

# The headers keep to C++20, because nvcc compiles them too and knows no later standard.
add_library(joinery INTERFACE)
add_library(joinery::joinery ALIAS joinery)
target_compile_features(joinery INTERFACE cxx_std_20)
target_include_directories(joinery INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(joinery INTERFACE Threads::Threads)

# nvcc brings the CUDA runtime and CCCL with it, so this target is there even on a machine without a toolkit.
add_library(joinery_cuda INTERFACE)
add_library(joinery::cuda ALIAS joinery_cuda)
set_target_properties(joinery_cuda PROPERTIES EXPORT_NAME cuda)
target_link_libraries(joinery_cuda INTERFACE joinery)
target_compile_features(joinery_cuda INTERFACE cuda_std_20)

if(JOINERY_INSTALL)
  include(cmake/Install.cmake)
endif()

if(JOINERY_BUILD_TESTS OR JOINERY_BUILD_EXAMPLES OR JOINERY_BUILD_BENCHMARKS)
  include(cmake/Development.cmake)
  enable_testing()
endif()
if(JOINERY_BUILD_TESTS)
  add_subdirectory(tests)
endif()
if(JOINERY_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(JOINERY_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
