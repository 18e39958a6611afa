# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The demo's faulty program. It is never installed.
add_executable(overrun overrun.c)
set_target_properties(overrun PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
target_compile_options(overrun PRIVATE -g)
target_link_libraries(overrun PRIVATE rdmacm ibverbs)
