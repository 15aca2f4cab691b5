laneway_test(lane_test batch.c capacity.c idle_and_room.c levels.c metrics.c order.c policies.c
             waiting_list.c waking.c workers.c)
target_link_libraries(lane_test PRIVATE laneway_test_support)
