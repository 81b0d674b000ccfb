cmake_minimum_required(VERSION 3.25)
project(joinery_dask LANGUAGES CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
add_subdirectory(../.. joinery)

# nanobind optimises for size unless it is told not to.
nanobind_add_module(joinery_native NOMINSIZE NB_SUPPRESS_WARNINGS joinery_native.cpp)
target_link_libraries(joinery_native PRIVATE joinery::joinery)
target_compile_options(joinery_native PRIVATE -Wall -Wextra -Wconversion)

# So that this one folder is all that a worker needs on its PYTHONPATH.
configure_file(joinery_dask.py joinery_dask.py COPYONLY)
