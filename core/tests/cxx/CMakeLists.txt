if(NOT LANEWAY_HAVE_CXX)
  return()
endif()

# Each standard gets a share of the files, which keeps the build short. The headers are compiled
# under both in any case.
function(cxx_test standard)
  laneway_test(cxx${standard}_test ${ARGN})
  set_target_properties(cxx${standard}_test PROPERTIES CXX_STANDARD ${standard} CXX_EXTENSIONS OFF)
  target_link_libraries(cxx${standard}_test PRIVATE laneway_test_support)
  target_compile_options(cxx${standard}_test PRIVATE -Wpedantic -O1 -g1)
endfunction()

cxx_test(17 allocation.cpp contexts.cpp laters.cpp work.cpp)
target_link_options(cxx17_test PRIVATE LINKER:--wrap=malloc,--wrap=_Znwm)

# Coroutines need no flag of their own from these versions on.
if((CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 11)
   OR (CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 14))
  cxx_test(20 contexts.cpp coroutines.cpp moves.cpp work.cpp)
  # Compilers decide what lives in a frame as they optimise.
  set_source_files_properties(contexts.cpp coroutines.cpp moves.cpp PROPERTIES COMPILE_OPTIONS -O2)
endif()
