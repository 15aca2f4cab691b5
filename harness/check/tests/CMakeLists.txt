harness_test(check_judge judge_test.c ../judge.c)
if(CMAKE_CROSSCOMPILING)
  return()
endif()

# The part of the seeded set that the tests use. seeded/catch-rate runs all of it.
file(GLOB sound seeded/sound/*.c)
set(faulty batch_out_of_order counters_of_16_bits freed_on_detach malloc_called_lock_free no_recheck
           rare_loss relaxed_publish ring_called_lock_free stale_hint stolen_bits zero_means_empty)
list(TRANSFORM faulty REPLACE "(.+)" "seeded/faulty/\\1.c")
add_custom_target(check_plugins)
foreach(source broken_backends.c declared_queue.c ${sound} ${faulty})
  get_filename_component(name ${source} NAME_WE)
  add_library(check_plugin_${name} MODULE ${source})
  target_link_libraries(check_plugin_${name} PRIVATE laneway)
  target_compile_options(check_plugin_${name} PRIVATE -g)
  set_target_properties(check_plugin_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name})
  add_dependencies(check_plugins check_plugin_${name})
endforeach()

foreach(name broken seeded)
  harness_test(check_${name} ${name}_test.c ../../tests/shell.c)
  add_dependencies(check_${name} check_plugins)
  target_compile_definitions(
    check_${name} PRIVATE PLUGINS="${CMAKE_CURRENT_BINARY_DIR}"
                          SANITIZERS="${LANEWAY_SANITIZE}"
                          HAS_LINES=$<BOOL:${LANEWAY_STACK_DUMPS}>)
endforeach()
