# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The kernel patches, and the command that builds them. Its scripts keep their relative places.
set(data ${CMAKE_INSTALL_DATADIR}/rdmatrace)
install(DIRECTORY kernel DESTINATION ${data} PATTERN .* EXCLUDE PATTERN build-modules EXCLUDE)
install(PROGRAMS kernel/build-modules DESTINATION ${data}/kernel)
install(FILES cache.sh DESTINATION ${data})

file(RELATIVE_PATH DATADIR_FROM_BINDIR ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR})
configure_file(rdmatrace-build-modules.in rdmatrace-build-modules @ONLY)
install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/rdmatrace-build-modules TYPE BIN)
