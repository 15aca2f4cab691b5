laneway_test(property_test compare.c model_chains.c model_lanes.c parts.c property.c)
target_link_libraries(property_test PRIVATE laneway_test_support)
