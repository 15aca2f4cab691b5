harness_command(wide itself.c jobs.c lanes.c laters.c loops.c rig.c runtimes.c wide.c)

if(LANEWAY_TESTS AND NOT CMAKE_CROSSCOMPILING)
  set(operations all)
  if(LANEWAY_SANITIZE) # one or two from each file: the rest are too slow under a sanitizer
    set(operations evict,blocked-producers,join-any,timers-fire,reload,loop-map,harness-compare)
    string(APPEND operations ,group-tree,strand-messages,pipeline)
  endif()
  add_test(NAME wide_operations_pass_their_checks
           COMMAND harness wide --scale 1 --retries 0 --operation ${operations})
  add_test(NAME wide_operations_pass_their_checks_in_a_crowd
           COMMAND harness wide --scale 1 --retries 0 --crowding neighbour,threads --operation
                   group-tree,strand-messages,pipeline,timers-fire,fork-join,chain-on-lane)
endif()
