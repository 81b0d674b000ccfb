cmake_minimum_required(VERSION 4.4)
project(joinery_python LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

# The library's headers are beside this file in a source package, and two folders up in a checkout.
find_path(JOINERY_HEADERS joinery/joinery.hpp PATHS ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/../../include
          NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE REQUIRED)
cmake_path(NORMAL_PATH JOINERY_HEADERS)

# Most files include the library's headers. Reading them once halves the work of compiling.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# nanobind optimises for size unless it is told not to.
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS
  native/keys.cpp native/module.cpp native/result.cpp native/table.cpp
  native/arrays/c_interface.cpp native/arrays/gather.cpp native/arrays/gather_nested.cpp
  native/arrays/gather_strings.cpp native/arrays/memory.cpp native/arrays/prepare.cpp)
target_include_directories(_native PRIVATE ${JOINERY_HEADERS})
target_compile_options(_native PRIVATE -Wall -Wextra -Wconversion -Wshadow)
target_link_libraries(_native PRIVATE Threads::Threads)
install(TARGETS _native LIBRARY DESTINATION joinery)
