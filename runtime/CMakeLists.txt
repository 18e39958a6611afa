# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
pkg_check_modules(LTTNG_UST REQUIRED IMPORTED_TARGET lttng-ust)

# The wrappers' folders add their sources. Nothing but libc is linked: rdma-core's libraries are
# found at run time, and LTTng-UST comes with the probes.
add_library(rt_preload SHARED
  call.c
  descriptors.c
  dlsym.c
  dlsym_entry.S
  emit.c
  kept.c
  lane.c
  lttng.c
  object.c
  process.c
  runtime.c
  sanitizers.c
  shared.c
  symbol.c
)
set(map ${CMAKE_CURRENT_SOURCE_DIR}/librdmatrace.map)
set_target_properties(rt_preload PROPERTIES
  OUTPUT_NAME rdmatrace C_VISIBILITY_PRESET hidden LINK_DEPENDS ${map})
target_include_directories(rt_preload SYSTEM PRIVATE ${LTTNG_UST_INCLUDE_DIRS})
target_link_libraries(rt_preload PRIVATE rt_events Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(rt_preload PRIVATE
  -Wl,--version-script=${map} -Wl,-z,now -Wl,-z,nodelete -Wl,-Bsymbolic-functions)
# .symver does not survive link-time optimisation.
target_compile_options(rt_preload PRIVATE -fno-lto -fno-strict-aliasing)
set_source_files_properties(dlsym.c sanitizers.c symbol.c PROPERTIES
  COMPILE_OPTIONS "-fno-sanitize=all;-fno-builtin")

add_library(rt_probes MODULE probes.c)
set_target_properties(rt_probes PROPERTIES
  OUTPUT_NAME rdmatrace-lttng C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/rdmatrace)
target_link_libraries(rt_probes PRIVATE rt_events PkgConfig::LTTNG_UST lttng-ust-tracepoint)

install(TARGETS rt_preload DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(TARGETS rt_probes DESTINATION ${CMAKE_INSTALL_LIBDIR}/rdmatrace)
