# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(rt_views STATIC
  cli.c
  failure.c
  filter.c
  findings.c
  format.c
  json.c
  kernel_lines.c
  options.c
  origins.c
  page/charts.c
  page/connections.c
  page/page.c
  page/series.c
  stats/control.c
  stats/document.c
  stats/histogram.c
  stats/kernel.c
  stats/stats.c
  stats/tables.c
  stats/traffic.c
  timeline/kernel.c
  timeline/perfetto.c
  timeline/timeline.c
  timeline/tracks.c
)
target_link_libraries(rt_views PUBLIC rt_diagnose PkgConfig::JSONC)

pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)

add_executable(rdmatrace
  check.c
  check_machine.c
  check_tracer.c
  export.c
  main.c
  record.c
  record_destination.c
  record_job.c
  record_summary.c
  report.c
  show.c
  snapshot.c
  stat.c
  top.c
  top_sample.c
  top_screen.c
  top_table.c
)
target_link_libraries(rdmatrace PRIVATE
  PkgConfig::NCURSES
  rt_recorder
  rt_views
)
install(TARGETS rdmatrace)
install(FILES completion.bash RENAME rdmatrace
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
