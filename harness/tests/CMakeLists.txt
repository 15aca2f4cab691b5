if(NOT LANEWAY_TESTS OR CMAKE_CROSSCOMPILING)
  return()
endif()

harness_test(harness_frame_test frame_test.c)
harness_test(harness_program_test program_test.c shell.c)

foreach(kind sound wrong_abi no_symbol)
  add_library(test_plugin_${kind} MODULE plugin.c)
  target_link_libraries(test_plugin_${kind} PRIVATE laneway)
  set_target_properties(test_plugin_${kind} PROPERTIES PREFIX "" OUTPUT_NAME ${kind})
  add_dependencies(harness_program_test test_plugin_${kind})
endforeach()
target_compile_definitions(test_plugin_wrong_abi PRIVATE WRONG_ABI)
target_compile_definitions(test_plugin_no_symbol PRIVATE LW_MODULE_SYMBOL=misnamed)

add_dependencies(harness_program_test harness_peers)
target_compile_definitions(harness_program_test PRIVATE PLUGINS="${CMAKE_CURRENT_BINARY_DIR}")

find_program(LANEWAY_PYTHON python3)
if(LANEWAY_PYTHON AND EXISTS ${PROJECT_SOURCE_DIR}/results/commands.txt)
  add_test(NAME the_figures_match_the_results WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
           COMMAND sh -c "scripts/lib/figures.py results docs/figures.md | diff - docs/figures.md &&
                          scripts/lib/figures.py results README.md | diff - README.md")
  set_tests_properties(the_figures_match_the_results PROPERTIES
                       ENVIRONMENT "LANEWAY_HARNESS=$<TARGET_FILE:harness>;PYTHONDONTWRITEBYTECODE=1")
  add_test(NAME the_leads_are_measured_twice COMMAND ${PROJECT_SOURCE_DIR}/scripts/tests/results_test)
endif()

add_test(NAME one_command_makes_a_papers_figure_and_table
         COMMAND ${PROJECT_SOURCE_DIR}/scripts/tests/paper_test $<TARGET_FILE:harness>
                 ${PROJECT_SOURCE_DIR}/docs/template/my_queue.c)
set_tests_properties(one_command_makes_a_papers_figure_and_table PROPERTIES SKIP_RETURN_CODE 77)
