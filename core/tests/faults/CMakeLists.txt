laneway_test(faults_test around_lanes.c bad_arguments.c footprint.c lending.c lifecycle.c
             observing.c parts.c resources.c sweep.c work.c)
set(wrapped malloc calloc realloc aligned_alloc strdup free mmap munmap pthread_create pthread_join
            eventfd open fopen open_memstream lw_block_alloc)
if(NOT LANEWAY_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  list(APPEND wrapped pthread_key_create pthread_setspecific)
endif()
foreach(function ${wrapped})
  target_link_options(faults_test PRIVATE LINKER:--wrap=${function})
endforeach()

# The linker can redirect libyaml's allocations only if it is linked statically.
find_library(LANEWAY_YAML_ARCHIVE libyaml.a HINTS ${LANEWAY_YAML_LIBRARY_DIRS})
if(LANEWAY_YAML_ARCHIVE)
  target_link_libraries(faults_test PRIVATE
                        -Wl,--whole-archive ${LANEWAY_YAML_ARCHIVE} -Wl,--no-whole-archive)
else()
  message(STATUS "No libyaml.a: the tests will not make libyaml's allocations fail")
endif()
target_link_libraries(faults_test PRIVATE laneway_test_support)
