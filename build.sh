#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Install what is missing, build, and run the demo, the tests, the linters or the benchmark.
set -euo pipefail

root=$(dirname "$(realpath "$0")")
RDMATRACE_BUILD=$(realpath -m "${RDMATRACE_BUILD:-$root/build}")
export RDMATRACE_BUILD

usage() {
	cat <<'END'
Usage: ./build.sh                 build build/bin/rdmatrace and build/lib/librdmatrace.so
       ./build.sh demo            trace a real rping and show the result
       ./build.sh test [--full]   run the tests; --full adds the slow ones
       ./build.sh test-fresh      run demo and test on a clone, in a fresh Debian 12 root
       ./build.sh lint            run clang-format, clang-tidy and shellcheck
       ./build.sh bench           measure what tracing adds to a call

On Debian 12 each first installs the packages it lacks (buildlib/packages).
RDMATRACE_BUILD names another build folder; EXTRA_CMAKE_FLAGS goes to cmake.
END
}

say() {
	echo "build.sh: $*" >&2
}

die() {
	say "$@"
	exit 2
}

# The packages of these groups that dpkg does not report installed.
missing_packages() {
	local wanted
	mapfile -t wanted < <(awk -v groups=" $* " 'NF && index(groups, " " $1 " ") { print $2 }' \
		"$root/buildlib/packages" | sort -u)
	printf '%s\n' "${wanted[@]}" | grep -vxFf <(
		dpkg-query -W -f '${db:Status-Status} ${Package}\n' "${wanted[@]}" 2>/dev/null |
			sed -n 's/^installed //p'
	) || :
}

is_debian_12() {
	grep -sqx ID=debian /etc/os-release && grep -qx 'VERSION_ID="12"' /etc/os-release
}

install_groups() {
	local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
	mapfile -t missing < <(missing_packages "$@")
	[ ${#missing[@]} -gt 0 ] || return 0
	if ! is_debian_12; then
		say "this is not Debian 12; if a step fails, install the equivalents of: ${missing[*]}"
		return
	fi
	if [ $EUID -ne 0 ]; then
		command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
		apt=(sudo "${apt[@]}")
	fi
	say "installing with apt-get: ${missing[*]}"
	# One unreachable third-party source fails the update, yet Debian's lists may be fresh.
	"${apt[@]}" update >&2 || say "apt-get update failed; trying the lists at hand"
	"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 ||
		die "apt-get failed; as root, run: apt-get install ${missing[*]}"
}

# configure [CMAKE_FLAG]... A new build folder leaves the tests out until something asks for them.
configure() {
	local flags
	read -ra flags <<<"${EXTRA_CMAKE_FLAGS-}"
	[ -e "$RDMATRACE_BUILD/build.ninja" ] || set -- -GNinja -DRDMATRACE_TESTS=OFF "$@"
	cmake -S "$root" -B "$RDMATRACE_BUILD" --log-level=WARNING "$@" "${flags[@]}" >&2
}

build() {
	configure "$@"
	cmake --build "$RDMATRACE_BUILD" >&2
}

has_rdma_device() {
	grep -sq ACTIVE /sys/class/infiniband/*/ports/*/state && [ -w /dev/infiniband/rdma_cm ]
}

run_demo() {
	local groups=(build demo)
	has_rdma_device || groups+=(guest)
	install_groups "${groups[@]}"
	build
	exec "$root/buildlib/demo" "$@"
}

# Arguments go to pytest.
run_tests() {
	local groups=(build demo guest check test) status=0
	[[ " $* " != *" --full "* ]] || groups+=(full root)
	install_groups "${groups[@]}"
	build -DRDMATRACE_TESTS=ON
	cd "$root"
	ctest --test-dir "$RDMATRACE_BUILD" --output-on-failure --no-tests=error || status=$?
	# Debian's own Python, which is the one that has Debian's pytest.
	/usr/bin/python3 -m pytest "$@" || status=$?
	exit $status
}

action=${1-build}
shift || :
case $action in
build)
	install_groups build
	build "$@"
	;;
demo) run_demo "$@" ;;
test) run_tests "$@" ;;
test-fresh)
	install_groups root
	exec "$root/buildlib/test-fresh"
	;;
lint)
	install_groups build check lint
	build -DRDMATRACE_TESTS=ON
	exec "$root/buildlib/lint" "$@"
	;;
bench)
	install_groups build check
	build -DRDMATRACE_TESTS=ON
	exec /usr/bin/python3 "$root/tests/bench/run.py" "$@"
	;;
-h | --help) usage ;;
*) die "unknown action '$action'; choose demo, test, test-fresh, lint or bench, or see --help" ;;
esac
