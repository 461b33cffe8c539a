# A wheel takes the `runtime` and `python` components.

include(CMakePackageConfigHelpers)

file(RELATIVE_PATH programs_to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET tidemill PROPERTY INSTALL_RPATH "$ORIGIN/${programs_to_libraries}")

install(TARGETS tidemill COMPONENT runtime)
install(TARGETS tidemill_shared EXPORT tidemill LIBRARY COMPONENT runtime NAMELINK_COMPONENT development)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT development)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tidemill)
install(EXPORT tidemill NAMESPACE tidemill:: FILE tidemill-config.cmake DESTINATION ${package_folder}
        COMPONENT development)
write_basic_package_version_file(tidemill-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tidemill-config-version.cmake DESTINATION ${package_folder}
        COMPONENT development)
