add_library(joinery_cuda_host STATIC src/fiber.cpp src/grid.cpp src/memory.cpp src/runtime.cpp src/streams.cpp)
# As with the toolkit's headers, conversions inside the stand-ins are not the caller's warnings.
target_include_directories(joinery_cuda_host SYSTEM PUBLIC include)
# The scheduler is the inner loop of every emulated test, so it is always optimised, and never sanitized.
set_source_files_properties(src/fiber.cpp src/grid.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=address,undefined)
target_compile_options(joinery_cuda_host PRIVATE -O2 INTERFACE -Wno-unknown-pragmas)

# Builds a program from CUDA sources with the host compiler, against the emulator.
function(joinery_add_emulated_executable name)
  add_executable(${name})
  foreach(source IN LISTS ARGN)
    # A file has one language in a directory, and nvcc may build this one too; so a C++ file includes it.
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source STEM stem)
    set(wrapper "${CMAKE_CURRENT_BINARY_DIR}/${name}_sources/${stem}.cpp")
    file(CONFIGURE OUTPUT "${wrapper}" CONTENT "#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n")
    target_sources(${name} PRIVATE "${wrapper}")
  endforeach()
  target_link_libraries(${name} PRIVATE joinery::joinery joinery_cuda_host)
endfunction()

# The benchmarks use the emulator too, and need no Catch2.
if(NOT JOINERY_BUILD_TESTS)
  return()
endif()

add_library(joinery_emulated_test_main STATIC ../support/device_main.cpp)
target_link_libraries(joinery_emulated_test_main PUBLIC joinery_cuda_host catch_session)

joinery_add_emulated_executable(emulator_test emulator_test.cu)
target_link_libraries(emulator_test PRIVATE joinery_emulated_test_main)
add_test(NAME emulator COMMAND emulator_test)
