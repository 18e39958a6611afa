# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_executable(rdmatrace
  cli.c
  main.c
)
target_compile_definitions(rdmatrace PRIVATE RDMATRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(rdmatrace PRIVATE
  rt_reader
  PkgConfig::JSONC
)
install(TARGETS rdmatrace)
target_compile_options(rdmatrace PRIVATE -ffunction-sections)
target_link_options(rdmatrace PRIVATE -Wl,--gc-sections)
