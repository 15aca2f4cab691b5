# Each example checks its own results.
foreach(example hello server service quicksort)
  add_executable(example_${example} examples/${example}.c)
  target_link_libraries(example_${example} PRIVATE laneway::laneway)
endforeach()

add_test(NAME example_hello COMMAND example_hello)
set_tests_properties(example_hello PROPERTIES PASS_REGULAR_EXPRESSION "^hello, WORLD\n$")
add_test(NAME the_readme_shows_example_hello WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
         COMMAND sh -c "awk '/^```/ { inside = /c$/; next } inside' README.md | diff - docs/examples/hello.c")
add_test(NAME example_server
         COMMAND sh -c "printf 'status\\nbench compute 1000\\nlanes\\n' | \"$@\"" sh
                 ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:example_server>)
add_test(NAME example_service COMMAND example_service)
add_test(NAME example_quicksort COMMAND example_quicksort)
