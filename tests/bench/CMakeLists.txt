# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Two programs, so that only the peer has LTTng-UST loaded from the start.
add_executable(calls calls.c)
target_link_libraries(calls PRIVATE rig rdmacm m)

pkg_check_modules(PEER_UST REQUIRED IMPORTED_TARGET lttng-ust)
add_executable(calls-peer calls.c peer.c)
target_compile_definitions(calls-peer PRIVATE WITH_PEER)
target_link_libraries(calls-peer PRIVATE rig rdmacm m PkgConfig::PEER_UST)
