harness_command(queue bound.c measure.c parameters.c placement.c queue.c rank.c shapes.c subject.c)
target_link_libraries(harness PRIVATE PkgConfig::LANEWAY_HWLOC)

if(LANEWAY_TESTS AND NOT CMAKE_CROSSCOMPILING)
  harness_test(harness_queue_parts tests/parts_test.c placement.c rank.c)
  target_link_libraries(harness_queue_parts PRIVATE PkgConfig::LANEWAY_HWLOC)

  add_library(queue_plugin MODULE tests/plugin.c)
  target_link_libraries(queue_plugin PRIVATE laneway)
  set_target_properties(queue_plugin PROPERTIES PREFIX "")
  harness_test(harness_queue_command tests/command_test.c ../tests/shell.c)
  target_compile_definitions(harness_queue_command PRIVATE PLUGINS="${CMAKE_CURRENT_BINARY_DIR}")
  add_dependencies(harness_queue_command queue_plugin)
endif()
