# crossbeam, rayon and tokio, from the crates that Debian installs: nothing is downloaded. They take
# a minute to compile, so they must be asked for.
option(LANEWAY_RUST_PEERS "Build the peers that are written in Rust, if they are found" OFF)

set(crates /usr/share/cargo/registry)
find_program(LANEWAY_CARGO cargo)
if(NOT (LANEWAY_RUST_PEERS AND LANEWAY_CARGO))
  return()
endif()
foreach(crate crossbeam-channel-0.5 rayon-1 tokio-1)
  file(GLOB found ${crates}/${crate}.*)
  if(NOT found)
    return()
  endif()
endforeach()

# Cargo writes beside its manifest, so it works on a copy.
set(sources Cargo.toml crossbeam.rs crossbeam_patterns.rs rayon.rs rayon_loop.rs rayon_patterns.rs
            target.rs tokio.rs tokio_patterns.rs workload.rs)
foreach(source ${sources})
  configure_file(${source} ${source} COPYONLY)
endforeach()
file(CONFIGURE OUTPUT .cargo/config.toml @ONLY CONTENT [[
source.crates-io.replace-with = "debian"
source.debian.directory = "@crates@"
]])

# rust_peer(FAMILY NAME EXAMPLE)
macro(rust_peer family name example)
  set(folder ${PROJECT_BINARY_DIR}/harness/peers/${family})
  file(MAKE_DIRECTORY ${folder})
  list(APPEND peers_made ${folder}/${name}.so)
  list(APPEND copies COMMAND ${CMAKE_COMMAND} -E copy target/release/examples/lib${example}.so
                     ${folder}/${name}.so)
  if(LANEWAY_INSTALL)
    install(FILES ${folder}/${name}.so DESTINATION ${CMAKE_INSTALL_LIBDIR}/laneway/peers/${family}
            COMPONENT peers)
  endif()
endmacro()
rust_peer(loops rayon rayon_loop)
foreach(library crossbeam rayon tokio)
  rust_peer(patterns ${library} ${library})
  rust_peer(pools ${library} ${library})
endforeach()

add_custom_command(
  OUTPUT ${peers_made}
  COMMAND ${CMAKE_COMMAND} -E rm -f Cargo.lock
  COMMAND ${LANEWAY_CARGO} build --quiet --offline --release --examples --target-dir target
  ${copies}
  DEPENDS ${sources}
  VERBATIM)
add_custom_target(peers_in_rust ALL DEPENDS ${peers_made})
add_dependencies(harness_peers peers_in_rust)
