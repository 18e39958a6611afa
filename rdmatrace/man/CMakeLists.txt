# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Each NAME.SECTION.md is a page. man(1) finds them in the build too, if its bin is on PATH.
if(NO_MAN_PAGES)
  return()
endif()
find_program(RDMATRACE_PANDOC pandoc)
if(NOT RDMATRACE_PANDOC)
  message(FATAL_ERROR "The manual pages need pandoc; install it, or pass -DNO_MAN_PAGES=ON")
endif()

file(GLOB sources CONFIGURE_DEPENDS *.md)
set(filter ${CMAKE_CURRENT_SOURCE_DIR}/tables.lua)
set(pages)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WLE)
  string(REGEX REPLACE ".*\\." "man" section ${name})
  set(folder ${CMAKE_BINARY_DIR}/share/man/${section})
  # Without "smart", dashes and quotes stay as a user must type them.
  add_custom_command(OUTPUT ${folder}/${name} DEPENDS ${source} ${filter} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND ${RDMATRACE_PANDOC} --standalone --from markdown-smart-tex_math_dollars --to man
      --metadata "footer=rdmatrace ${PROJECT_VERSION}" --metadata hyphenate=false
      --variable adjusting=l --lua-filter ${filter} --output ${folder}/${name} ${source})
  list(APPEND pages ${folder}/${name})
  install(FILES ${folder}/${name} DESTINATION ${CMAKE_INSTALL_MANDIR}/${section})
endforeach()
add_custom_target(rt_man ALL DEPENDS ${pages})
