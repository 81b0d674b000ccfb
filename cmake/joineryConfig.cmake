include(CMakeFindDependencyMacro)
find_dependency(Threads)

include("${CMAKE_CURRENT_LIST_DIR}/JoineryCuda20.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/joineryTargets.cmake")
