# A relocatable package: the headers, and what find_package(joinery) reads.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/joinery)
set(version_file ${PROJECT_BINARY_DIR}/joineryConfigVersion.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)

install(DIRECTORY include/joinery TYPE INCLUDE)
install(TARGETS joinery joinery_cuda EXPORT joineryTargets)
install(EXPORT joineryTargets NAMESPACE joinery:: DESTINATION ${package_dir})
install(FILES cmake/joineryConfig.cmake cmake/JoineryCompilers.cmake ${version_file} DESTINATION ${package_dir})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/joinery)
