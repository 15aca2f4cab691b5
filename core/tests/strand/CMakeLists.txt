laneway_test(strand_test deadlines.c idleness.c lifecycle.c order.c room.c shares.c turns.c)
    target_link_libraries(strand_test PRIVATE laneway_test_support)
