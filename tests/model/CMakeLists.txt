add_test(NAME model COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh)
set_tests_properties(model PROPERTIES LABELS slow SKIP_RETURN_CODE 77 TIMEOUT 300)
