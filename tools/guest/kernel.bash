# Debian's cloud kernels, unpacked into a cache and never installed.
# shellcheck shell=bash

KERNELS=(5.10 6.1 6.12)
# For arm64 there is also this one, whose pages have 16 KB.
LARGE_PAGE_KERNEL=6.12-16k
# Debian 11's kernel, the oldest that ktally supports.
OLDEST_KERNEL=5.10
OLDEST_SUITE=bullseye
KERNEL_CACHE=${KERNEL_CACHE:-$ROOT/build/vm/kernels}

kernel_folder() {
	echo "$KERNEL_CACHE/$1$ARCH_SUFFIX"
}

# kernel_package KERNEL [SUITE]
kernel_package() {
	local meta
	case $1 in
	5.10 | 6.1) meta=linux-image-cloud-$DEB_ARCH ;;
	"$LARGE_PAGE_KERNEL") meta=linux-image-${1%-*}-$DEB_ARCH-${1#*-} ;;
	*) meta=linux-image-$1-cloud-$DEB_ARCH ;;
	esac
	LC_ALL=C apt-cache depends "$meta${2:+/$2}" 2>/dev/null | awk '/Depends: linux-image-/ { print $2 }'
}

# use_suite FOLDER SUITE: makes apt see another release of Debian, from the same mirrors. Its state
# is all in FOLDER, so the machine's own lists stay as they are.
use_suite() {
	local own file
	# shellcheck source=/dev/null
	own=$(. /etc/os-release && echo "$VERSION_CODENAME")
	mkdir -p "$1"/{sources,lists/partial,cache/archives/partial}
	touch "$1/status"
	for file in /etc/apt/sources.list /etc/apt/sources.list.d/debian.sources; do
		[ ! -f "$file" ] || sed "s/$own/$2/g; s/ non-free-firmware//" "$file" >"$1/sources/${file##*/}"
	done
	cat >"$1/apt.conf" <<-EOF
		Dir::State::Lists "$1/lists"; Dir::State::status "$1/status"; Dir::Cache "$1/cache";
		Dir::Etc::SourceList "/dev/null"; Dir::Etc::SourceParts "$1/sources";
		Acquire::Check-Valid-Until "false";
		APT::Architecture "$DEB_ARCH"; APT::Architectures { "$DEB_ARCH"; };
	EOF
	export APT_CONFIG=$1/apt.conf
	# One of the sources is enough. If none works, the caller finds no package.
	apt-get -qq -o Acquire::Retries=3 update 2>"$1/log" || cat "$1/log" >&2
}

# package_download FOLDER PACKAGE
package_download() (
	echo "vm: fetching $2" >&2
	cd "$1" && apt-get -qq -o Acquire::Retries=3 download "$2" 2>>log
)

kernel_fetch() (
	mkdir -p "$KERNEL_CACHE"
	exec 9<"$KERNEL_CACHE"
	flock 9
	[ ! -d "$(kernel_folder "$1")" ] || return 0

	download=$(mktemp -d "$KERNEL_CACHE/download.XXXXXX")
	trap 'rm -rf "$download"' EXIT
	if [ "$1" = $OLDEST_KERNEL ]; then
		use_suite "$download/apt" $OLDEST_SUITE
	elif is_foreign; then
		APT_CONFIG=$("$ROOT/tools/sysroot" "$DEB_ARCH" --apt printenv APT_CONFIG)
		export APT_CONFIG
	fi
	package=$(kernel_package "$1") || true
	[ -n "$package" ] ||
		die "apt knows no cloud kernel $1 (try one of ${KERNELS[*]}, or 'sudo apt-get update')"
	# The security updates of an old release may be listed and yet be gone. Its own kernel stays.
	package_download "$download" "$package" ||
		{ [ "$1" = $OLDEST_KERNEL ] && package_download "$download" "$(kernel_package "$1" $OLDEST_SUITE)"; } ||
		die "cannot download $package (try 'sudo apt-get update'): $(<"$download/log")"
	dpkg-deb -x "$download"/*.deb "$download/files"
	mv "$download/files" "$(kernel_folder "$1")"
)

kernel_image() {
	echo "$(kernel_folder "$1")"/boot/vmlinuz-*
}

# kernel_module KERNEL NAME: prints the module, decompressed.
kernel_module() {
	local file
	file=$(find "$(kernel_folder "$1")" -name "${2//[-_]/[-_]}.ko*" -print -quit)
	[ -n "$file" ] || die "Linux $1 has no module $2"
	xz -dcf "$file"
}

# kernel_tags KERNEL: the filter that chooses its tests. A test asks for the oldest kernel by a tag.
# The other tags of kernels share the tests among the guests of x86-64.
kernel_tags() {
	if [ "$1" = $OLDEST_KERNEL ] && [ -z "${VM_ALL_TESTS:-}" ]; then
		echo "on_${1/./_},!not_on_$ARCH"
	elif [ "$ARCH" = x86_64 ]; then
		echo "!not_on_${1/./_},!not_on_$ARCH"
	else
		echo "!not_on_$ARCH"
	fi
}
