if(NOT LANEWAY_MODEL_CHECKS)
  return()
endif()
include(${PROJECT_SOURCE_DIR}/harness/model/engine/engine.cmake)
if(NOT TARGET model_engine)
  return()
endif()

# Every source of the library, but those that the model stands in for.
get_target_property(core_sources laneway_objects SOURCES)
list(FILTER core_sources EXCLUDE REGEX "/core/base/(clock|fence|memory|park|thread)\\.c$")
get_target_property(backend_sources laneway_backends SOURCES)
foreach(source IN LISTS backend_sources)
  get_property(definitions SOURCE ${source} TARGET_DIRECTORY laneway_backends
               PROPERTY COMPILE_DEFINITIONS)
  set_property(SOURCE ${source} PROPERTY COMPILE_DEFINITIONS ${definitions})
endforeach()
file(GLOB checks CONFIGURE_DEPENDS checks/*.c)

add_library(model_subject SHARED ${core_sources} ${backend_sources} ${checks} system.c)
target_include_directories(model_subject PRIVATE ${PROJECT_SOURCE_DIR}/core)
target_compile_definitions(model_subject PRIVATE LW_CHECKS=1
                           $<TARGET_PROPERTY:laneway_objects,COMPILE_DEFINITIONS>)
# The sanitizer's hooks, but not its runtime. Thread-locals must be found by a call, and copies must
# be calls, for the stand-ins to see them.
target_compile_options(model_subject PRIVATE -O1 -g -fsanitize=thread -ftls-model=global-dynamic
                       "-Dtls_model(model)=")
set_property(SOURCE system.c PROPERTY COMPILE_OPTIONS -fno-sanitize=thread)
target_link_options(model_subject PRIVATE LINKER:-z,now LINKER:-z,relro
                    LINKER:--wrap=lw_usable_cpus,--wrap=lw_cpus_read,--wrap=lw_block_free
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/subject.map)
target_link_libraries(model_subject PRIVATE model_stand_ins $<TARGET_PROPERTY:laneway,LINK_LIBRARIES>)
set_target_properties(model_subject PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)

add_executable(model driver/main.cpp driver/mutation.cpp)
target_compile_definitions(model PRIVATE SOURCE_ROOT="${PROJECT_SOURCE_DIR}"
                           BUILD_ROOT="${CMAKE_BINARY_DIR}")
target_link_libraries(model PRIVATE model_engine -Wl,--no-as-needed model_subject)

add_test(NAME model COMMAND model)
add_test(NAME model_mutations COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/mutations $<TARGET_FILE:model>)
# A part takes half a minute, but minutes if it draws an ordering whose loss is seldom seen.
set_tests_properties(model_mutations PROPERTIES TIMEOUT 7200)
