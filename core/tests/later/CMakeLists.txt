laneway_test(later_test cancel.c deep.c foreign.c gather.c observers.c ownership.c payloads.c
             races.c rings.c sources.c stages.c)
target_link_libraries(later_test PRIVATE laneway_test_support)
