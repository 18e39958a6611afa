# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(rt_reader STATIC
  text.c
)
target_link_libraries(rt_reader PUBLIC rt_events PkgConfig::GLIB PRIVATE PkgConfig::BABELTRACE)
