# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw)

add_library(rt_model STATIC
  ah.c
  align.c
  cm.c
  cq.c
  ids.c
  kernel.c
  mad.c
  memory.c
  model.c
  object.c
  peer.c
  pool.c
  proc.c
  qp.c
  queue.c
  symbols.c
  verbs.c
)
target_link_libraries(rt_model PUBLIC rt_reader PRIVATE PkgConfig::LIBDW)
