# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Options, compiler flags and output folders that every part of the tree shares.

# As a subdirectory of rdma-core, this tree inherits its headers, flags and install folders, and
# the names ibverbs, rdmacm and ibumad mean its targets.
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" standalone)

option(RDMATRACE_TESTS "Build the tests and the benchmark" ${standalone})
option(NO_MAN_PAGES "Leave out the manual pages, which need pandoc" OFF)
option(RDMATRACE_WERROR "Treat compiler warnings as errors" OFF)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0)
pkg_check_modules(JSONC REQUIRED IMPORTED_TARGET json-c)
pkg_check_modules(BABELTRACE REQUIRED IMPORTED_TARGET babeltrace2)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE RDMATRACE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wmissing-prototypes -Wstrict-prototypes -Wformat=2
  -Wno-unused-parameter -Wno-missing-field-initializers -Wno-sign-compare)
if(NOT standalone)
  # GLib's argument vectors are not const, and the probes declare what LTTng's headers may not.
  add_compile_options(-Wno-write-strings -Wno-redundant-decls)
endif()
if(RDMATRACE_WERROR)
  add_compile_options(-Werror)
endif()
include_directories(${PROJECT_SOURCE_DIR})
