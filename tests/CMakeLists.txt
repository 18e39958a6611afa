# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Nothing under tests/ is installed, and its output stays out of bin/ and lib/.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
add_subdirectory(standin)
add_subdirectory(programs)
add_subdirectory(bench)
add_subdirectory(coverage)
add_subdirectory(faults)
add_subdirectory(hazards)
add_subdirectory(kernel)
add_subdirectory(unit)
