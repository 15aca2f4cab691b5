find_package(Python3 COMPONENTS Interpreter)
if(CMAKE_CROSSCOMPILING OR NOT Python3_FOUND)
  return()
endif()

add_test(NAME layers_call_one_way
         COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/.ci/check_symbols.py
                 "$<TARGET_OBJECTS:laneway_objects>")

add_executable(static_hello ${PROJECT_SOURCE_DIR}/docs/examples/hello.c)
target_link_libraries(static_hello PRIVATE laneway::static)
add_test(NAME static_hello_takes_only_what_it_calls COMMAND ${CMAKE_NM} $<TARGET_FILE:static_hello>)
set_tests_properties(static_hello_takes_only_what_it_calls
                     PROPERTIES PASS_REGULAR_EXPRESSION " lw_open\n"
                                FAIL_REGULAR_EXPRESSION " lw_(load_run|command|prometheus_text)\n")
