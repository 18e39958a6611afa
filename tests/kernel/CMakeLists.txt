# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_executable(provoke-kernel-events provoke.c)
target_link_libraries(provoke-kernel-events PRIVATE ibverbs rdmacm)
