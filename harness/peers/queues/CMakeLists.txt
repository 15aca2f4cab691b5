if(NOT LANEWAY_HAVE_CXX)
  return()
endif()

# queue_peer(NAME HEADER [FOLDER...]): builds NAME.cpp if that header is installed, perhaps within
# one of the folders.
function(queue_peer name header)
  if(LANEWAY_${name}_INCLUDE AND NOT EXISTS ${LANEWAY_${name}_INCLUDE}/${header})
    unset(LANEWAY_${name}_INCLUDE CACHE) # it has moved, or been removed
  endif()
  find_path(LANEWAY_${name}_INCLUDE ${header} PATH_SUFFIXES ${ARGN})
  mark_as_advanced(LANEWAY_${name}_INCLUDE)
  if(LANEWAY_${name}_INCLUDE)
    harness_peer(queues ${name} ${name}.cpp)
    target_include_directories(peer_queues_${name} SYSTEM PRIVATE ${LANEWAY_${name}_INCLUDE})
    # A program that links one of these has direct access to its thread-local state.
    target_compile_options(peer_queues_${name} PRIVATE -ftls-model=initial-exec)
  endif()
endfunction()

# Debian's place, and those where the library's own releases install it.
queue_peer(moodycamel concurrentqueue.h concurrentqueue concurrentqueue/moodycamel moodycamel)
queue_peer(atomic_queue atomic_queue/atomic_queue.h)
queue_peer(xenium_ramalhete xenium/ramalhete_queue.hpp)
queue_peer(xenium_vyukov xenium/vyukov_bounded_queue.hpp)
queue_peer(boost_lockfree boost/lockfree/queue.hpp)

pkg_check_modules(QUEUE_TBB QUIET IMPORTED_TARGET tbb)
if(QUEUE_TBB_FOUND)
  harness_peer(queues tbb_queue tbb_queue.cpp)
  target_link_libraries(peer_queues_tbb_queue PRIVATE PkgConfig::QUEUE_TBB)
endif()
