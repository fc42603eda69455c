# Debian's cloud kernels, unpacked into a cache and never installed.
# shellcheck shell=bash

KERNELS=(6.1 6.12)
KERNEL_CACHE=${KERNEL_CACHE:-$ROOT/build/vm/kernels}

kernel_package() {
	local meta
	case $1 in
	6.1) meta=linux-image-cloud-amd64 ;;
	*) meta=linux-image-$1-cloud-amd64 ;;
	esac
	LC_ALL=C apt-cache depends "$meta" 2>/dev/null | awk '/Depends: linux-image-/ { print $2 }'
}

kernel_fetch() (
	mkdir -p "$KERNEL_CACHE"
	exec 9<"$KERNEL_CACHE"
	flock 9
	[ ! -d "$KERNEL_CACHE/$1" ] || return 0

	package=$(kernel_package "$1") || true
	[ -n "$package" ] ||
		die "apt knows no cloud kernel $1 (try one of ${KERNELS[*]}, or 'sudo apt-get update')"
	echo "vm: fetching $package" >&2
	download=$(mktemp -d "$KERNEL_CACHE/download.XXXXXX")
	trap 'rm -rf "$download"' EXIT
	(cd "$download" && apt-get -qq -o Acquire::Retries=3 download "$package" 2>log) ||
		die "cannot download $package (try 'sudo apt-get update'): $(<"$download/log")"
	dpkg-deb -x "$download"/*.deb "$download/files"
	mv "$download/files" "$KERNEL_CACHE/$1"
)

kernel_image() {
	echo "$KERNEL_CACHE/$1"/boot/vmlinuz-*
}

# kernel_module KERNEL NAME: prints the module, decompressed.
kernel_module() {
	local file
	file=$(find "$KERNEL_CACHE/$1" -name "${2//[-_]/[-_]}.ko*" -print -quit)
	[ -n "$file" ] || die "Linux $1 has no module $2"
	xz -dcf "$file"
}
