# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
target_sources(rt_preload PRIVATE
  ah.c
  async.c
  cq.c
  device.c
  mr.c
  pd.c
  qp.c
  srq.c
)
