include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/redlock)

install(TARGETS redlock_shared redlock_static EXPORT redlock
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/redlock TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/libredlock)

install(EXPORT redlock NAMESPACE redlock:: FILE redlock-targets.cmake DESTINATION ${package_dir})
configure_file(cmake/redlock-config.cmake.in redlock-config.cmake @ONLY)
write_basic_package_version_file(redlock-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/redlock-config.cmake
              ${PROJECT_BINARY_DIR}/redlock-config-version.cmake
        DESTINATION ${package_dir})

# redlock.pc finds the rest from its own place, so `cmake --install --prefix` and a moved tree work.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
           OUTPUT_VARIABLE pc_prefix)
foreach(kind LIBDIR INCLUDEDIR)
    set(pc_${kind} "\${prefix}")
    cmake_path(APPEND pc_${kind} ${CMAKE_INSTALL_${kind}}) # an absolute one replaces the prefix
endforeach()
set(pc_private_modules hiredis)
if(REDLOCK_TLS)
    string(APPEND pc_private_modules ", openssl")
endif()
configure_file(cmake/redlock.pc.in redlock.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/redlock.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
