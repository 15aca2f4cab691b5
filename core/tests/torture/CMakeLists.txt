laneway_test(torture chaos.c choices.c groups.c jobs.c main.c order.c overload.c owners.c
             producers.c tokens.c)
target_link_libraries(torture PRIVATE laneway_test_support)
