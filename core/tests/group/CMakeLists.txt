laneway_test(group_test endings.c guards.c lifecycle.c members.c sharing.c)
target_link_libraries(group_test PRIVATE laneway_test_support)

laneway_test(group_refused_fence_test refused_fence.c)
target_link_options(group_refused_fence_test PRIVATE LINKER:--wrap=lw_heavy_fence)
target_link_libraries(group_refused_fence_test PRIVATE laneway_test_support)

if(LANEWAY_HAVE_CXX)
  add_executable(group_exceptions_test exceptions.cpp)
  target_link_libraries(group_exceptions_test PRIVATE laneway)
  add_test(NAME group_exceptions_test COMMAND group_exceptions_test)
endif()
