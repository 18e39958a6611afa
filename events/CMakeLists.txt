# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(rt_events STATIC
  ctf.c
  events.c
  metadata.c
  names.c
  shm.c
)
set_target_properties(rt_events PROPERTIES C_VISIBILITY_PRESET hidden)
