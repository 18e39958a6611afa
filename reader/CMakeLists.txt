# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(rt_reader STATIC
  ahead.c
  clocks.c
  convert.c
  decoder.c
  find.c
  gaps.c
  import.c
  inputs.c
  kernel.c
  lane.c
  lttng.c
  metadata.c
  processes.c
  recording.c
  salvage.c
  source.c
  stream.c
  text.c
  trace.c
)
target_link_libraries(rt_reader PUBLIC rt_events PkgConfig::GLIB PRIVATE PkgConfig::BABELTRACE)
