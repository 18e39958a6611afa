# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
set(sources descriptors.c loop.c main.c memory.c processes.c threads.c)
add_executable(hazards ${sources})
target_link_libraries(hazards PRIVATE rig ${CMAKE_DL_LIBS})

add_executable(sequence sequence.c)
target_link_libraries(sequence PRIVATE rig)

add_library(early MODULE early.c loop.c)
target_link_libraries(early PRIVATE rig)

add_library(neighbour MODULE neighbour.c)
add_library(warp MODULE warp.c)
target_link_libraries(neighbour PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(warp PRIVATE ${CMAKE_DL_LIBS})
# These are also preloaded into programs that have no sanitizer.
foreach(target neighbour warp)
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
endforeach()

add_executable(own-lttng own_lttng.c loop.c)
target_link_libraries(own-lttng PRIVATE rig lttng-ust)

add_executable(hazards-asan ${sources} ../programs/rig.c)
target_compile_options(hazards-asan PRIVATE -fno-sanitize=all -fsanitize=address)
target_link_options(hazards-asan PRIVATE -fno-sanitize=all -fsanitize=address)
target_link_libraries(hazards-asan PRIVATE ibverbs Threads::Threads ${CMAKE_DL_LIBS})
