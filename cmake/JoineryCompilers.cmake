# Refuses a C++ compiler that is older than those Joinery is tested with. nvcc chooses its own host compiler.
if((CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16) OR
   (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 22))
  message(FATAL_ERROR "Joinery needs GCC 16 or Clang 22 or later, not ${CMAKE_CXX_COMPILER} ${CMAKE_CXX_COMPILER_VERSION}. "
                      "Name a newer one in CMAKE_CXX_COMPILER")
endif()
