harness_command(model command.c compile.c assembly.c)

# Where the command finds the rest of itself, from the program's folder. In a build it is here.
set(parts ${CMAKE_INSTALL_LIBDIR}/laneway/model)
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(CONFIGURE OUTPUT places.h CONTENT "#define MODEL_INSTALLED_PARTS \"${to_libraries}/laneway/model\"
#define MODEL_INSTALLED_HEADERS \"${to_headers}\"\n")
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/core/include ${CMAKE_CURRENT_BINARY_DIR}/include SYMBOLIC)

include(engine/engine.cmake)
if(TARGET model_engine)
  add_executable(model_runner runner/main.cpp runner/search.cpp runner/weaken.cpp)
  # Static, and exporting only the model, so that a queue cannot reach code that it does not see.
  target_link_libraries(model_runner PRIVATE model_engine laneway_static ${CMAKE_DL_LIBS})
  target_link_options(model_runner PRIVATE
                      LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/runner/exports.list)
  set_target_properties(model_runner PROPERTIES OUTPUT_NAME runner)

  file(GLOB plugin_sources CONFIGURE_DEPENDS plugin/*.c)
  add_library(model_plugin STATIC ${plugin_sources})
  target_link_libraries(model_plugin PRIVATE model_stand_ins)
  # The engine finds a line of source by walking up from the frame of a hook.
  target_compile_options(model_plugin PRIVATE -O2 -g0 -fno-omit-frame-pointer)
  set_target_properties(model_plugin PROPERTIES OUTPUT_NAME stand-ins POSITION_INDEPENDENT_CODE ON
                                                INTERPROCEDURAL_OPTIMIZATION OFF UNITY_BUILD OFF)
  add_dependencies(harness model_runner model_plugin)
  if(LANEWAY_INSTALL)
    install(TARGETS model_runner model_plugin DESTINATION ${parts})
    # The runner has Relacy compiled in, so its notice goes along where the system keeps one.
    install(FILES ${LANEWAY_RELACY_INCLUDE}/../share/doc/relacy-dev/copyright OPTIONAL
            DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/laneway RENAME copyright.relacy)
  endif()
endif()

if(LANEWAY_TESTS)
  add_subdirectory(tests)
endif()
