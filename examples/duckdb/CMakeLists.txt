cmake_minimum_required(VERSION 4.4)
project(joinery_duckdb LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

set(DUCKDB_SOURCE "" CACHE PATH "DuckDB's source folder, of which only the headers are read")
set(DUCKDB_VERSION "" CACHE STRING "Its version, such as 2.0.1")
if(NOT EXISTS ${DUCKDB_SOURCE}/src/include/duckdb.hpp OR NOT DUCKDB_VERSION)
  message(FATAL_ERROR "Set DUCKDB_SOURCE and DUCKDB_VERSION, or let examples/duckdb/run do it")
endif()

add_subdirectory(../.. joinery)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)

# It links against nothing of DuckDB's: the process that loads it has those symbols.
add_library(extension MODULE extension/extension.cpp)
set_target_properties(extension PROPERTIES PREFIX "" OUTPUT_NAME joinery SUFFIX .duckdb_extension
                                           CXX_VISIBILITY_PRESET hidden EXPORT_COMPILE_COMMANDS ON)
target_link_libraries(extension PRIVATE joinery::joinery)
target_include_directories(extension SYSTEM PRIVATE ${DUCKDB_SOURCE}/src/include)
target_compile_definitions(extension PRIVATE DUCKDB_BUILD_LOADABLE_EXTENSION)
target_compile_options(extension PRIVATE -Wall -Wextra -Wconversion -Wshadow)
add_custom_command(TARGET extension POST_BUILD VERBATIM
                   COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/extension/append_metadata.py $<TARGET_FILE:extension>
                           ${DUCKDB_VERSION})

# So that this one folder is all that a script needs on its PYTHONPATH.
configure_file(extension/joinery_duckdb.py joinery_duckdb.py COPYONLY)
