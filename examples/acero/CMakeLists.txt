cmake_minimum_required(VERSION 4.4)
project(joinery_acero LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

add_subdirectory(../.. joinery)
find_package(Arrow REQUIRED)
find_package(ArrowAcero REQUIRED)
find_package(Parquet REQUIRED)

add_compile_options(-Wall -Wextra -Wconversion -Wshadow)

# Most of the time goes into Arrow's headers, which a unity build reads once for each target.
set(CMAKE_UNITY_BUILD ON)

add_library(join_node STATIC node/join_node.cpp node/join_side.cpp node/matcher.cpp node/residual.cpp node/take.cpp)
target_include_directories(join_node PUBLIC .)
target_link_libraries(join_node PUBLIC joinery::joinery ArrowAcero::arrow_acero_shared)
# A packaged Arrow brings the C++ runtime that it was built for, which may be newer than the compiler's.
target_link_directories(join_node PUBLIC $<TARGET_FILE_DIR:Arrow::arrow_shared>)

add_executable(acero_tpch tpch/main.cpp tpch/queries.cpp tpch/tables.cpp)
target_link_libraries(acero_tpch PRIVATE join_node Parquet::parquet_shared)

add_executable(acero_check check/columns.cpp check/filters.cpp check/inputs.cpp check/main.cpp)
target_link_libraries(acero_check PRIVATE join_node)
