add_library(harness_compare STATIC cases.c distances.c header.c latex.c number.c page.c pairing.c
                                   results.c sheet.c tables.c verdicts.c)
target_link_libraries(harness_compare PUBLIC harness_frame)

harness_command(compare commands.c compare.c)
harness_command(cases json.c)
target_link_libraries(harness PRIVATE harness_compare)

harness_test(compare_test tests/compare_test.c ../tests/shell.c)
if(TARGET compare_test)
  target_compile_definitions(compare_test PRIVATE PLUGINS=""
                             FORMAT_1="${CMAKE_CURRENT_SOURCE_DIR}/tests/format-1")
  add_test(NAME plot_test COMMAND ${PROJECT_SOURCE_DIR}/scripts/tests/plot_test.py
                                  $<TARGET_FILE:harness>)
  set_tests_properties(plot_test PROPERTIES SKIP_RETURN_CODE 77)
endif()
if(LANEWAY_TESTS)
  laneway_fuzzer(results_fuzzer tests/results_fuzzer.c CORPUS tests/format-1
                 DICTIONARY tests/results.dict)
  target_link_libraries(results_fuzzer PRIVATE harness_compare)
endif()
if(LANEWAY_INSTALL)
  # The script stays beside its modules, and the command is a link to it.
  set(scripts ${PROJECT_SOURCE_DIR}/scripts)
  install(PROGRAMS ${scripts}/plot DESTINATION ${CMAKE_INSTALL_DATADIR}/laneway/plot)
  install(FILES ${scripts}/lib/cases.py ${scripts}/lib/charts.py ${scripts}/lib/drawing.py
          DESTINATION ${CMAKE_INSTALL_DATADIR}/laneway/plot/lib)
  file(RELATIVE_PATH to_data ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR})
  file(CREATE_LINK ${to_data}/laneway/plot/plot ${CMAKE_CURRENT_BINARY_DIR}/laneway-plot SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/laneway-plot TYPE BIN)
endif()
