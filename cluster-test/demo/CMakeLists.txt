add_executable(redlock_demo demo.c)
redlock_target_defaults(redlock_demo)
set_target_properties(redlock_demo PROPERTIES OUTPUT_NAME redlock-demo)
target_link_libraries(redlock_demo PRIVATE redlock::redlock cluster_support)

add_test(NAME demo COMMAND redlock_demo)
add_test(NAME demo_fails_without_the_lock COMMAND redlock_demo --no-lock)
set_tests_properties(demo demo_fails_without_the_lock PROPERTIES LABELS cluster)
set_tests_properties(demo_fails_without_the_lock PROPERTIES PASS_REGULAR_EXPRESSION "WRONG TOTAL")
