# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_executable(faults access.c cm.c drops.c end.c endings.c facts.c healthy.c link.c mad.c main.c
  peers.c queues.c refusals.c slips.c usage.c)
# -O1 inlines the verbs, but neither merges calls nor turns them into jumps: each keeps its line.
target_compile_options(faults PRIVATE -g -O1)
target_link_libraries(faults PRIVATE rig rdmacm ibumad)
