laneway_test(races_test cycles.c drain.c graphs.c hooks.c hops.c lending.c pressure.c sealing.c
             unlock.c)
target_link_libraries(races_test PRIVATE laneway_test_support)
target_link_options(races_test PRIVATE LINKER:--wrap=pthread_mutex_unlock)
