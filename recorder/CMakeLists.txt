# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
pkg_check_modules(LTTNG_CTL REQUIRED IMPORTED_TARGET lttng-ctl)
pkg_check_modules(TRACEFS REQUIRED IMPORTED_TARGET libtracefs libtraceevent)

add_library(rt_recorder STATIC
  attach.c
  cap.c
  command.c
  courtesy.c
  daemon.c
  drain.c
  files.c
  flight.c
  folder.c
  keeper.c
  kernel.c
  kernel_format.c
  kernel_instance.c
  listener.c
  live.c
  live_client.c
  live_server.c
  notes.c
  pid.c
  queues.c
  recorder.c
  repair.c
  session.c
  stream.c
  timebase.c
  tracees.c
  watch.c
)
file(RELATIVE_PATH libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(rt_recorder PRIVATE LIBDIR_FROM_BINDIR="${libdir}")
target_link_libraries(rt_recorder PUBLIC rt_events PkgConfig::GLIB PRIVATE PkgConfig::LTTNG_CTL
  PkgConfig::TRACEFS)
