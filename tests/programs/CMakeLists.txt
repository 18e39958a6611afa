# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(rig STATIC options.c rig.c)
target_link_libraries(rig PUBLIC ibverbs Threads::Threads)

add_executable(traffic traffic.c)
target_link_libraries(traffic PRIVATE rig)
