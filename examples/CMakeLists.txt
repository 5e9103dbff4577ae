find_package(SQLite3 3.35 REQUIRED)

foreach(example reserve_stock approve_document scheduled_job async_service)
    add_executable(${example} ${example}.c)
    redlock_target_defaults(${example})
    target_link_libraries(${example} PRIVATE redlock::redlock)
endforeach()
target_link_libraries(reserve_stock PRIVATE SQLite::SQLite3)
target_link_libraries(approve_document PRIVATE SQLite::SQLite3)
