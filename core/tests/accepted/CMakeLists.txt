laneway_test(accepted_test drain.c jobs.c line.c loops.c refusals.c slices.c)
target_link_libraries(accepted_test PRIVATE laneway_test_support)
