set(JOINERY_TEST_FILES "." CACHE STRING "Build only the test files whose paths under tests/ match this expression")
option(JOINERY_BUILD_FUZZERS "Build the libFuzzer targets (needs Clang)" OFF)

find_package(Catch2 REQUIRED)

# Gives the chosen files among those that match the patterns, by their paths under tests/.
function(glob_test_files result)
  file(GLOB_RECURSE files RELATIVE ${PROJECT_SOURCE_DIR}/tests CONFIGURE_DEPENDS ${ARGN})
  list(FILTER files INCLUDE REGEX "${JOINERY_TEST_FILES}")
  set(${result} ${files} PARENT_SCOPE)
endfunction()

add_library(test_settings INTERFACE)
target_include_directories(test_settings INTERFACE . ${PROJECT_SOURCE_DIR})
target_compile_definitions(test_settings INTERFACE JOINERY_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(test_settings INTERFACE joinery::joinery Catch2::Catch2)
# A cross build has no SQLite for its target, and leaves out the tests that ask SQLite for the answer.
if(NOT CMAKE_CROSSCOMPILING)
  find_package(SQLite3 REQUIRED)
  target_link_libraries(test_settings INTERFACE SQLite3::SQLite3)
endif()

add_library(catch_session STATIC support/session.cpp)
target_link_libraries(catch_session PUBLIC test_settings)
target_compile_options(catch_session PRIVATE -O0)

add_library(catch_main STATIC support/catch_main.cpp)
target_link_libraries(catch_main PUBLIC catch_session)

# One program. Its files are compiled in two groups, each of which instantiates the library's templates once, so names at
# namespace scope must not clash between files.
glob_test_files(cpu_sources core/*.cpp cpu/*.cpp arrow/*.cpp)
if(CMAKE_CROSSCOMPILING)
  list(FILTER cpu_sources EXCLUDE REGEX sqlite)
endif()
if(cpu_sources)
  add_executable(cpu_tests support/optimised_engine.cpp ${cpu_sources})
  target_link_libraries(cpu_tests PRIVATE catch_main)
  set_target_properties(cpu_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS cpu_sources)
    if(source MATCHES "^cpu/join/|^arrow/")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP joins)
    else()
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP tables)
    endif()
  endforeach()
  if(JOINERY_SANITIZERS)
    target_compile_definitions(cpu_tests PRIVATE JOINERY_TEST_IS_SANITIZED)
  endif()
  set_source_files_properties(support/optimised_engine.cpp PROPERTIES COMPILE_OPTIONS -O2)
  # Catch2 2 runs hidden cases under a filter that only excludes.
  add_test(NAME cpu COMMAND cpu_tests "~[threads]~[write-stored-files]")
  add_test(NAME cpu.threads COMMAND cpu_tests "[threads]")
endif()

# Each mistake in the file must fail to compile, with the message that its comment gives.
function(joinery_add_refusal_test name file)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/refused/check ${CMAKE_CURRENT_SOURCE_DIR}/${file}
                                ${CMAKE_CXX_COMPILER} -std=c++23 -I${PROJECT_SOURCE_DIR}/include ${ARGN})
endfunction()

if("refused/" MATCHES "${JOINERY_TEST_FILES}")
  joinery_add_refusal_test(cpu.refused refused/cpu.cpp)
  joinery_add_refusal_test(gpu.refused refused/gpu.cu -I${CMAKE_CURRENT_SOURCE_DIR}/cuda_host/include)
endif()

if("mixed_flags/" MATCHES "${JOINERY_TEST_FILES}")
  add_subdirectory(mixed_flags)
endif()

if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(cuda_host)
  add_subdirectory(gpu)
endif()

if(JOINERY_BUILD_FUZZERS)
  glob_test_files(fuzz_sources fuzz/*.cpp)
  foreach(source IN LISTS fuzz_sources)
    cmake_path(GET source STEM name)
    add_executable(fuzz_${name} ${source})
    target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    target_compile_definitions(fuzz_${name} PRIVATE _GLIBCXX_ASSERTIONS)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    target_link_libraries(fuzz_${name} PRIVATE test_settings)
    add_test(NAME fuzz.${name} COMMAND fuzz_${name} -seed=1 -runs=100000 -max_total_time=15 -verbosity=0)
  endforeach()
endif()
