# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Debian's archive, wherever this machine's apt gets it from.

# shellcheck source=buildlib/cache.sh
. "$(dirname "${BASH_SOURCE[0]}")/cache.sh"

suite=bookworm

# apt_sources deb|deb-src: lines for a sources.list, the suite's before its updates'.
apt_sources() {
	# shellcheck disable=SC2016 # These are apt's variables.
	apt-get indextargets --format "$1"' $(REPO_URI) $(CODENAME) main' 'Origin: Debian' |
		grep -E " $suite(-updates|-security)? main$" | LC_ALL=C sort -u -k 3,3 ||
		die "apt has no lists of Debian 12; run 'apt-get update'"
}
