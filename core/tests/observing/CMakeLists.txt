laneway_test(observing_test contexts.c hooks.c views.c ../command/answer.c)
target_link_libraries(observing_test PRIVATE laneway_test_support)
if(LANEWAY_HAVE_CXX)
  target_sources(observing_test PRIVATE mangled.cpp)
  target_compile_definitions(observing_test PRIVATE HAVE_CXX)
endif()
# Without libdw, only exported functions have names.
set_target_properties(observing_test PROPERTIES ENABLE_EXPORTS ON)

pkg_check_modules(YAJL IMPORTED_TARGET yajl>=2.1)
if(YAJL_FOUND)
  laneway_test(trace_test trace_events.c trace_lifecycle.c trace_links.c reading.c
               ../command/answer.c)
  target_link_libraries(trace_test PRIVATE laneway_test_support PkgConfig::YAJL)
  set_target_properties(trace_test PROPERTIES ENABLE_EXPORTS ON)
else()
  message(STATUS "No yajl: traces will not be tested")
endif()

add_executable(observing_cost cost.c)
target_link_libraries(observing_cost PRIVATE laneway::laneway)
