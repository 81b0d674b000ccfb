# unit.cpp is compiled once for each level of the instruction set, and all are linked into one program.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(levels x86-64 x86-64-v3 x86-64-v4)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(levels armv8-a armv8-a+crc)
else()
  return()
endif()

add_executable(mixed_flags_test mixed_flags_test.cpp)
target_link_libraries(mixed_flags_test PRIVATE catch_main)
add_test(NAME mixed_flags COMMAND mixed_flags_test)

# In ascending order: the linker keeps the first copy of an inline function, and every caller must be able to run it.
foreach(level IN LISTS levels)
  list(FIND levels ${level} index)
  add_library(mixed_flags_unit${index} OBJECT unit.cpp)
  target_compile_definitions(mixed_flags_unit${index} PRIVATE UNIT_LEVEL=${index})
  target_compile_options(mixed_flags_unit${index} PRIVATE -O2 -march=${level})
  target_link_libraries(mixed_flags_unit${index} PRIVATE joinery::joinery)
  target_link_libraries(mixed_flags_test PRIVATE mixed_flags_unit${index})
endforeach()
