# pkg-config is the one way in which every system describes these libraries. To use another copy
# of one, put its prefix in CMAKE_PREFIX_PATH.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# The library's own carry our prefix, so that they cannot clash with an enclosing project's.
pkg_check_modules(REDLOCK_LIBUV REQUIRED IMPORTED_TARGET libuv>=1.43)
pkg_check_modules(REDLOCK_HIREDIS REQUIRED IMPORTED_TARGET hiredis>=0.14)
if(REDLOCK_TLS)
    pkg_check_modules(REDLOCK_OPENSSL REQUIRED IMPORTED_TARGET openssl>=3)
endif()
find_path(REDLOCK_UTHASH_INCLUDE_DIR uthash.h REQUIRED)

if(REDLOCK_BUILD_CLI OR REDLOCK_BUILD_TESTS)
    pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
endif()
if(REDLOCK_BUILD_TESTS)
    pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
endif()
