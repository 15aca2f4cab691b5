# Link a test to this and include "support.h". It brings a main(), unless the test has its own.
add_library(laneway_test_support STATIC clock.c log.c probes.c rig.c runner.c scale.c waiting.c)
target_include_directories(laneway_test_support PUBLIC . ${PROJECT_SOURCE_DIR}/core)
target_link_libraries(laneway_test_support PUBLIC laneway_static PkgConfig::CMOCKA)
target_link_options(laneway_test_support INTERFACE
                    LINKER:--wrap=lw_now,--wrap=lw_ticks,--wrap=lw_ns_per_tick,--wrap=lw_park
                    LINKER:--undefined=__wrap_lw_now)
if(LANEWAY_SANITIZE OR CMAKE_CROSSCOMPILING)
  target_compile_definitions(laneway_test_support PUBLIC INSTRUMENTED=1)
else()
  target_compile_definitions(laneway_test_support PUBLIC INSTRUMENTED=0)
endif()
