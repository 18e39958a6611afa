# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A program linked against the real libraries runs on these with LD_LIBRARY_PATH set to this folder.
function(standin_library name)
  set(map ${CMAKE_CURRENT_SOURCE_DIR}/lib${name}.map)
  add_library(standin_${name} SHARED ${ARGN})
  set_target_properties(standin_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION 1
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/standin LINK_DEPENDS ${map})
  target_link_options(standin_${name} PRIVATE -Wl,--version-script=${map})
  if(NOT name STREQUAL ibverbs)
    target_link_libraries(standin_${name} PRIVATE standin_ibverbs)
  endif()
endfunction()

standin_library(ibverbs builders.c compat.c cq.c device.c events.c memory.c objects.c qp.c
  receive.c send.c vendors.c)
standin_library(mlx5 mlx5.c)
standin_library(efa efa.c)
standin_library(rdmacm cm.c)

add_executable(standin-selftest selftest.c)
target_link_libraries(standin-selftest PRIVATE rig mlx5 efa cmocka)
add_test(NAME standin COMMAND standin-selftest)
set_tests_properties(standin PROPERTIES
  ENVIRONMENT "LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/standin;STANDIN_CHECK_KEYS=1")
