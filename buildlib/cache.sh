# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Messages, and the user's cache of what is downloaded or built once.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/rdmatrace
PATH=$PATH:/usr/sbin:/sbin

say() {
	echo "${0##*/}: $*" >&2
}

die() {
	say "$@"
	exit 125
}

# need PROGRAM:PACKAGE...
need() {
	local pair missing=()
	for pair; do
		command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
	done
	[ ${#missing[@]} -eq 0 ] || die "install these Debian packages first: ${missing[*]}"
}

# cached DIR FUNCTION ARG...: unless DIR exists, run FUNCTION in an empty folder that then becomes
# DIR. The rename is the commit, so a reader needs no lock and never sees half an entry.
# Never call this as a condition: bash would then ignore errexit inside FUNCTION.
cached() {
	local dir=$1
	shift
	[ -d "$dir" ] && return
	mkdir -p "${dir%/*}" || die "cannot write to $cache; set XDG_CACHE_HOME to a writable folder"
	(
		flock 9
		[ -d "$dir" ] && exit
		rm -rf "$dir.new"
		mkdir "$dir.new"
		cd "$dir.new" || exit
		"$@" >&2 </dev/null
		mv "$dir.new" "$dir"
	) 9>"$dir.lock"
}
