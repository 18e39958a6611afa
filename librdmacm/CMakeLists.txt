# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
target_sources(rt_preload PRIVATE
  address.c
  event.c
  id.c
  qp.c
  request.c
)
