# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# unit_test(NAME LIBRARY [SOURCE]...) builds test_NAME.c and these sources, and runs it under CTest.
function(unit_test name library)
  add_executable(test_${name} test_${name}.c ${ARGN})
  target_link_libraries(test_${name} PRIVATE ${library} PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

unit_test(lane_fuzz rt_reader fuzz_lane.c written.c)
unit_test(reader rt_reader written.c)
unit_test(stats rt_views)
unit_test(text rt_views)
unit_test(diagnose rt_diagnose story.c verdict.c written.c)
unit_test(causes rt_diagnose story.c verdict.c written.c)
unit_test(endings rt_diagnose story.c verdict.c written.c)
unit_test(model rt_model story.c written.c)
unit_test(align rt_diagnose story.c written.c)
unit_test(ring_fuzz "rt_recorder;rt_reader" fuzz_rings.c)
unit_test(objects "rt_events;Threads::Threads" ../../runtime/object.c ../../runtime/kept.c)
unit_test(kernel "rt_model;rt_recorder")
unit_test(repair rt_recorder)
unit_test(pages rt_recorder)
