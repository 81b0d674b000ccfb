find_package(absl REQUIRED)
find_package(tsl-robin-map REQUIRED)
# Boost's headers alone are enough, and some packages of them come without CMake files.
find_path(JOINERY_BOOST_INCLUDE_DIR boost/unordered/unordered_flat_map.hpp DOC "Boost 1.81 or later" REQUIRED)

add_library(bench_peers INTERFACE)
target_include_directories(bench_peers SYSTEM INTERFACE ${JOINERY_BOOST_INCLUDE_DIR})
target_link_libraries(bench_peers INTERFACE absl::flat_hash_map absl::hash tsl::robin_map)
# Debian 12's Abseil includes <ciso646>, which GCC 16 answers with a #warning.
target_compile_options(bench_peers INTERFACE -Wno-cpp)

add_library(bench_cpu_common OBJECT common/heap.cpp common/keys.cpp common/output.cpp)
target_link_libraries(bench_cpu_common PUBLIC bench_support)
set_source_files_properties(common/output.cpp PROPERTIES COMPILE_OPTIONS -O3)

add_library(bench_table STATIC ours/table.cpp)
target_link_libraries(bench_table PUBLIC joinery::joinery bench_support)

# Builds bench_NAME from NAME.cpp. Further arguments are options for its smoke test.
function(add_cpu_benchmark name)
  add_executable(bench_${name} ${name}.cpp)
  target_link_libraries(bench_${name} PRIVATE bench_cpu_common bench_table)
  add_test(NAME bench.${name} COMMAND bench_${name} ${smoke_options} ${ARGN})
endfunction()

set(example_data ${PROJECT_SOURCE_DIR}/examples/data)
add_cpu_benchmark(race --graph=${example_data}/edges.csv)
add_cpu_benchmark(kinds)
add_cpu_benchmark(key_types)
add_cpu_benchmark(interfaces)
add_cpu_benchmark(key_shapes)
add_cpu_benchmark(embedding)
add_cpu_benchmark(runtime_columns)
add_cpu_benchmark(growth)
add_cpu_benchmark(scaling --threads=3)

target_sources(bench_race PRIVATE peers/integer_peers.cpp)
target_link_libraries(bench_race PRIVATE bench_peers)
target_link_libraries(bench_key_types PRIVATE bench_peers)
add_test(NAME bench.race_on_files COMMAND bench_race --rounds=1 --build-keys=${example_data}/customers.txt
                                          --probe-keys=${example_data}/orders.txt)
