# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Debian's kernels, unpacked into the user's cache: no privilege, nothing installed.

# shellcheck source=buildlib/cache.sh
. "$(dirname "${BASH_SOURCE[0]}")/../cache.sh"

# package_tar PACKAGE[=VERSION]: the package's files, as a tar stream.
package_tar() {
	local log remedy="run 'apt-get update'"
	[[ $1 != *=* ]] || remedy+=", or remove $cache to move to Debian's current kernel"
	log=$(apt-get download -qq "$1" 2>&1) || die "cannot download $1 (${log##*$'\n'}); $remedy"
	dpkg-deb --fsys-tarfile "${1%=*}"_*.deb
	rm "${1%=*}"_*.deb
}

unknown_package() {
	die "apt does not know $1; this needs Debian 12's sources and 'apt-get update'"
}

package_version() {
	apt-cache show --no-all-versions "$1" 2>/dev/null | sed -n 's/^Version: //p' | grep . ||
		unknown_package "$1"
}

# dependencies PACKAGE[=VERSION] REGEX: the names it depends on that match.
dependencies() {
	LC_ALL=C apt-cache depends "$1" 2>/dev/null | sed -n "s/^ *Depends: \($2\)\$/\1/p" | grep . ||
		unknown_package "$1"
}

# The ELF kernel inside a bzImage. QEMU enters it by PVH, which spares the emulated CPU the
# decompression. The offsets are those of the x86 boot protocol.
extract_vmlinux() {
	local sectors offset length decompress=xz
	sectors=$(od -An -tu1 -j $((0x1f1)) -N1 "$1")
	read -r offset length < <(od -An -tu4 -j $((0x248)) -N8 "$1")
	if grep -qx CONFIG_KERNEL_ZSTD=y boot/config-*; then
		decompress=zstd
	fi
	# The payload ends with its own uncompressed size.
	dd if="$1" bs=1M iflag=skip_bytes,count_bytes status=none \
		skip=$(((sectors + 1) * 512 + offset)) count=$((length - 4)) | "$decompress" -dc
}

unpack_kernel() {
	local image release
	need apt-get:apt depmod:kmod xz:xz-utils zstd:zstd
	image=$(dependencies "$1" 'linux-image-.*')
	release=${image#linux-image-}
	say "unpacking $image into $cache (once)"
	package_version "$image" >version
	echo "$release" >release
	package_tar "$image" | tar -x ./boot ./lib
	extract_vmlinux "boot/vmlinuz-$release" >vmlinux
	find lib -name '*.ko.xz' -print0 | xargs -0 -r -n 200 -P "$(nproc)" xz -d
	depmod -b . "$release"
}

# use_kernel SERIES: sets kernel (its cache folder), release (uname -r) and version (Debian's).
# shellcheck disable=SC2034
use_kernel() {
	local meta
	case $1 in
	6.1) meta=linux-image-amd64 ;;
	6.12) meta=linux-image-6.12-amd64 ;;
	*) die "there is no kernel '$1'; choose 6.1 or 6.12" ;;
	esac
	kernel=$cache/linux-$1
	cached "$kernel" unpack_kernel "$meta"
	release=$(<"$kernel/release")
	version=$(<"$kernel/version")
}
