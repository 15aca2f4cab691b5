# The static library's objects. The shared one compiles the same sources for itself, since it reaches
# thread-local data in another way.
add_library(laneway_objects OBJECT)
set_target_properties(laneway_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                 C_VISIBILITY_PRESET hidden)
target_include_directories(laneway_objects PRIVATE include .)
target_compile_definitions(laneway_objects PRIVATE LW_VERSION="${PROJECT_VERSION}")
# With -fexceptions, cleanups also run when a C++ exception or pthread_exit leaves users' code.
target_compile_options(laneway_objects PRIVATE -fno-semantic-interposition -fexceptions)
# Checks of the library's own invariants, which abort.
if(LANEWAY_SANITIZE OR LANEWAY_FUZZ)
  target_compile_definitions(laneway_objects PRIVATE LW_CHECKS=1)
else()
  target_compile_definitions(laneway_objects PRIVATE $<$<CONFIG:Debug>:LW_CHECKS=1>)
endif()

add_library(laneway SHARED)
set_target_properties(laneway PROPERTIES C_VISIBILITY_PRESET hidden DEFINE_SYMBOL LW_SHARED_LIBRARY)
foreach(property SOURCES INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS)
  set_property(TARGET laneway APPEND PROPERTY ${property} $<TARGET_PROPERTY:laneway_objects,${property}>)
endforeach()
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(laneway PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1 LINK_DEPENDS ${exports})
# nodelete: threads that outlive a dlclose still run our thread-exit destructors.
target_link_options(laneway PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete
                                    LINKER:--version-script=${exports})

add_library(laneway_static STATIC $<TARGET_OBJECTS:laneway_objects>)
set_target_properties(laneway_static PROPERTIES OUTPUT_NAME laneway EXPORT_NAME static)

add_library(laneway::laneway ALIAS laneway)
add_library(laneway::static ALIAS laneway_static)
foreach(library laneway laneway_static)
  target_include_directories(${library}
                             PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PUBLIC Threads::Threads)
endforeach()

# laneway_depends(LIBRARY...): what the library itself links, each a plain name or a target of
# pkg_check_modules. Give that a prefix starting LANEWAY_: its cache is shared with a parent project.
# The installed static library and laneway.pc ask for the same libraries by plain name.
function(laneway_depends)
  foreach(dependency ${ARGN})
    set(names ${dependency})
    if(dependency MATCHES "^PkgConfig::(.*)")
      set(names ${${CMAKE_MATCH_1}_LIBRARIES})
    endif()
    target_link_libraries(laneway_objects PRIVATE ${dependency})
    target_link_libraries(laneway PRIVATE ${dependency})
    target_link_libraries(laneway_static PRIVATE $<BUILD_INTERFACE:${dependency}>)
    foreach(name ${names})
      target_link_libraries(laneway_static INTERFACE $<INSTALL_INTERFACE:${name}>)
      set_property(TARGET laneway_static APPEND PROPERTY LANEWAY_LINK_FLAGS -l${name})
    endforeach()
  endforeach()
endfunction()

file(GLOB sources CONFIGURE_DEPENDS */*.c)
list(FILTER sources EXCLUDE REGEX "/tests/[^/]*$")
target_sources(laneway_objects PRIVATE ${sources})

pkg_check_modules(LANEWAY_YAML REQUIRED IMPORTED_TARGET GLOBAL yaml-0.1>=0.1.7)
pkg_check_modules(LANEWAY_HWLOC REQUIRED IMPORTED_TARGET GLOBAL hwloc>=2.1)
laneway_depends(PkgConfig::LANEWAY_YAML PkgConfig::LANEWAY_HWLOC m)

add_subdirectory(watchdog)
