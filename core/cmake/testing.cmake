enable_testing()
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka>=1.1)

# laneway_test(NAME SOURCE...): one cmocka program, which may also include core's own headers.
function(laneway_test name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/core)
  target_link_libraries(${name} PRIVATE laneway_static PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

# Builds every fuzzer, and nothing else.
add_custom_target(fuzzers)

# laneway_fuzzer(NAME SOURCE... [CORPUS folder] [DICTIONARY file]): a target whose sources define
# LLVMFuzzerTestOneInput. With LANEWAY_FUZZ it is a program, and a test with the label "fuzz".
# Without, it is only compiled.
function(laneway_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "CORPUS;DICTIONARY" "")
  if(LANEWAY_FUZZ)
    add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers ${name})

    # libFuzzer writes its finds into the first folder, which keeps them out of the source tree.
    set(inputs ${CMAKE_CURRENT_BINARY_DIR}/${name}.corpus)
    file(MAKE_DIRECTORY ${inputs})
    if(arg_CORPUS)
      cmake_path(ABSOLUTE_PATH arg_CORPUS)
      list(APPEND inputs ${arg_CORPUS})
    endif()
    if(arg_DICTIONARY)
      cmake_path(ABSOLUTE_PATH arg_DICTIONARY)
      list(APPEND inputs -dict=${arg_DICTIONARY})
    endif()
    set(seconds "$([ \"$LANEWAY_LONG\" = 1 ] && echo 600 || echo 10)")
    add_test(NAME ${name} COMMAND sh -c "exec \"$@\" -max_total_time=${seconds}" sh
                                  $<TARGET_FILE:${name}> -timeout=10 -malloc_limit_mb=256 ${inputs})
    set_tests_properties(${name} PROPERTIES LABELS fuzz)
  else()
    add_library(${name} OBJECT ${arg_UNPARSED_ARGUMENTS})
  endif()
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/core)
  target_link_libraries(${name} PRIVATE laneway_static)
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:C>:-Wno-missing-prototypes>)
endfunction()

# laneway_sanitized_user(NAME SOURCE): a test built with ThreadSanitizer against the ordinary library.
# It is left out where such a program cannot run.
function(laneway_sanitized_user name source)
  include(CheckCSourceRuns)
  set(CMAKE_REQUIRED_FLAGS -fsanitize=thread)
  check_c_source_runs("int main(void) { return 0; }" LANEWAY_TSAN_RUNS)
  if(LANEWAY_TSAN_RUNS)
    add_executable(${name} ${source})
    target_compile_options(${name} PRIVATE -fsanitize=thread)
    target_link_options(${name} PRIVATE -fsanitize=thread)
    target_link_libraries(${name} PRIVATE laneway)
    add_test(NAME ${name} COMMAND ${name})
  endif()
endfunction()
