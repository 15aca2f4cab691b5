foreach(subject cgroup cpu_list places)
  laneway_test(topology_${subject} ${subject}.c)
  target_link_libraries(topology_${subject} PRIVATE laneway_test_support)
endforeach()
