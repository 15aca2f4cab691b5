harness_command(pattern laneway.c pattern.c plain.c referee.c)

harness_test(harness_pattern_test tests/pattern_test.c referee.c ../tests/shell.c)
if(TARGET harness_pattern_test)
  add_dependencies(harness_pattern_test harness_peers)
  target_compile_definitions(harness_pattern_test PRIVATE PLUGINS="")
endif()
