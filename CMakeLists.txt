cmake_minimum_required(VERSION 3.21)
project(laneway LANGUAGES C
        DESCRIPTION "Named lanes of work with bounded priority queues and explicit backpressure")
# Given to project(), it would become the version of a parent project that has none.
set(PROJECT_VERSION 0.2.0)

option(LANEWAY_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(LANEWAY_HARNESS "Build the harness" ${PROJECT_IS_TOP_LEVEL})
option(LANEWAY_INSTALL "Offer install rules and packages" ${PROJECT_IS_TOP_LEVEL})
option(LANEWAY_PEERS "Build the harness's adapters for the peers that are found" ON)
option(LANEWAY_BENCHMARK "Build the microbenchmarks, if Google Benchmark is found" ON)
option(LANEWAY_MODEL_CHECKS "Build the weak-memory checks with the tests, if Relacy is found" ON)
option(LANEWAY_FUZZ "Instrument the build for libFuzzer and build the fuzzers; needs clang" OFF)
option(LANEWAY_WERROR "Treat warnings as errors" OFF)
set(LANEWAY_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(DEFINED BUILD_TESTING AND NOT BUILD_TESTING)
  set(LANEWAY_TESTS OFF)
endif()
# Our files have static names in common. This hides a parent's choice in our folders alone.
set(CMAKE_UNITY_BUILD OFF)

if((CMAKE_C_COMPILER_ID STREQUAL GNU OR CMAKE_C_COMPILER_ID STREQUAL Clang)
   AND CMAKE_C_COMPILER_VERSION VERSION_LESS 8)
  message(FATAL_ERROR "Laneway needs gcc 8 or clang 8, or later; this is "
                      "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}")
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

# C++ is never required: what needs it is left out where there is no compiler.
set(LANEWAY_HAVE_CXX OFF)
if(LANEWAY_TESTS OR LANEWAY_HARNESS)
  include(CheckLanguage)
  check_language(CXX)
  if(CMAKE_CXX_COMPILER)
    enable_language(CXX)
    set(LANEWAY_HAVE_CXX ON)
  endif()
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${LANEWAY_WERROR}>:-Werror>
                    "$<$<COMPILE_LANGUAGE:C>:-Wpedantic;-Wstrict-prototypes;-Wmissing-prototypes>")
if(LANEWAY_SANITIZE)
  add_compile_options(-fsanitize=${LANEWAY_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${LANEWAY_SANITIZE})
endif()
if(LANEWAY_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

if(LANEWAY_INSTALL)
  include(GNUInstallDirs)
  # Installed programs find the library under any prefix.
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  list(APPEND CMAKE_INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
endif()
if(LANEWAY_TESTS)
  include(core/cmake/testing.cmake)
endif()

add_subdirectory(core)
add_subdirectory(pools)
add_subdirectory(queues)
if(LANEWAY_HARNESS)
  add_subdirectory(harness)
endif()
if(LANEWAY_TESTS)
  add_subdirectory(core/tests)
  add_subdirectory(docs)
endif()
if(LANEWAY_INSTALL)
  include(core/cmake/install.cmake)
endif()
