set(aged bbq ring scq vyukov)
if(LANEWAY_CK)
  list(APPEND aged ck)
endif()
list(TRANSFORM aged REPLACE "(.+)" "aged_\\1.c")
laneway_test(queue_conformance conformance_test.c variants.c ${aged})
target_link_libraries(queue_conformance PRIVATE laneway_test_support)
target_include_directories(queue_conformance SYSTEM PRIVATE ${LANEWAY_CK_LIB_INCLUDE_DIRS})

foreach(queue ring sharded)
  laneway_test(queue_${queue} ${queue}_test.c)
  target_link_libraries(queue_${queue} PRIVATE laneway_test_support)
endforeach()

# Compiled here too, so that warnings and linters see it.
file(GLOB template ${PROJECT_SOURCE_DIR}/docs/template/*.c)
add_library(backend_template OBJECT ${template})
target_link_libraries(backend_template PRIVATE laneway)

# These make builds of their own, so one plain build of ours is enough to run them.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT (LANEWAY_SANITIZE OR CMAKE_CROSSCOMPILING))
  add_test(NAME backend_swap COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/swap_test.sh ${PROJECT_SOURCE_DIR})
  if(LANEWAY_HARNESS AND LANEWAY_INSTALL)
    add_test(NAME backend_guide COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/guide_test.sh
                                        ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  endif()
endif()
