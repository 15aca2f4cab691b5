harness_command(scatter kernels.c scatter.c trees.c)

harness_test(harness_scatter_test tests/scatter_test.c kernels.c trees.c ../tests/shell.c)
if(TARGET harness_scatter_test)
  add_dependencies(harness_scatter_test harness_peers)
  target_compile_definitions(harness_scatter_test PRIVATE PLUGINS="")
endif()
