# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
cmake_minimum_required(VERSION 3.18)
# The one place for the version. A test holds debian/changelog and the spec file to it.
project(rdmatrace VERSION 0.1.0 LANGUAGES C ASM)

include(buildlib/rdmatrace.cmake)

add_subdirectory(events)
add_subdirectory(runtime)
add_subdirectory(libibverbs)
add_subdirectory(providers/trace)
add_subdirectory(librdmacm)
add_subdirectory(libibumad)
add_subdirectory(recorder)
add_subdirectory(reader)
add_subdirectory(model)
add_subdirectory(diagnose)
add_subdirectory(rdmatrace)
add_subdirectory(rdmatrace/man)
add_subdirectory(buildlib)
add_subdirectory(Documentation/examples)

if(RDMATRACE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
