# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_executable(rdmatrace
  cli.c
  failure.c
  filter.c
  format.c
  main.c
  show.c
)
target_compile_definitions(rdmatrace PRIVATE RDMATRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(rdmatrace PRIVATE
  rt_reader
  PkgConfig::JSONC
)
install(TARGETS rdmatrace)
