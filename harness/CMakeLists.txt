include(GNUInstallDirs)
set(CMAKE_UNITY_BUILD OFF) # each file keeps its static names, such as "options", to itself
pkg_check_modules(NETTLE REQUIRED IMPORTED_TARGET nettle)
find_library(LANEWAY_LIBCSV csv REQUIRED)

string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(flags "${CMAKE_BUILD_TYPE} ${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${build_type}}")
if(LANEWAY_SANITIZE)
  string(APPEND flags " -fsanitize=${LANEWAY_SANITIZE}")
endif()
add_custom_target(
  harness_build_facts
  COMMAND ${CMAKE_COMMAND} "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DFLAGS=${flags}"
          "-DCOMPILER=${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}"
          "-DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/build_facts.h"
          -P ${CMAKE_CURRENT_SOURCE_DIR}/frame/build_facts.cmake
  BYPRODUCTS build_facts.h
  VERBATIM)

# What every command stands on. It links the shared library, as users' programs and plugins do.
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(GLOB frame_sources CONFIGURE_DEPENDS frame/*.c)
add_library(harness_frame STATIC ${frame_sources})
add_dependencies(harness_frame harness_build_facts)
target_include_directories(harness_frame PUBLIC . ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(harness_frame
                           PRIVATE HARNESS_INSTALLED_PEERS="${to_libraries}/laneway/peers")
target_link_libraries(harness_frame PUBLIC laneway harness_stats m ${LANEWAY_LIBCSV}
                      PRIVATE PkgConfig::NETTLE ${CMAKE_DL_LIBS})

add_executable(harness main.c)
target_link_libraries(harness PRIVATE harness_frame)
if(LANEWAY_INSTALL)
  install(TARGETS harness)
endif()

# harness_command(NAME SOURCE...): a subcommand, whose sources define NAME_command.
function(harness_command name)
  target_sources(harness PRIVATE ${ARGN})
  set_property(TARGET harness APPEND PROPERTY COMMANDS ${name})
endfunction()

# harness_peer(FAMILY NAME SOURCE...): the plugin peers/FAMILY/NAME.so, as target peer_FAMILY_NAME.
add_custom_target(harness_peers)
function(harness_peer family name)
  set(target peer_${family}_${name})
  add_library(${target} MODULE ${ARGN})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/harness)
  target_link_libraries(${target} PRIVATE laneway)
  set_target_properties(
    ${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name} INSTALL_RPATH "$ORIGIN/../../.."
                         C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden
                         LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/harness/peers/${family})
  add_dependencies(harness_peers ${target})
  if(LANEWAY_INSTALL)
    install(TARGETS ${target} DESTINATION ${CMAKE_INSTALL_LIBDIR}/laneway/peers/${family}
            COMPONENT peers)
  endif()
endfunction()

# harness_test(NAME SOURCE...): a cmocka program on the frame. HARNESS_PROGRAM is the harness's path.
function(harness_test name)
  if(LANEWAY_TESTS AND NOT CMAKE_CROSSCOMPILING)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE harness_frame PkgConfig::CMOCKA)
    target_compile_definitions(${name} PRIVATE HARNESS_PROGRAM="$<TARGET_FILE:harness>")
    add_dependencies(${name} harness)
    add_test(NAME ${name} COMMAND ${name})
  endif()
endfunction()

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
if(LANEWAY_PEERS)
  file(GLOB peers CONFIGURE_DEPENDS peers/*/CMakeLists.txt)
endif()
foreach(part ${parts} ${peers})
  get_filename_component(folder ${part} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

get_target_property(commands harness COMMANDS)
list(SORT commands)
list(TRANSFORM commands REPLACE "(.+)" "COMMAND(\\1)\n")
list(JOIN commands "" commands)
file(CONFIGURE OUTPUT commands.inc CONTENT "${commands}")
