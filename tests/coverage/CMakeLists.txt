# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_executable(mads mads.c)
target_link_libraries(mads PRIVATE rig ibumad)
