laneway_test(timer_test after.c deadlines.c every.c times.c timeout.c wall_clock.c)
target_link_libraries(timer_test PRIVATE laneway_test_support)
target_link_options(timer_test PRIVATE LINKER:--wrap=clock_gettime)
