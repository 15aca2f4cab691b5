# Installs the library, and describes it to CMake, pkg-config and dpkg. Included last, when every
# backend has named its dependencies.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/laneway)

install(TARGETS laneway laneway_static EXPORT laneway-targets
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY core/include/laneway TYPE INCLUDE)
# Laid out as in the checkout, so that the manual's links hold.
set(manual_dir ${CMAKE_INSTALL_DATADIR}/doc/laneway)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${manual_dir})
install(DIRECTORY docs results DESTINATION ${manual_dir} USE_SOURCE_PERMISSIONS
        PATTERN tests EXCLUDE PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)
install(FILES LICENSE DESTINATION ${manual_dir} RENAME copyright)

install(EXPORT laneway-targets NAMESPACE laneway:: DESTINATION ${package_dir})
write_basic_package_version_file(laneway-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES core/cmake/laneway-config.cmake ${PROJECT_BINARY_DIR}/laneway-config-version.cmake
        DESTINATION ${package_dir})

# Paths relative to the file itself stay true under `cmake --install --prefix`, and after a move.
file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_to_prefix ${pc_to_prefix})
file(RELATIVE_PATH prefix_to_lib ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH prefix_to_include ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
get_target_property(link_flags laneway_static LANEWAY_LINK_FLAGS)
list(REMOVE_DUPLICATES link_flags)
list(JOIN link_flags " " link_flags)
configure_file(core/cmake/laneway.pc.in laneway.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/laneway.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_VERSION ${PROJECT_VERSION})
  set(CPACK_PACKAGE_CONTACT "The Laneway authors" CACHE STRING "The maintainer of the .deb")
  set(CPACK_STRIP_FILES ON)
  # Not the component "peers", whose plugins would make every peer a dependency.
  set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};laneway;Unspecified;/")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
      "A C11 concurrency library, with its C and C++ headers, its manual and its benchmark harness.")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "python3-matplotlib")
  # What linking the static library takes, and `harness model`.
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libyaml-dev, libhwloc-dev, libdw-dev, libck-dev, liburcu-dev, gcc, g++")
  include(CPack)
endif()
