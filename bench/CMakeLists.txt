find_package(benchmark REQUIRED)

add_library(bench_support STATIC support/race.cpp support/reporter.cpp support/settings.cpp)
target_include_directories(bench_support PUBLIC . ${PROJECT_SOURCE_DIR})
target_link_libraries(bench_support PRIVATE benchmark::benchmark)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Enough to see that every contender runs and that all agree.
set(smoke_options --scale=0.001 --rounds=1)

option(JOINERY_BUILD_CPU_BENCHMARKS "Build the benchmarks that need Boost, Abseil and robin-map" ON)
if(JOINERY_BUILD_CPU_BENCHMARKS)
  add_subdirectory(cpu)
endif()
add_subdirectory(gpu)
