# Each is built only if its library is installed.
pkg_check_modules(PEER_GIO QUIET IMPORTED_TARGET gio-2.0)
if(PEER_GIO_FOUND)
  harness_peer(pools glib glib.c)
  target_link_libraries(peer_pools_glib PRIVATE PkgConfig::PEER_GIO)
endif()

pkg_check_modules(PEER_UV QUIET IMPORTED_TARGET libuv)
if(PEER_UV_FOUND)
  harness_peer(pools libuv libuv.c)
  target_link_libraries(peer_pools_libuv PRIVATE PkgConfig::PEER_UV)
endif()

if(LANEWAY_HAVE_CXX)
  find_path(PEER_ASIO_INCLUDE boost/asio/thread_pool.hpp)
  if(PEER_ASIO_INCLUDE)
    harness_peer(pools asio asio.cpp)
    target_include_directories(peer_pools_asio SYSTEM PRIVATE ${PEER_ASIO_INCLUDE})
  endif()

  pkg_check_modules(PEER_TBB QUIET IMPORTED_TARGET tbb)
  if(PEER_TBB_FOUND)
    harness_peer(pools tbb tbb.cpp)
    target_link_libraries(peer_pools_tbb PRIVATE PkgConfig::PEER_TBB)
  endif()
endif()

add_subdirectory(rust)
