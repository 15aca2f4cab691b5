foreach(subject forms join list loops pace placement process reduce roles stress team)
  laneway_test(scatter_${subject} ${subject}.c)
  target_link_libraries(scatter_${subject} PRIVATE laneway_test_support)
endforeach()

laneway_test(scatter_no_memory no_memory.c)
target_link_libraries(scatter_no_memory PRIVATE laneway_test_support)
target_link_options(
  scatter_no_memory PRIVATE
  LINKER:--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=pthread_create)

target_link_options(scatter_pace PRIVATE LINKER:--wrap=lw_round_open,--wrap=lw_monitor_wake)
target_link_libraries(scatter_process PRIVATE m)
# So that the arithmetic stays on its side of a change of mode.
target_compile_options(scatter_process PRIVATE -frounding-math)

if(LANEWAY_HAVE_CXX)
  add_executable(scatter_exceptions exceptions.cpp)
  target_link_libraries(scatter_exceptions PRIVATE laneway)
  add_test(NAME scatter_exceptions COMMAND scatter_exceptions)
endif()

if(LANEWAY_SANITIZE OR LANEWAY_FUZZ OR CMAKE_CROSSCOMPILING)
  return()
endif()
laneway_sanitized_user(scatter_sanitized_user sanitized_user.c)
if(TARGET scatter_sanitized_user)
  foreach(call loop join)
    add_test(NAME scatter_sanitized_race_in_${call} COMMAND scatter_sanitized_user ${call})
    set_tests_properties(scatter_sanitized_race_in_${call}
                         PROPERTIES PASS_REGULAR_EXPRESSION "Location is global 'raced'")
  endforeach()
endif()
