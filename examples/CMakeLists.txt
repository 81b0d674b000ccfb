# Examples that need an engine of their own are separate projects, each in a folder with a `run` script.

add_library(timed_join STATIC join/on_cpu.cpp $<IF:$<BOOL:${JOINERY_HAS_CUDA}>,join/on_gpu.cu,join/without_cuda.cpp>)
target_link_libraries(timed_join PUBLIC joinery::cuda)

add_executable(quick_join join/quick_join.cpp)
add_executable(join_files join/join_files.cpp)
add_executable(generic_cpu generic/generic_cpu.cpp)
add_executable(spilling spilling/spilling.cpp)
target_link_libraries(quick_join PRIVATE timed_join)
target_link_libraries(join_files PRIVATE timed_join)
target_link_libraries(generic_cpu PRIVATE joinery::joinery)
target_link_libraries(spilling PRIVATE joinery::joinery)

# Runs an example as a test, which passes if the output matches.
function(add_example_test name expected)
  add_test(NAME example.${name} COMMAND ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/data)
  set_tests_properties(example.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}"
                                                  FAIL_REGULAR_EXPRESSION "quick_join:|join_files:")
endfunction()

set(generic_pairs "= 0:1 0:3 0:5 2:0 3:4\n")
add_example_test(quick_join "CPU: 10000000 pairs.*GPU: (10000000 pairs|skipped)" quick_join)
add_example_test(join_files "CPU: 8 pairs" join_files customers.txt orders.txt)
add_example_test(generic_cpu "${generic_pairs}" generic_cpu)
add_example_test(spilling "even keys.*all right.*levels [2-9].*hot key.*all right.*hot partitions 1," spilling 200000 128)

if(JOINERY_HAS_CUDA)
  add_executable(generic_gpu generic/generic_gpu.cu)
  target_link_libraries(generic_gpu PRIVATE joinery::cuda)
  add_example_test(generic_gpu "${generic_pairs}" generic_gpu)
  joinery_mark_gpu_test(example.generic_gpu)

  add_executable(fused_aggregate fused_aggregate.cu)
  target_link_libraries(fused_aggregate PRIVATE joinery::cuda)
  add_test(NAME example.fused_aggregate COMMAND fused_aggregate)
  joinery_mark_gpu_test(example.fused_aggregate)
endif()

# With the tests' emulator, the GPU examples run without a device too.
if(TARGET joinery_cuda_host)
  joinery_add_emulated_executable(generic_emulated generic/generic_gpu.cu)
  joinery_add_emulated_executable(join_files_emulated join/join_files.cpp join/on_cpu.cpp join/on_gpu.cu)
  joinery_add_emulated_executable(fused_aggregate_emulated fused_aggregate.cu)
  add_test(NAME example.fused_aggregate_emulated COMMAND fused_aggregate_emulated)
  add_example_test(generic_emulated "${generic_pairs}" generic_emulated)
  add_example_test(join_files_emulated "GPU: 8 pairs" join_files_emulated --gpu customers.txt orders.txt)
endif()
