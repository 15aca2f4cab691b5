add_library(harness_stats STATIC distance.c stats.c)
target_include_directories(harness_stats PUBLIC .)
target_link_libraries(harness_stats PUBLIC m)

if(LANEWAY_TESTS)
  laneway_test(stats_test tests/stats_test.c)
  target_link_libraries(stats_test PRIVATE harness_stats)
endif()
