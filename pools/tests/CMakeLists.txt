# The sanitizers lose track of a thread that changes stacks.
if(NOT LANEWAY_SANITIZE)
  laneway_test(pools_test pools_test.c simulation.c)
  foreach(function lw_now lw_park lw_unpark lw_spin lw_back_off sched_yield pthread_cond_wait
                   pthread_cond_signal pthread_cond_broadcast)
    target_link_options(pools_test PRIVATE LINKER:--wrap=${function})
  endforeach()
endif()
