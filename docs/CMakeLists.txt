# Each example checks its own results.
add_custom_target(examples)
foreach(example hello server service quicksort traffic walk)
  add_executable(example_${example} examples/${example}.c)
  target_link_libraries(example_${example} PRIVATE laneway::laneway)
  add_dependencies(examples example_${example})
endforeach()
target_sources(example_service PRIVATE examples/service_client.c)
target_link_libraries(example_traffic PRIVATE m)

add_test(NAME example_hello COMMAND example_hello)
set_tests_properties(example_hello PROPERTIES PASS_REGULAR_EXPRESSION "^hello, WORLD\n$")
add_test(NAME the_readme_shows_example_hello WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
         COMMAND sh -c "awk '/^```/ { inside = /c$/; next } inside' README.md | diff - docs/examples/hello.c")
add_test(NAME example_server
         COMMAND sh -c "printf 'status\\nbench compute 1000\\nlanes\\n' | \"$@\"" sh
                 ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:example_server>)
add_test(NAME example_service COMMAND example_service 2 uneven 0.5)
add_test(NAME example_service_at_its_limits COMMAND example_service 50 chained 0.5)
add_test(NAME example_quicksort COMMAND example_quicksort)
add_test(NAME example_walk COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples/tests/walk
                                   ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:example_walk>)

pkg_check_modules(ZLIB IMPORTED_TARGET zlib)
if(ZLIB_FOUND)
  add_executable(example_gzip examples/gzip.c)
  target_link_libraries(example_gzip PRIVATE laneway::laneway PkgConfig::ZLIB)
  add_dependencies(examples example_gzip)
  add_test(NAME example_gzip COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples/tests/gzip
                                     ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:example_gzip>)
endif()

if(LANEWAY_HAVE_CXX)
  add_executable(example_tour examples/tour.cpp)
  # CMake falls back to the latest standard that the compiler has.
  set_target_properties(example_tour PROPERTIES CXX_STANDARD 20)
  target_link_libraries(example_tour PRIVATE laneway::laneway)
  add_dependencies(examples example_tour)
  add_test(NAME example_tour COMMAND example_tour)
  set_tests_properties(example_tour PROPERTIES PASS_REGULAR_EXPRESSION "^42, 0 1 4 9 16 and 500\n$")
endif()
add_test(NAME the_cxx_page_shows_example_tour WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
         COMMAND sh -c "! awk '/^```/ { inside = /cpp$/; next } inside' cxx.md | grep -vxFf examples/tour.cpp")

# The interpreter cannot load a library that is sanitized, or built for another machine.
find_program(LANEWAY_PYTHON python3)
if(LANEWAY_PYTHON AND NOT LANEWAY_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME example_tasks_in_python
           COMMAND ${LANEWAY_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/examples/tasks.py $<TARGET_FILE:laneway>)
  set_tests_properties(example_tasks_in_python PROPERTIES PASS_REGULAR_EXPRESSION
                       "^42\na stage raised ValueError\n0 objects are still held\n$")
endif()

if(LANEWAY_PYTHON AND TARGET harness AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME examples_are_recorded_and_replayed
           COMMAND ${LANEWAY_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/examples/tests/replay
                   $<TARGET_FILE:harness> $<TARGET_FILE:example_service> $<TARGET_FILE:example_traffic>)
endif()

if(NOT LANEWAY_PYTHON)
  return()
endif()

# The tutorial's steps are assembled from the page, so they cannot differ from it.
set(steps ${CMAKE_CURRENT_BINARY_DIR}/tutorial)
set(last_step 6)
set(assembled ${steps}/primes.yml)
function(tutorial_test name step source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE laneway::laneway)
  add_dependencies(${name} tutorial_steps)
  add_dependencies(examples ${name})
  add_test(NAME ${name} WORKING_DIRECTORY ${steps}
           COMMAND ${LANEWAY_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/tests/primes.py ${step}
                   ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${name}>)
endfunction()
foreach(step RANGE 1 ${last_step})
  list(APPEND assembled ${steps}/step${step}.c)
  tutorial_test(tutorial_step_${step} ${step} ${steps}/step${step}.c)
endforeach()
add_custom_command(OUTPUT ${assembled} DEPENDS tutorial.md tests/steps.py
                   COMMAND ${LANEWAY_PYTHON} tests/steps.py tutorial.md ${steps}
                   WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_custom_target(tutorial_steps DEPENDS ${assembled})
if(LANEWAY_HAVE_CXX)
  tutorial_test(tutorial_in_cxx ${last_step} examples/primes.cpp)
endif()
math(EXPR no_step "${last_step} + 1")
add_test(NAME the_tutorial_ends_with_example_primes WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
         COMMAND sh -c "diff \"$0/step${last_step}.c\" examples/primes.c && diff \"$0/primes.yml\" examples/primes.yml && test ! -e \"$0/step${no_step}.c\"" ${steps})
add_test(NAME the_tutorial_shows_example_primes_in_cxx WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
         COMMAND sh -c "! awk '/^```/ { inside = /cpp$/; next } inside' tutorial.md | grep -vxFf examples/primes.cpp")
