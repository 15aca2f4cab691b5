# The weak-memory engine, for `harness model` and for the library's own checks. Where it can be
# built, this defines model_engine, for a program, and model_stand_ins, for the subject that it runs.
if(TARGET model_engine OR NOT LANEWAY_HAVE_CXX OR LANEWAY_SANITIZE OR LANEWAY_FUZZ
   OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()
find_path(LANEWAY_RELACY_INCLUDE relacy/relacy.hpp)
pkg_check_modules(LANEWAY_MODEL_LIBDW QUIET IMPORTED_TARGET GLOBAL libdw)
if(NOT LANEWAY_RELACY_INCLUDE OR NOT LANEWAY_MODEL_LIBDW_FOUND)
  return()
endif()
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH model_folder)

file(GLOB engine_sources CONFIGURE_DEPENDS ${model_folder}/engine/*.cpp)
add_library(model_engine OBJECT ${engine_sources})
target_include_directories(model_engine PUBLIC ${model_folder} ${PROJECT_SOURCE_DIR}/core/include)
target_include_directories(model_engine SYSTEM PRIVATE ${LANEWAY_RELACY_INCLUDE})
# Relacy switches stacks with longjmp, which a fortified C library refuses. With no PIE, the model's
# heap and stacks have the same addresses in every run, so a subject that hashes them replays.
target_compile_options(model_engine PRIVATE -O3 -U_FORTIFY_SOURCE)
target_link_options(model_engine INTERFACE -no-pie)
target_link_libraries(model_engine PUBLIC PkgConfig::LANEWAY_MODEL_LIBDW)

file(GLOB stand_in_sources CONFIGURE_DEPENDS ${model_folder}/subject/*.c
     ${model_folder}/contract/*.c)
add_library(model_stand_ins OBJECT ${stand_in_sources})
target_include_directories(model_stand_ins PUBLIC ${model_folder} ${PROJECT_SOURCE_DIR}/core/include)
target_compile_definitions(model_stand_ins PUBLIC LW_ATOMICS_SHIM="subject/shim.h")
# No debugging information, so that no report points into them.
target_compile_options(model_stand_ins PUBLIC -fno-builtin -U_FORTIFY_SOURCE -Wno-pedantic
                       PRIVATE -O2 -g0)
set_target_properties(model_stand_ins PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                 INTERPROCEDURAL_OPTIMIZATION OFF)
set_target_properties(model_engine model_stand_ins PROPERTIES UNITY_BUILD OFF)
