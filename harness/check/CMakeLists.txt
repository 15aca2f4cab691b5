if(LANEWAY_STACK_DUMPS)
  set(symbols symbols/libdw.c)
  target_link_libraries(harness PRIVATE PkgConfig::LANEWAY_LIBDW)
else()
  set(symbols symbols/dladdr.c)
endif()
harness_command(check capacity.c check.c crew.c excerpt.c freeze.c judge.c pool.c recorder.c
                scenarios.c stack.c stage.c verdict.c ${symbols})
target_link_libraries(harness PRIVATE rt ${CMAKE_DL_LIBS})

if(LANEWAY_TESTS)
  add_subdirectory(tests)
endif()
