if(NOT LANEWAY_HAVE_CXX)
  return()
endif()

add_executable(laneway-cxx-overhead overhead.cpp)
target_link_libraries(laneway-cxx-overhead PRIVATE laneway)
if(LANEWAY_TESTS)
  add_test(NAME the_cxx_benchmark_passes_its_checks COMMAND laneway-cxx-overhead 1)
endif()
