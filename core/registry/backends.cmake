# Compiles backends into both libraries, and writes the registry's table of them.
include_guard(GLOBAL)

set(LANEWAY_QUEUE ring CACHE STRING "The default queue backend")
set(LANEWAY_POOL adaptive CACHE STRING "The default pool backend")
set(LANEWAY_EXTRA_BACKENDS "" CACHE STRING "Source files of your own backends, separated by ;")

# A target of their own keeps core's private headers out of their sight.
add_library(laneway_backends OBJECT)
set_target_properties(laneway_backends PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                  C_VISIBILITY_PRESET hidden)
target_include_directories(laneway_backends PRIVATE ${PROJECT_SOURCE_DIR}/core/include)
target_compile_options(laneway_backends PRIVATE $<TARGET_PROPERTY:laneway_objects,COMPILE_OPTIONS>)
foreach(library laneway laneway_static)
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:laneway_backends>)
endforeach()

# laneway_add_backends(FILE...): each file's kind and name are read from its text, since a cross
# build cannot run it.
function(laneway_add_backends)
  foreach(source IN LISTS ARGN)
    file(READ "${source}" text)
    string(REGEX REPLACE "/\\*([^*]|\\*+[^*/])*\\*+/|//[^\n\"]*\n" " " text "${text}")
    if(NOT text MATCHES "LW_EXPORT_(QUEUE|POOL)[ \t]*\\([ \t]*([A-Za-z0-9_]+)")
      message(FATAL_ERROR "${source} is not a backend: it has no LW_EXPORT_QUEUE or LW_EXPORT_POOL")
    endif()
    set(kind ${CMAKE_MATCH_1})
    set(gap "[ \t\r\n]*")
    if(NOT text MATCHES "[ \t\n]${CMAKE_MATCH_2}${gap}=${gap}{[^}]*\\.name${gap}=${gap}\"([^\"]+)\"")
      message(FATAL_ERROR "${source}: cannot find the backend's name; write it as .name = \"mine\"")
    endif()
    set(name "${CMAKE_MATCH_1}")
    get_property(names GLOBAL PROPERTY LANEWAY_${kind}_NAMES)
    if(name IN_LIST names)
      message(FATAL_ERROR "${source}: the name \"${name}\" is taken; give this backend another")
    endif()
    set_property(GLOBAL APPEND PROPERTY LANEWAY_${kind}_NAMES "${name}")

    string(MAKE_C_IDENTIFIER "lw_module_${kind}_${name}" symbol)
    set_property(GLOBAL APPEND PROPERTY LANEWAY_MODULES ${symbol})
    target_sources(laneway_backends PRIVATE "${source}")
    set_property(SOURCE "${source}" TARGET_DIRECTORY laneway_backends
                 APPEND PROPERTY COMPILE_DEFINITIONS LW_MODULE_SYMBOL=${symbol})
  endforeach()
endfunction()

# Adds the user's backends, checks the defaults and writes the table. Call it once, last.
function(laneway_finish_backends)
  set(extras "")
  foreach(given IN LISTS LANEWAY_EXTRA_BACKENDS)
    # A relative path starts where cmake was run, or else at the top of the sources.
    get_filename_component(source "${given}" ABSOLUTE BASE_DIR "$ENV{PWD}")
    if(NOT EXISTS "${source}")
      get_filename_component(source "${given}" ABSOLUTE BASE_DIR "${CMAKE_SOURCE_DIR}")
    endif()
    if(NOT EXISTS "${source}" OR IS_DIRECTORY "${source}")
      message(FATAL_ERROR "LANEWAY_EXTRA_BACKENDS: there is no file \"${given}\"")
    endif()
    list(APPEND extras "${source}")
  endforeach()
  # The build reruns cmake from elsewhere, and must do so when a name changes.
  set_property(CACHE LANEWAY_EXTRA_BACKENDS PROPERTY VALUE "${extras}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${extras})
  laneway_add_backends(${extras})

  foreach(kind QUEUE POOL)
    get_property(names GLOBAL PROPERTY LANEWAY_${kind}_NAMES)
    if(NOT LANEWAY_${kind} IN_LIST names)
      list(JOIN names ", " known)
      message(FATAL_ERROR "Unknown LANEWAY_${kind} \"${LANEWAY_${kind}}\"; choose from: ${known}")
    endif()
  endforeach()

  get_property(modules GLOBAL PROPERTY LANEWAY_MODULES)
  set(declarations "")
  set(addresses "")
  foreach(symbol IN LISTS modules)
    string(APPEND declarations "extern const lw_module ${symbol};\n")
    string(APPEND addresses "&${symbol}, ")
  endforeach()
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/built_in.c.in built_in.c @ONLY)
  target_sources(laneway_objects PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/built_in.c)
endfunction()
