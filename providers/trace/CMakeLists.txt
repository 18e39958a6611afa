# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
target_sources(rt_preload PRIVATE
  builder.c
  context.c
  poll.c
  recv.c
  send.c
  vendors.c
)
