# Each public header compiles alone, twice over, as strict C11 and as C++.
set(include ${PROJECT_SOURCE_DIR}/core/include)
set(check sh ${CMAKE_CURRENT_SOURCE_DIR}/compile-each ${include})
if(CMAKE_SYSROOT)
  set(sysroot --sysroot=${CMAKE_SYSROOT})
endif()
add_test(NAME headers_compile_as_c11 COMMAND ${check} ${CMAKE_C_COMPILER} -x c -std=c11 ${sysroot})
add_test(NAME ignored_statuses_warn
         COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/ignored-statuses ${include} ${CMAKE_C_COMPILER} ${sysroot})
if(LANEWAY_HAVE_CXX)
  foreach(standard 11 20)
    add_test(NAME headers_compile_as_cxx${standard}
             COMMAND ${check} ${CMAKE_CXX_COMPILER} -x c++ -std=c++${standard} ${sysroot})
  endforeach()
endif()

laneway_test(sizes_test sizes_test.c)
target_link_libraries(sizes_test PRIVATE laneway_test_support)
