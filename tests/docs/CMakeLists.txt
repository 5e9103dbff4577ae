# These fail when the manual and the code part ways.
set(docs ${PROJECT_SOURCE_DIR}/docs)

add_executable(docs_pages pages_test.c)
redlock_target_defaults(docs_pages)
target_include_directories(docs_pages PRIVATE ../unit)
target_link_libraries(docs_pages PRIVATE unit_support)
target_compile_definitions(docs_pages PRIVATE DOCS="${docs}/")
add_test(NAME docs.pages COMMAND docs_pages)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
add_test(NAME docs.names COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/names_test.py)

add_test(NAME docs.alerts COMMAND promtool test rules ${CMAKE_CURRENT_SOURCE_DIR}/alerts_test.yml)

set_tests_properties(docs.pages docs.names docs.alerts PROPERTIES LABELS unit)
