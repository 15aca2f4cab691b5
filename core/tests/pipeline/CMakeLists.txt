laneway_test(pipeline_test endings.c flow.c)
target_link_libraries(pipeline_test PRIVATE laneway_test_support)
