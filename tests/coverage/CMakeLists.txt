# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_executable(mads mads.c)
target_link_libraries(mads PRIVATE rig ibumad)

add_executable(every-verb memory.c queues.c requests.c vendors.c verbs.c)
target_link_libraries(every-verb PRIVATE rig mlx5 efa ${CMAKE_DL_LIBS})

add_executable(connections connections.c)
target_link_libraries(connections PRIVATE rig rdmacm)

add_library(coverage-plugin MODULE plugin.c)
target_link_libraries(coverage-plugin PRIVATE rig ${CMAKE_DL_LIBS})
add_executable(loader loader.c)
target_link_libraries(loader PRIVATE ${CMAKE_DL_LIBS})

add_executable(old-caller old_caller.c)
target_link_libraries(old-caller PRIVATE ibverbs)

# The test builds its own copies; this one is for the compiler's warnings and the linters.
add_library(sites OBJECT sites.c)
